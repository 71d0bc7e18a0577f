"""Finds logs that somebody copied: their fresh times say nothing of any job."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from math import inf

from training_exporter.runs.run import Run
from training_exporter.sources.summary import SourceSummary

_OPENING_POINTS = 3


def mark_copies(
    logs: Sequence[Run], jobs_logs: Container[str], watched: Mapping[str, tuple[float, float]]
) -> None:
    """A copy turned up whole, begins with the losses of a log that we know, and adds no ending.

    `watched` has the files of the runs that we saw alive, from when to when. After our restart, and
    for `inspect`, a log has turned up if it came after such a one and yet was no part of a run.
    """
    earliest = min((since for since, _ in watched.values()), default=inf)

    def is_new(one: SourceSummary) -> bool:
        came_earlier = not (one.grew_live or one.path in watched) and one.modified > earliest
        return (one.turned_up or came_earlier) and one.path not in jobs_logs

    def copies(one: SourceSummary, original: SourceSummary) -> bool:
        since, until = watched.get(original.path, (inf, inf))
        # If both were written after we left, they may be two logs of the next launch.
        came_after = since < one.modified and min(one.modified, original.modified) < until
        return (one.turned_up or came_after) and _ending(one) in (None, _ending(original))

    suspects = [log for log in logs if log.has_loss and all(map(is_new, log.sources))]
    has_turned_up = any(one.turned_up for log in suspects for one in log.sources)
    originals: dict[bytes, list[SourceSummary]] = defaultdict(list)
    for source in (one for log in logs for one in log.sources) if suspects else ():
        is_known = source.path in watched or has_turned_up
        if is_known and not source.turned_up and source.loss.count >= _OPENING_POINTS:
            originals[_opening(source)].append(source)
    for log in suspects:
        log.is_copy = all(
            any(copies(one, original) for original in originals.get(_opening(one), ()))
            for one in log.sources
            if one.loss.count
        )


def _opening(source: SourceSummary) -> bytes:
    return source.loss.first[1:, :_OPENING_POINTS].tobytes()


def _ending(source: SourceSummary) -> object:
    """With its folder: in another, the same failure may well be that of the same job run again."""
    return source.ending and (source.folder, source.ending.state, source.ending.message)
