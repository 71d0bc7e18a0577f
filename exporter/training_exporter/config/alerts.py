from training_exporter.config.base import Section


class AlertSettings(Section):
    pass
