"""Where a log goes that comes after the first split."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.balancing import TRAIN, UNUSED, Sizes, share_out
from softgate.components.logs.episodes import Episode
from softgate.components.logs.finding import FALSE_ALARMS, GATE_JUDGED, VOUCHED, shelf_of
from softgate.components.logs.holding_out import (
    CALIBRATION,
    SEALED,
    VALIDATION,
    Parts,
    by_lot,
    draw,
    share_held_out,
)
from softgate.components.logs.ledger import PARTS, PLACES, Method
from softgate.components.logs.rows import origin_of, stretches
from softgate.components.logs.settings import SplitSettings

RESERVE = PLACES.index("reserve")


class LaterLogs:
    def __init__(
        self,
        placed: Iterable[tuple[Episode, NDArray[np.int8]]],
        arriving: Iterable[Episode],
        method: Method,
        rate_hz: float,
        settings: SplitSettings,
    ) -> None:
        """`placed` is each run that has its places, and those. `arriving` is all the others."""
        self.method, self.rate_hz, self.settings = method, rate_hz, settings
        self.sizes = Sizes.of(settings, rate_hz)
        self.trained: set[str] = set()
        self.held: set[str] = set()
        self.scored = dict.fromkeys((VALIDATION, SEALED), 0)
        self.arriving: Counter[str] = Counter()
        for run in arriving:
            self.arriving[run.mounting] += 0 if shelf_of(run.source) else len(run)
        opened = set()
        for run, ticks in placed:
            self.scored = {part: count + int((ticks == part).sum()) for part, count in self.scored.items()}
            if not shelf_of(run.source) and np.isin(ticks, range(len(PARTS))).any():
                (self.trained if (ticks == TRAIN).any() else self.held).add(run.mounting)
                if np.isin(ticks, (TRAIN, CALIBRATION, VALIDATION)).any():
                    opened.add(run.mounting)
        self.held -= self.trained
        self.sealed = self.held - opened

    def place(self, runs: list[Episode]) -> Parts:
        """For the runs of one log."""
        if not runs:
            return []
        shelf, mounting, total = shelf_of(runs[0].source), runs[0].mounting, sum(map(len, runs))
        if shelf == GATE_JUDGED:
            return _whole(runs, TRAIN)
        if shelf == VOUCHED:  # a certificate is as weak as the shorter of the two
            part = min(self.scored, key=lambda each: self.scored[each])
            self.scored[part] += total
            return _whole(runs, part)
        if shelf == FALSE_ALARMS:
            return [by_lot(run, self.settings, runs[0].source) for run in runs]
        if self.trained and mounting not in self.trained | self.held:
            self._meet(mounting)
        if mounting in self.sealed and self.trained:
            return _whole(runs, SEALED)
        if mounting in self.held and self.trained:
            return share_held_out(runs, self.rate_hz, self.settings, with_seal=False)[1]
        if not (self.held and self.trained):
            return self._regardless_of_mounting(runs)
        if total * self.settings.reserve >= self.sizes.block:
            return _cut_reserve(_whole(runs, TRAIN), self.settings.reserve, self.sizes)
        return [
            np.full(len(run), RESERVE if self._lot(run) < self.settings.reserve else TRAIN, np.int8)
            for run in runs
        ]

    def _meet(self, mounting: str) -> None:
        """A seal retires into training, so it shares no new mounting with the thresholds."""
        lot = draw(mounting, self.settings)
        if not self.held - self.sealed:
            if self.arriving[mounting] >= self.sizes.needed:
                self.held.add(mounting)
        elif lot > self.settings.train:
            self.held.add(mounting)
            if lot > 1 - self.settings.sealed:
                self.sealed.add(mounting)

    def _lot(self, run: Episode) -> float:
        return draw(f"{origin_of(run).digest} {origin_of(run).start}", self.settings)

    def _regardless_of_mounting(self, runs: list[Episode]) -> Parts:
        settings, sizes, total = self.settings, self.sizes, sum(map(len, runs))
        if self.method == "blocks" and total >= sizes.needed and total * sizes.shares.min() >= sizes.block:
            return _cut_reserve(share_out(runs, self.rate_hz, settings)[1], settings.reserve, sizes)
        parts = []
        for run in runs:
            lot = self._lot(run)
            part = np.searchsorted(np.cumsum(sizes.shares)[:-1], lot)
            parts.append(
                np.full(len(run), RESERVE if lot < settings.reserve * settings.train else part, np.int8)
            )
        return parts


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
