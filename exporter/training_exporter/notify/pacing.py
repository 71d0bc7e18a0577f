"""Keeps to a bot's rate limits."""

import math
import threading
from collections.abc import Sequence
from typing import NamedTuple


class Rate(NamedTuple):
    """`burst` messages at once, then one every `interval` seconds."""

    burst: int
    interval: float


class Pacer:
    """Spreading messages out, rather than spending a minute's quota at once, keeps waits short."""

    def __init__(self, rates: Sequence[Rate]) -> None:
        self._refilled_at = dict.fromkeys(rates, -math.inf)
        self._lock = threading.Lock()

    def take_turn(self, now: float) -> float:
        """0 if a message may go now, which counts it; otherwise the seconds until one may."""
        with self._lock:
            wait = max(
                refilled_at - (rate.burst - 1) * rate.interval - now
                for rate, refilled_at in self._refilled_at.items()
            )
            if wait > 0:
                return wait
            for rate, refilled_at in self._refilled_at.items():
                self._refilled_at[rate] = max(refilled_at, now) + rate.interval
            return 0
