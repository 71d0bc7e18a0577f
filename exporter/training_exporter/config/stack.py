from training_exporter.config.base import Section


class StackSettings(Section):
    pass
