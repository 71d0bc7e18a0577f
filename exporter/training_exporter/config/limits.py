from pydantic import Field, NonNegativeInt, PositiveInt

from training_exporter.config.base import Section


class Limits(Section):
    max_series: PositiveInt = Field(50_000, description="Run series in one scrape.")
    max_runs: PositiveInt = Field(1_000, description="Runs exported; live and newest win.")
    max_old_runs: NonNegativeInt = Field(200, description="Runs exported after a silent day.")
    max_tags_per_run: PositiveInt = Field(1_000, description="Tags with a role always win.")
    max_hparams_per_run: NonNegativeInt = Field(300, description="Hyperparameters exported.")
    max_label_bytes: int = Field(256, ge=32, description="Longer label values are shortened.")
