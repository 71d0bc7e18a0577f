from pydantic import Field, PositiveInt

from training_exporter.config.base import PositiveDuration, Section


class ReadingSettings(Section):
    scan_interval: PositiveDuration = Field(5, description="How often folders are listed.")
    notifications: bool = Field(True, description="Wake on file system events between scans.")
    max_depth: PositiveInt = Field(12, description="Folder levels followed below a watched path.")
    max_record_bytes: PositiveInt = Field(4 * 2**20, description="Larger records are skipped.")
    max_line_bytes: PositiveInt = Field(64 * 2**10, description="Longer lines are cut.")
    log_patterns: tuple[str, ...] = Field(
        (), description="Regular expressions for log lines; named groups become tags."
    )
