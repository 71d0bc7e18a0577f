from typing import Annotated

from pydantic import AfterValidator, Field, PositiveInt

from training_exporter.config.base import PositiveDuration, Section


def _check_log_pattern(pattern: str) -> str:
    import regex  # Only those who write patterns pay for loading it.

    try:
        names = regex.compile(pattern).groupindex
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from error
    if not names:
        raise ValueError(r"the pattern has no named group; write one like (?P<loss>\S+)")
    return pattern


class ReadingSettings(Section):
    scan_interval: PositiveDuration = Field(5, description="How often folders are listed.")
    notifications: bool = Field(True, description="Wake on file system events between scans.")
    max_depth: PositiveInt = Field(12, description="Folder levels followed below a watched path.")
    max_record_bytes: PositiveInt = Field(4 * 2**20, description="Larger records are skipped.")
    max_line_bytes: PositiveInt = Field(64 * 2**10, description="Longer lines are cut.")
    log_patterns: tuple[Annotated[str, AfterValidator(_check_log_pattern)], ...] = Field(
        (), description="Regular expressions for log lines; named groups become tags."
    )
