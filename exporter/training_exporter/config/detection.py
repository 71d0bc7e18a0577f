from training_exporter.config.base import Section


class DetectionSettings(Section):
    pass
