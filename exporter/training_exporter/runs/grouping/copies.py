"""Finds logs that somebody copied: their fresh times say nothing of any job."""

from collections import defaultdict
from collections.abc import Container, Sequence

from training_exporter.runs.run import Run
from training_exporter.sources.summary import SourceSummary

_OPENING_POINTS = 3


def mark_copies(logs: Sequence[Run], jobs_logs: Container[str]) -> None:
    """A copy turned up whole, begins with the losses of a log that we know, and adds no ending."""
    suspects = [
        log
        for log in logs
        if log.has_loss and all(one.turned_up and one.path not in jobs_logs for one in log.sources)
    ]
    endings: dict[bytes, set[object]] = defaultdict(lambda: {None})
    for source in (one for log in logs for one in log.sources) if suspects else ():
        if not source.turned_up and source.loss.count >= _OPENING_POINTS:
            endings[_opening(source)].add(_ending(source))
    for log in suspects:
        with_loss = (source for source in log.sources if source.loss.count)
        log.is_copy = all(_ending(one) in endings.get(_opening(one), ()) for one in with_loss)


def _opening(source: SourceSummary) -> bytes:
    return source.loss.first[1:, :_OPENING_POINTS].tobytes()


def _ending(source: SourceSummary) -> object:
    """With its folder: in another, the same failure may well be that of the same job run again."""
    return source.ending and (source.folder, source.ending.state, source.ending.message)
