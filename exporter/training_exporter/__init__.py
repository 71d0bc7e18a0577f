"""A Prometheus exporter that follows what training jobs already write."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from training_exporter.bridge.writer import Bridge

__all__ = ["Bridge"]


def __getattr__(name: str) -> object:
    """Imports `Bridge` on first use, so that importing the package costs nothing."""
    if name != "Bridge":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from training_exporter.bridge.writer import Bridge

    return Bridge
