"""The PDF report."""

import re
from datetime import time
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

from training_exporter.config.base import PositiveDuration, Section
from training_exporter.config.notify import is_http_url


def _check_schedule(value: object) -> str:
    match = re.fullmatch(r"([01]?\d|2[0-3])[:：]([0-5]\d)", str(value).strip())
    if not match:
        raise ValueError("must be a time of day, such as 08:00")
    return f"{int(match[1]):02d}:{match[2]}"


def _check_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; write it like Asia/Shanghai") from None
    return name


def _check_url(url: str) -> str:
    if not is_http_url(url):
        raise ValueError("must be a whole address that begins with http:// or https://")
    return url


class ReportSettings(Section):
    schedule: Annotated[str, BeforeValidator(_check_schedule)] | None = Field(
        None, description='The time of day at which the daily report is made, such as "08:00".'
    )
    timezone: Annotated[str, AfterValidator(_check_timezone)] | None = Field(
        None, description="Of the schedule and the report's times; the machine's by default."
    )
    since: PositiveDuration = Field(86400, description="The period that a report covers.")
    prometheus_url: Annotated[str, AfterValidator(_check_url)] | None = Field(
        None, repr=False, description="The Prometheus asked for device use and alert history."
    )

    @property
    def time_of_day(self) -> time | None:
        return time.fromisoformat(self.schedule) if self.schedule else None

    @property
    def zone(self) -> ZoneInfo | None:
        """None stands for the machine's own zone, as it does in `datetime`."""
        return ZoneInfo(self.timezone) if self.timezone else None
