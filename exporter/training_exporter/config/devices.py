from pydantic import Field

from training_exporter.config.base import Section


class DeviceSettings(Section):
    vendors: tuple[str, ...] = Field(("auto",), description="auto, none, or vendor names.")
