"""Putting live messages on the node's clock, by the rules for a bag's. Times are in nanoseconds."""

from collections.abc import Hashable
from dataclasses import dataclass

LATEST_NS = 250_000_000
"""A camera's messages may arrive this long after their stamps. Stamps that lie further off are on another clock."""

_DRIFT = 1e-3  # the most by which another clock is taken to run slow


@dataclass
class _OtherClock:
    """A device's own clock, or that of a bag that is played. Its promptest message is taken to have had no delay."""

    shift: int
    checked: int

    def follow(self, lateness: int, arrived: int) -> None:
        self.shift = min(lateness, self.shift + round(_DRIFT * max(arrived - self.checked, 0)))
        self.checked = max(arrived, self.checked)


class Stamps:
    """A message counts from its stamp. If that is unset, repeated, or old as a latched one is, from its arrival."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, int] = {}
        self._clocks: dict[Hashable, _OtherClock] = {}

    def time_of(self, stream: Hashable, stamp: int, arrived: int) -> int:
        before, self._latest[stream] = self._latest.get(stream), stamp
        if stamp in (0, before):
            return arrived
        lateness, clock = arrived - stamp, self._clocks.pop(stream, None)
        if clock is None or abs(lateness - clock.shift) > LATEST_NS or abs(clock.shift) < LATEST_NS // 2:
            if abs(lateness) <= LATEST_NS:
                return stamp
            # Streams that share a clock share its shift, which keeps the order of their stamps.
            alike = (each for each in self._clocks.values() if abs(lateness - each.shift) <= LATEST_NS)
            clock = next(alike, _OtherClock(lateness, arrived))
        self._clocks[stream] = clock
        clock.follow(lateness, arrived)
        return stamp + clock.shift
