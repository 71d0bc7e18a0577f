"""What all recognisers share: cheap patterns, and what launchers and loggers put before a line."""

import re
from datetime import datetime, timedelta, timezone
from functools import cached_property, lru_cache
from math import nan

# `ts`, `date`, and the `--timestamps` of kubectl and docker.
_STAMP = (
    r"(?:(?:[a-z]{3},? )?(?:[a-z]{3} {1,2}\d{1,2}(?: \d{4})?|\d\d [a-z]{3} \d{4}) "
    r"|(?:\d{4}[-/]\d\d[-/]\d\d|\d\d/\d\d/\d\d(?:\d\d)?)[ T_])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
    r"(?: [AP]M)?(?:Z| ?[+-]\d\d:?\d\d| (?:UTC|GMT|[A-Z]{1,2}[SDE]T) \d{4}| UTC| GMT)?"
    r"|\d{10}\.\d{6}"
)
# Syslog and journald follow it with a host and a program.
_STAMPED = rf"\[(?:{_STAMP})\]:?|(?:{_STAMP})(?: [\w.-]{{1,64}} [\w.@/-]{{1,48}}\[\d+\]:|:?(?=\s))"
_OWN_WORD = r"epoch|step|iter|batch|(?:train|test|e?val(?:id)?)(?:ing|ation)?\b(?!-)"
# torchrun, mpirun, Ray, kubectl, and then `srun --label` and docker compose.
_NAMED = (
    r"\[(?:rank|default)\s?\d+\]:?|\[[\w@.-]{1,80},\d+\]<std(?:out|err)>:"
    r"|\([\w.]{1,60}(?: [\w.]{1,30})? pid=\d+[^)]{0,60}\)|\[pod/[\w./-]{1,200}\]"
    rf"|(?:\d{{1,4}}:(?!\t(?:learn|test): )|(?!{_OWN_WORD})[a-z][\w-]{{0,40}}(?:[-_]\d+| ) +\|)"
    r"(?=\s)(?! -?(?:\d+\.\d|nan))"
)
# pdsh's host. A line of values may begin so too, as with `ep3:`.
_HOST = (
    r"\[\d+\]:"
    r"|(?:\d{1,3}(?:\.\d{1,3}){3}|(?!E\w\d{4}|epoch|step)[a-z][a-z-]{0,30}\d[\w-]{0,30}):(?=\s)"
)
LAUNCHER = re.compile(rf"(?:(?:\s{{0,8}}(?:{_STAMPED}|{_NAMED}|{_HOST})){{1,4}} ?)?", re.IGNORECASE)
_SURE_PREFIX = re.compile(rf"(?:(?:\s{{0,8}}(?:{_STAMPED}|{_NAMED})){{1,4}} ?)?", re.IGNORECASE)
_STAMPS = re.compile(rf"\[?(?:{_STAMP})\]?:?", re.IGNORECASE)
# Only these count over the whole job: `[default1]` counts within a node, and srun's `1:` tasks.
_GLOBAL_RANK = re.compile(r"\[rank\s?(\d{1,9})\]|\[\d+,(\d{1,9})\]<std", re.IGNORECASE)
RANK = re.compile(r"(?:\b(?:local_|global_)?rank|\[default|\[gpu|\bpid)[ :=_]{0,2}([0-9]+)", re.I)
TIMESTAMP = re.compile(
    r"(?<!\d)(?:\d{4}[-/]\d\d[-/]\d\d|\d\d/\d\d/\d{4})[ T_-]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
    r"(?:Z\b| ?UTC\b| ?[+-]\d\d:?\d\d\b| [AP]M\b)?",
    re.IGNORECASE | re.ASCII,
)
# Where a line's own words begin, after a logger's prefix or none.
AT_START = r"(?:^[\W\d]{0,60}|(?:\]| -{1,24} |INFO(?::[\w.]+)?):? {0,4}\W{0,12})"
# For words that mean the same after any label, such as `trainer: ` or `rank 0 | `.
AFTER_PREFIX = rf"(?:{AT_START}|(?:[|:>-] {{1,4}}|\.py:\d+ )\W{{0,12}})"
_SECONDS = re.compile(rb"(\d\d(?:[.,]\d+)?) ?(.*)")
_MINUTE_BYTES = len("2026-01-31 12:00:")


class CuedRegex:
    """A pattern, in any letter case, that is only tried on lines holding one of its cues.

    Cues are lower-case text, separated by `|`. Without a pattern they are the pattern.
    Patterns must match digits with \\d, because they also see lines whose digits are all 0.
    """

    def __init__(self, cues: str, pattern: str | None = None) -> None:
        self.cues = tuple(cues.split("|"))
        self.source = pattern or "|".join(map(re.escape, self.cues))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self.source, re.IGNORECASE)

    def search(self, text: str) -> re.Match[str] | None:
        lowered = text.lower()
        for cue in self.cues:
            if cue in lowered:
                return self._pattern.search(text)
        return None


def split_launcher(text: str) -> tuple[str, str]:
    """The launcher's prefix, which tells the writers of one log apart, and the rest."""
    match = LAUNCHER.match(text)
    end = match.end() if match else 0
    return _STAMPS.sub("", text[:end]).strip() if end else "", text[end:]


def own_start(text: str) -> int:
    """Where a line begins, after any prefix that cannot hold a step or a value."""
    match = _SURE_PREFIX.match(text)
    return match.end() if match else 0


def rank_in(prefix: str) -> int | None:
    match = _GLOBAL_RANK.search(prefix)
    return int(match[1] or match[2]) if match else None


def time_in(text: str) -> float:
    """The first full date and time in a line, or NaN."""
    match = TIMESTAMP.search(text)
    return parse_time(match[0].encode()) if match else nan


def parse_time(stamp: bytes) -> float:
    """Seconds since the epoch for a match of `TIMESTAMP`; NaN if there is no such date."""
    match = _SECONDS.match(stamp, _MINUTE_BYTES)
    if not match:
        return nan
    return _minute(stamp[:_MINUTE_BYTES], match[2]) + float(match[1].replace(b",", b"."))


@lru_cache(maxsize=64)
def _minute(stamp: bytes, suffix: bytes) -> float:
    try:
        first, second, third, hour, minute = map(int, re.findall(rb"\d+", stamp))
        year, month, day = (first, second, third) if first > 31 else (third, first, second)
        if month > 12:
            month, day = day, month
        suffix = suffix.upper()
        if suffix in (b"AM", b"PM"):
            hour, suffix = hour % 12 + (12 if suffix == b"PM" else 0), b""
        return datetime(year, month, day, hour, minute, tzinfo=_zone(suffix)).timestamp()
    except (ValueError, OverflowError, OSError):
        return nan


def _zone(suffix: bytes) -> timezone | None:
    if not suffix:
        return None
    if suffix in (b"Z", b"UTC"):
        return timezone.utc
    offset = timedelta(hours=int(suffix[1:3]), minutes=int(suffix[-2:]))
    return timezone(-offset if suffix.startswith(b"-") else offset)
