"""Where a log goes that comes after the first split."""

import hashlib
from dataclasses import dataclass

import numpy as np

from softgate.components.logs.balancing import Sizes, share_out
from softgate.components.logs.episodes import Episode
from softgate.components.logs.finding import FALSE_ALARMS, GATE_JUDGED, VOUCHED, shelf_of
from softgate.components.logs.ledger import Method
from softgate.components.logs.rows import (
    RESERVE,
    SEALED,
    TRAIN,
    UNUSED,
    Parts,
    origin_of,
    stretches,
)
from softgate.components.logs.settings import SplitSettings


@dataclass
class LaterLogs:
    method: Method
    rate_hz: float
    settings: SplitSettings
    scored: dict[int, int]
    """The ticks that VALIDATION and SEALED hold."""

    def place(self, runs: list[Episode], opens_mounting: bool) -> Parts:
        """For the runs of one log. One that `opens_mounting` always gives to training."""
        if not runs:
            return []
        settings, sizes = self.settings, Sizes.of(self.settings, self.rate_hz)
        shelf, total = shelf_of(runs[0].source), sum(map(len, runs))
        if shelf == GATE_JUDGED:
            return _whole(runs, TRAIN)
        if shelf == VOUCHED:  # a certificate is as weak as the shorter of the two
            part = min(self.scored, key=lambda each: self.scored[each])
            self.scored[part] += total
            return _whole(runs, part)
        if shelf == FALSE_ALARMS:
            return _whole(runs, self._by_lot(runs[0].source, reserve=0.0))
        if self.method == "blocks" and total >= sizes.needed and total * settings.sealed >= sizes.block:
            return _cut_reserve(share_out(runs, self.rate_hz, settings)[1], settings.reserve, sizes)
        if opens_mounting:
            return _whole(runs, TRAIN)
        keys = (f"{origin.digest} {origin.start}" for origin in map(origin_of, runs))
        return [
            np.full(len(run), self._by_lot(key, settings.reserve), np.int8)
            for run, key in zip(runs, keys, strict=True)
        ]

    def _by_lot(self, key: str, reserve: float) -> int:
        """The same whatever other logs there are."""
        lot = int.from_bytes(hashlib.sha256(f"{self.settings.seed} {key}".encode()).digest()[:6]) / 2**48
        unsealed = 1 - self.settings.sealed
        return SEALED if lot > unsealed else RESERVE if lot < reserve * unsealed else TRAIN


def _whole(runs: list[Episode], part: int) -> Parts:
    return [np.full(len(run), part, np.int8) for run in runs]


def _cut_reserve(parts: Parts, share: float, sizes: Sizes) -> Parts:
    """Move `share` of one log's training ticks, and at least a block, to the reserve: longest stretch first."""
    training = [ticks[start:stop] for ticks in parts for start, stop, at in stretches(ticks) if at == TRAIN]
    wanted = max(round(share * sum(map(len, training))), sizes.block) if share else 0
    for ticks in sorted(training, key=len, reverse=True):
        if wanted <= 0:
            break
        kept = len(ticks) - wanted - sizes.guard
        if kept >= sizes.block:
            ticks[kept:], ticks[-wanted:] = UNUSED, RESERVE
            break
        ticks[:] = RESERVE
        wanted -= len(ticks)
    return parts
