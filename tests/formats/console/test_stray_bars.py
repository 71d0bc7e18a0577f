"""Bars that stand before the training, and count nothing of it."""

import pytest

from tests.support.console import bar, read

LOOPS = ["Epoch {n} loss 1.{n}\n", "Epoch {n}\nloss 1.{n}\n", "step {n} loss 1.{n}\n"]


def loop(template):
    return "".join(template.format(n=n) for n in range(1, 7))


@pytest.mark.parametrize("template", LOOPS)
@pytest.mark.parametrize("last", [30, 500])
def test_a_closed_bar_gives_way_to_the_lines_after_it(template, last):
    log = read(bar(0, 500), bar(last, 500), "\n", loop(template))
    assert (log.step, log.planned, log.last()) == (6, None, 1.6)


@pytest.mark.parametrize("template", LOOPS)
def test_an_open_bar_outlasts_a_burst_of_buffered_lines(template):
    log = read(bar(0, 500), bar(30, 500), loop(template))
    assert (log.step, log.planned) == (30, 500)


def test_lightnings_idle_bar_at_minus_one():
    assert read("Training: -1it [00:00, ?it/s]\n", loop(LOOPS[0])).step == 6


def test_a_bar_that_goes_on_after_all_counts_again():
    log = read(bar(0, 500), bar(30, 500), "\n", loop(LOOPS[0]), bar(31, 500), bar(32, 500))
    assert (log.step, log.planned, log.last()) == (32, 500, 1.6)
