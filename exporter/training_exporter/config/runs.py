"""Settings that can differ from run to run."""

from training_exporter.config.base import Section
from training_exporter.config.detection import DetectionSettings


class RunSettings(Section):
    detection: DetectionSettings = DetectionSettings()
