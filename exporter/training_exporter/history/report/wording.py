"""Words, numbers and times in the reader's language."""

import math
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cache
from importlib.resources import files

import yaml

UNKNOWN = "–"
_LANGUAGES = ("en", "zh")


@cache
def phrases(language: str) -> dict[str, str]:
    table = yaml.safe_load((files(__package__) / "phrases.yml").read_bytes())
    return {key: forms[_LANGUAGES.index(language)] for key, forms in table.items()}


@dataclass(frozen=True)
class Wording:
    language: str = "en"
    zone: tzinfo | None = None

    def __call__(self, key: str, /, *values: object, **named: object) -> str:
        return phrases(self.language)[key].format(*values, **named)

    def duration(self, seconds: float | None) -> str:
        if seconds is None:
            return UNKNOWN
        if seconds < 59.5:
            return self("seconds", max(0, round(seconds)))
        hours, minutes = divmod(round(seconds / 60), 60)
        days, spare_hours = divmod(hours, 24)
        parts = {"hours": hours, "minutes": minutes}
        if days > 1:
            parts = {"days": days, "hours": spare_hours}
        return " ".join(self(unit, amount) for unit, amount in parts.items() if amount)

    def time(self, timestamp: float | None, pattern: str = "%m-%d %H:%M") -> str:
        if timestamp is None:
            return UNKNOWN
        try:
            return datetime.fromtimestamp(timestamp).astimezone(self.zone).strftime(pattern)
        except (OverflowError, OSError, ValueError):
            return UNKNOWN

    def period(self, start: float, end: float) -> str:
        pattern = "%Y-%m-%d %H:%M"
        offset = self.time(end, "%z")
        zone = "UTC" if offset == "+0000" else f"UTC{offset[:3]}:{offset[3:]}"
        return self(
            "period", start=self.time(start, pattern), end=self.time(end, pattern), zone=zone
        )


def number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return UNKNOWN
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    if value == 0 or 1e-3 <= abs(value) < 1000:
        return f"{float(f'{value:.{digits}g}'):g}"
    if 1000 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{float(mantissa):g}e{int(exponent)}"


def count(value: int | None) -> str:
    return UNKNOWN if value is None else f"{value:,}"


def percent(part: float | None, whole: float = 1) -> str:
    """Never rounds up to 100%, which would say that nothing is missing."""
    if part is None or whole <= 0:
        return UNKNOWN
    share = 100 * part / whole
    return f"{min(share, 99) if share < 99.999 else share:.0f}%"


def hparam(value: float | str | None, digits: int = 6) -> str:
    if isinstance(value, str):
        return value
    if value is not None and abs(value) < 1e15 and value == int(value):
        return str(int(value))
    return number(value, digits)
