from training_exporter.config.base import Section


class WebSettings(Section):
    pass
