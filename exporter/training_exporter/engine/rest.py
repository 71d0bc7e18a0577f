"""The next job's log can revive a run that is over, until that job's own files show."""

from collections.abc import Set
from typing import NamedTuple

from training_exporter.formats.layout import SourceKey
from training_exporter.runs.judging.memory import RunMemory
from training_exporter.runs.run import Run


class Rest(NamedTuple):
    """A run as it was when it was over and had no process."""

    memory: RunMemory
    writes: Set[tuple[SourceKey, float]]

    def still_holds(self, before: Run, after: Run) -> bool:
        """Whether the run has just lost whatever has been written since."""
        has_lost_a_source = not {s.key for s in before.sources} <= {s.key for s in after.sources}
        return has_lost_a_source and _writes(after) <= self.writes


def rest_of(run: Run, memory: RunMemory) -> Rest | None:
    return Rest(memory, _writes(run)) if memory.is_over and not memory.anchors else None


def _writes(run: Run) -> set[tuple[SourceKey, float]]:
    return {(source.key, source.modified) for source in run.sources}
