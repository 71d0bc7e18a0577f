from training_exporter.config.base import Section


class ReportSettings(Section):
    pass
