"""One source of one job: its event files, or one log. Keeps a summary in step with the files.

A source knows nothing of runs, so it can move from one to another without being read again.
"""

import logging
from collections.abc import Iterator
from math import inf, isnan, nan

from training_exporter.config.model import Config
from training_exporter.config.runs import RunSettings
from training_exporter.core.observations import Skipped
from training_exporter.core.problems import UNREADABLE, Problems
from training_exporter.files.discovery import Found
from training_exporter.files.tail import CHUNK_BYTES, Replaced
from training_exporter.files.trust import MarkTrust
from training_exporter.formats.catalog import FORMATS, TRUST
from training_exporter.formats.layout import Place, log_set, reading_order
from training_exporter.formats.naming import slurm_job_id
from training_exporter.sources.clock import Arrival, SourceClock
from training_exporter.sources.followed_file import FollowedFile
from training_exporter.sources.measurements import RolesChanged
from training_exporter.sources.state import SourceState
from training_exporter.sources.summarise import summarise
from training_exporter.sources.summary import SourceFiles, SourceSummary
from training_exporter.sources.tag_table import TagTable

_log = logging.getLogger(__name__)
SETTLE_SECONDS = 2.0
_LAST_BYTES = 8 * 2**10
_ECHO_SECONDS = 3_600.0
_MOST_RULE_CHANGES = 5
_SAME_CLOCK = 15.0  # A modification time this close to now is the best arrival time we have.


class Source:
    def __init__(self, place: Place, config: Config, problems: Problems) -> None:
        self.key, self.folder = place.source, place.job
        self.format = FORMATS[self.key[1]]
        self.files: list[FollowedFile] = []
        self.clock = SourceClock()
        self.settings: RunSettings = config
        self.state = SourceState(config, config.limits)
        self.bytes_read = 0
        self.was_caught_up = False
        self._config = config
        self._problems = problems
        self._arrival = Arrival()
        self._rule_changes: tuple[float | None, int] = (None, 0)  # In which launch, and how many.
        self._has_undated = False
        self._last_bytes = b""

    @property
    def found(self) -> Found:
        return self.files[0].found

    @property
    def modified(self) -> float:
        return max(file.modified for file in self.files)

    @property
    def failing_since(self) -> float:
        """Since when a file that was read before cannot be read. Infinite while all can."""
        failing = (file.failing_since for file in self.files if file.tail.offset)
        return min((since for since in failing if since is not None), default=inf)

    @property
    def backlog(self) -> int:
        return sum(max(file.tail.size - file.tail.offset, 0) for file in self._behind())

    @property
    def caught_up(self) -> bool:
        return self.was_caught_up and not self._has_undated and not any(self._behind())

    def summarise(self, trust: MarkTrust) -> SourceSummary:
        found, ownership = self.found, self.files[0].ownership
        files = SourceFiles(
            key=self.key,
            root=found.root,
            folder=self.folder,
            paths=tuple(file.found.path for file in self.files),
            writers=tuple(file.name for file in self.files),
            modified=self.modified,
            traits=self.format.traits,
            trust=TRUST[self.format.name],
            log_set=log_set(found),
            job_id=slurm_job_id(found.path),
            named=found.named,
            at_start=found.at_start,
            owner=ownership[0].st_uid if ownership else self.files[0].tail.owner,
            is_trusted=ownership is not None and trust.speaks_for_all(*ownership),
            last_bytes=self._last_bytes,
            was_read=self.was_caught_up,
            unreadable=all(f.failing_since is not None and not f.tail.offset for f in self.files),
        )
        return summarise(files, self.state, self.clock)

    def _behind(self) -> Iterator[FollowedFile]:
        return (m for m in self.files if m.tail.behind and not m.resting)

    def add(self, file: FollowedFile) -> None:
        comes_too_late = any(
            other.folder == file.folder
            and reading_order(other) > reading_order(file)
            and other.tail.offset
            for other in self.files
        )
        self.files = sorted([*self.files, file], key=reading_order)
        self._begin(file, max(one.writer.number for one in self.files) + 1)
        if comes_too_late:
            self._replay(self.state.measurements.table)

    def remove(self, file: FollowedFile) -> None:
        self.files.remove(file)
        step = self.state.step
        self._replay()
        if self.format.traits.rewritten:  # Its successor will say all the same again.
            self.state.old_until_step = step

    def configure(self, settings: RunSettings) -> None:
        """A rule can change its loss, so its run, and so the rule. That ends, with a loss."""
        if settings is self.settings or _for_reading(settings) == _for_reading(self.settings):
            self.settings = settings
            return
        launch, changes = self._rule_changes
        changes = changes if launch == self.clock.launch_arrival else 0
        if changes < _MOST_RULE_CHANGES + (not self.state.measurements.loss.count):
            self.settings, self._rule_changes = settings, (self.clock.launch_arrival, changes + 1)
            self._replay()

    def read_more(self, now: float, settle_until: float) -> bool:
        """Reads one chunk, oldest file first. False when there was nothing left to read."""
        file = next(self._behind(), None)
        if file is None:
            return not self._finish(now, settle_until)
        try:
            self._read_chunk(file, now)
        except Replaced:
            self._start_again(file, now)
        except RolesChanged:
            self._replay(self.state.measurements.table)
        except OSError as error:
            self._fail(file, error, now)
        return True

    def look(self, file: FollowedFile, now: float) -> bool:
        """Whether there is anything new in the file, or about it."""
        was_failing, file.resting = file.failing_since is not None, False
        try:
            changed = file.tail.look()
        except OSError as error:
            self._fail(file, error, now)
            return True
        if was_failing and not file.tail.behind:
            self._recover(file)
        return changed or was_failing

    def _fail(self, file: FollowedFile, error: OSError, now: float) -> None:
        file.failing_since, file.resting = file.failing_since or now, True
        if not isinstance(error, FileNotFoundError):  # The scan will say that it has gone.
            self._problems.unreadable(file.found.path, error, self.format.permission_hint)

    def _recover(self, file: FollowedFile) -> None:
        file.failing_since = None
        self._problems.clear(file.found.path, UNREADABLE)

    def _read_chunk(self, file: FollowedFile, now: float) -> None:
        tail = file.tail
        start, history = tail.offset, file.history_bytes - tail.offset
        data = tail.read(min(history, CHUNK_BYTES) if history > 0 else CHUNK_BYTES)
        if self.format.traits.reaches_below:
            file.ownership = tail.ownership()
        self._recover(file)
        if tail.offset < start:  # It was rotated.
            file.history_bytes = file.reported_bytes = 0
        if not data:
            file.history_bytes = min(file.history_bytes, tail.offset)
            return
        self.bytes_read += len(data)
        if self.format.traits.free_text:
            self._last_bytes = (self._last_bytes + data[-_LAST_BYTES:])[-_LAST_BYTES:]
        self._has_undated = True
        just_written = abs(now - tail.modified) < _SAME_CLOCK
        file.arrival, earlier_arrival = nan, self._arrival.time
        if history <= 0:
            self._arrival.time = min(tail.modified, now) if just_written else now
            file.arrival = self._arrival.time - self.clock.offset
            self._arrival.is_appended |= file.was_read
            self._forget_old_failure(file, now)
        is_complete = self.format.traits.rewritten or (history > 0 and not just_written)
        file.settle_at = now if is_complete else now + SETTLE_SECONDS
        says_something = self._parse(file, data, is_first_reading=start >= file.reported_bytes)
        if self.format.traits.tracks and not says_something:  # Its growth alone is no life.
            self._arrival.time = earlier_arrival
        file.reported_bytes = max(file.reported_bytes, tail.offset)

    def _forget_old_failure(self, file: FollowedFile, now: float) -> None:
        """A log's parser takes what follows a failure for its echo, but it has no clock."""
        has_ended = self.format.traits.shared and self.state.ending is not None
        if (
            has_ended
            and now - (self.clock.last_output or now) > _ECHO_SECONDS
            and not self._arrival.is_new_content
        ):
            file.parser, file.writer = file.fresh_reader(file.writer.number, self._config.reading)
            self.state.expect_relaunch()
            self._arrival.is_new_content = True

    def _parse(self, file: FollowedFile, data: bytes | None, is_first_reading: bool) -> bool:
        """Feeds the data, or without any has the parser settle. A fault costs only this file."""
        path = file.found.path

        def report(skipped: Skipped) -> None:
            tell = self._problems.count if is_first_reading else self._problems.note
            tell(path, skipped.reason, skipped.message)

        if file.broken or file.parser is None:
            return False
        try:
            observations = file.parser.settle() if data is None else file.parser.feed(data)
            self.state.apply(file.writer, observations, file.arrival, report)
        except RolesChanged:
            raise
        except Exception as error:
            _log.debug("failed on %s", path, exc_info=True)
            file.broken = True
            message = f"the rest is not read, after an internal {type(error).__name__}"
            self._problems.note(path, "parser_error", message)
            return False
        return bool(observations)

    def settle_time(self) -> float:
        return min((m.settle_at for m in self.files if m.settle_at is not None), default=inf)

    def _settle(self, now: float, due: float) -> None:
        for file in self.files:
            if file.settle_at is not None and file.settle_at <= due and not file.tail.behind:
                file.settle_at = None
                try:
                    has_more = self._parse(file, None, is_first_reading=True)
                except RolesChanged:
                    self._replay(self.state.measurements.table)
                    return
                self._has_undated |= has_more
                if has_more and self._arrival.time is None and not isnan(file.arrival):
                    self._arrival.time = min(file.arrival + self.clock.offset, now)

    def _finish(self, now: float, settle_until: float) -> bool:
        self._settle(now, settle_until)
        if any(self._behind()):
            return False
        if self._has_undated or not self.was_caught_up:
            if not self.was_caught_up and not self.files[0].history_bytes:
                self._arrival.time = self._arrival.time or (None if self.found.at_start else now)
            self._arrival.modified = self.modified
            self.clock.update(self.found.path, self.state, self._arrival, now)
            self._report_limits()
        for file in self.files:
            file.was_read = True
        # An overwritten log is empty until its new job prints.
        awaits_content = self._arrival.is_new_content and self._arrival.time is None
        self._arrival = Arrival(is_new_content=awaits_content)
        self._has_undated, self.was_caught_up = False, True
        if not self.format.traits.rewritten:
            self.state.old_until_step = None
        return True

    def _report_limits(self) -> None:
        measured, path = self.state.measurements, self.found.path
        for failure in measured.detectors.take_failures():
            self._problems.count(path, "detector_error", failure)
        if measured.table.dropped:
            limit = self._config.limits.max_tags_per_run
            message = (
                f"only {limit:,} tags, and those with a role, are kept (limits.max_tags_per_run)"
            )
            self._problems.note(path, "too_many_tags", message)

    def _start_again(self, file: FollowedFile, now: float) -> None:
        step = self.state.step
        self._problems.clear(file.found.path)
        self._replay()
        file.history_bytes = file.reported_bytes = 0
        # A table or a summary is written again with its old rows; a log begins a new life.
        if self.format.traits.shared:
            self._arrival.is_new_content = True
        else:
            self.state.old_until_step = step

    def _replay(self, table: TagTable | None = None) -> None:
        self.state = SourceState(self.settings, self._config.limits, table)
        self._last_bytes = b""
        self._has_undated = True
        for number, file in enumerate(self.files):
            if self._arrival.time is None:
                file.history_bytes = max(file.history_bytes, file.tail.offset)
            self._begin(file, number)

    def _begin(self, file: FollowedFile, number: int) -> None:
        file.tail.rewind()
        file.parser, file.writer = file.fresh_reader(number, self._config.reading)
        file.broken, file.settle_at = False, None


def _for_reading(settings: RunSettings) -> object:
    return settings.roles, settings.tags, settings.detection, settings.stall
