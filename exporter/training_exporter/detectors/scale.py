"""The sizes by which a supervised loss is measured, whatever rule judges it."""

from math import log

DOUBLED = 1.75  # Less than 2, so that noise does not hide a doubling.
SEVERAL_FOLD = 3.0
TRAINED = 0.15  # A loss has fallen once it is this share below its start.
LITTLE = 0.1  # Of the start. Such a rise undoes little training.
LARGEST_START = 2.5  # A higher one says more about the initialisation than about the loss's scale.
NEGLIGIBLE = 0.001
# The loss of a guess between two classes. One that starts lower (soft targets, policy losses)
# often climbs towards it during warm-up.
CHANCE = log(2)
