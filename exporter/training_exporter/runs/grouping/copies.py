"""Finds logs that somebody copied: their fresh times say nothing of any job."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from math import inf

from training_exporter.runs.run import Run
from training_exporter.sources.summary import SourceSummary

_OPENING_POINTS = 3


def mark_copies(logs: Sequence[Run], jobs_logs: Container[str], alive: Mapping[str, float]) -> None:
    """A copy turned up whole, begins with the losses of a log that we know, and adds no ending.

    `alive` has the logs of the runs that we saw alive, and since when. After our restart, and for
    `inspect`, a log has turned up if it is newer than such a one and yet was no part of a run.
    """
    suspects = [
        log
        for log in logs
        if log.has_loss and not any(one.grew_live or one.path in jobs_logs for one in log.sources)
        if not any(one.at_start and one.path in alive for one in log.sources)
    ]
    originals: dict[bytes, list[SourceSummary]] = defaultdict(list)
    for source in (one for log in logs for one in log.sources) if suspects else ():
        if not source.turned_up and source.loss.count >= _OPENING_POINTS:
            originals[_opening(source)].append(source)

    def is_copy(source: SourceSummary) -> bool:
        return any(
            _ending(source) in (None, _ending(original))
            and (source.turned_up or alive.get(original.path, inf) < source.modified)
            for original in originals.get(_opening(source), ())
        )

    for log in suspects:
        log.is_copy = all(is_copy(source) for source in log.sources if source.loss.count)


def _opening(source: SourceSummary) -> bytes:
    return source.loss.first[1:, :_OPENING_POINTS].tobytes()


def _ending(source: SourceSummary) -> object:
    """With its folder: in another, the same failure may well be that of the same job run again."""
    return source.ending and (source.folder, source.ending.state, source.ending.message)
