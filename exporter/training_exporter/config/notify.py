from training_exporter.config.base import Section


class ChatTarget(Section):
    pass


class MailSettings(Section):
    pass


class RelaySettings(Section):
    listen: str = "127.0.0.1:9607"
