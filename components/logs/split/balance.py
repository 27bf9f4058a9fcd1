"""Chooses what the seal takes, so that each set of the split covers what the robot was asked to do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode, held_values, walk
from softgate.components.logs.settings import SplitSettings
from softgate.components.logs.split.ledger import Method
from softgate.components.logs.split.motions import motions_of
from softgate.components.logs.split.rows import SEALED, SHORTEST_EPISODE, TRAIN, UNUSED, Subsets, stretches

_SAMPLES = 4000
_MOST_CHANNELS = 32
_BIN_EDGES = (0.1, 0.3, 0.5, 0.7, 0.9)
_PACE_S = 0.5

# Slow logs are limited by their number of ticks, not by their seconds.
_FEWEST_TICKS = 500
_FEWEST_BLOCK_TICKS = 50
_FEWEST_GUARD_TICKS = 3
_DRAWS = 200
# In units of `Regimes.mismatch`.
_CROWDING_COST, _CUT_COST = 0.5, 0.05


class Regimes:
    """Samples of runs laid end to end, each sorted by the level and the pace of every command.

    Sensors stand in where there are no commands.
    """

    def __init__(self, runs: Sequence[Episode], rate_hz: float) -> None:
        firsts = np.cumsum([0, *map(len, runs)])
        self.ticks = np.unique(np.linspace(0, firsts[-1] - 1, _SAMPLES).astype(np.int64))
        lag = max(1, round(_PACE_S * rate_hz))
        features = []
        for run, first, ticks in zip(
            walk(runs), firsts, np.split(self.ticks, np.searchsorted(self.ticks, firsts[1:-1])), strict=False
        ):
            values = held_values((run.commands if run.commands.shape[1] else run.sensors)[:, :_MOST_CHANNELS])
            now, before = (
                np.nan_to_num(values[np.maximum(ticks - first - back, 0)], posinf=0, neginf=0)
                for back in (0, lag)
            )
            features.append(np.hstack([now, np.abs(now - before)]))
        table = np.vstack(features)
        bins = np.sum(table[:, :, None] > np.quantile(table, _BIN_EDGES, axis=0).T, axis=2)
        self._features = table.shape[1]
        self._in_bin = np.eye(len(_BIN_EDGES) + 1)[bins].reshape(len(table), -1)

    def mismatch(self, subsets: NDArray[np.int64]) -> float:
        """From 0 to 1: the total variation distance between a set's regimes and the whole's, on average.

        `subsets` is (samples,), the set at each of `ticks`.
        """
        member = (subsets == np.unique(subsets)[:, None]).astype(np.float64)
        histograms = member @ self._in_bin / member.sum(axis=1, keepdims=True)
        distances = np.abs(histograms - self._in_bin.mean(axis=0)).sum(axis=1) / (2 * self._features)
        return float(distances.mean())


@dataclass(frozen=True)
class Sizes:
    """The settings in ticks."""

    block: int
    guard: int
    needed: int
    """The least that can be split."""

    @classmethod
    def of(cls, settings: SplitSettings, rate_hz: float) -> "Sizes":
        block, guard = round(settings.block_s * rate_hz), math.ceil(settings.guard_s * rate_hz)
        return cls(
            block=max(block, _FEWEST_BLOCK_TICKS),
            guard=max(guard, _FEWEST_GUARD_TICKS) if guard else 0,
            needed=max(4 * block, _FEWEST_TICKS),
        )


def share_out(runs: Sequence[Episode], rate_hz: float, settings: SplitSettings) -> tuple[Method, Subsets]:
    """Choose the seal: whole runs if there are enough, and otherwise blocks with guard gaps.

    Of many seeded draws, none of which takes all of a mounting, the one with the lowest `_Pieces.cost` is kept. Each
    tick is TRAIN, SEALED, or UNUSED in a guard gap.
    """
    sizes, lengths = Sizes.of(settings, rate_hz), np.array([len(run) for run in runs])
    total = int(lengths.sum())
    shortest = min(sizes.block, total // 8)  # a short log trades some length for a useful training set
    mountings = np.unique([run.mounting for run in runs], return_inverse=True)[1]
    motions, regimes = motions_of(runs, rate_hz), Regimes(runs, rate_hz)
    wanted = max(settings.sealed * total, shortest)

    def seal(counts: NDArray[np.int64]) -> NDArray[np.bool_]:
        """(ticks,) over the runs laid end to end, when each is cut into so many equal pieces."""
        run = np.repeat(np.arange(len(runs)), counts)
        ticks = np.concatenate(
            [np.diff(np.arange(n + 1) * length // n) for length, n in zip(lengths, counts, strict=True)]
        )
        pieces = _Pieces(ticks, run, mountings[run], motions[run], regimes, wanted, shortest)
        random = np.random.default_rng(settings.seed)
        return np.repeat(min((pieces.draw(random) for _ in range(_DRAWS)), key=pieces.cost), ticks)

    if len(runs) >= settings.min_runs and lengths.max() <= total / 2:
        sealed = seal(np.ones_like(lengths))
        if max(wanted / 2, 0.75 * shortest) <= sealed.sum() <= 1.5 * wanted:
            return "runs", _guarded(sealed, lengths, sizes.guard)

    # Blocks grow in number and in length alike, since each start costs warm-up and each cut a guard gap.
    block = wanted / max(int(math.sqrt(2 * wanted / (shortest + sizes.guard / 2))), 1)
    is_alone = np.bincount(mountings)[mountings] == 1
    counts = np.maximum(np.rint(lengths / block).astype(np.int64), 1 + is_alone)
    # A piece must be longer than its guard gaps.
    most = np.maximum(lengths // (2 * sizes.guard + SHORTEST_EPISODE), 1)
    return "blocks", _guarded(seal(np.minimum(counts, most)), lengths, sizes.guard)


@dataclass(frozen=True)
class _Pieces:
    """What the seal chooses among, in order of time. Each array, and each choice, is (pieces,)."""

    ticks: NDArray[np.int64]
    run: NDArray[np.int64]
    mounting: NDArray[np.int64]
    motion: NDArray[np.int64]
    regimes: Regimes
    wanted: float
    """The seal's length in ticks."""
    shortest: int
    """The shortest useful piece."""

    @property
    def repetition(self) -> float:
        """The share of the ticks whose motion is in several pieces.

        If it is small, keeping every unique motion for training would leave the seal only the odd repeat, like a rest.
        """
        return float(np.average(np.bincount(self.motion)[self.motion] > 1, weights=self.ticks))

    def draw(self, random: np.random.Generator) -> NDArray[np.bool_]:
        """A random choice. The mountings take turns in proportion to their pieces, and none gives up its last."""
        counts = np.bincount(self.mounting)
        order = np.lexsort((random.random(len(self.ticks)), self.mounting))
        own = self.mounting[order]
        rank = np.arange(len(order)) - np.searchsorted(own, own)
        turn = np.where(
            rank < counts[own] - 1, (rank + random.random(len(counts))[own]) / counts[own], np.inf
        )
        queue, free = order[np.argsort(turn, kind="stable")], int(np.isfinite(turn).sum())
        is_last = np.zeros(len(queue), bool)
        if random.random() < self.repetition:  # the last piece of each motion goes to the back
            is_last[::-1][np.unique(self.motion[queue[::-1]], return_index=True)[1]] = True
        queue = queue[np.argsort(is_last[:free], kind="stable")]
        sealed = np.zeros(len(order), bool)
        if free:
            sealed[queue[: np.abs(np.cumsum(self.ticks[queue]) - self.wanted).argmin() + 1]] = True
        return sealed

    def cost(self, sealed: NDArray[np.bool_]) -> float:
        """0 for a seal of the length wanted, in long pieces of different mountings, that looks like the whole,
        takes no motion away from training and cuts no training run in two."""
        if not (count := int(sealed.sum())):
            return math.inf
        sampled = np.searchsorted(np.cumsum(self.ticks), self.regimes.ticks, side="right")
        mountings = min(count, int((np.bincount(self.mounting) > 1).sum()))
        open_runs = self.run[~sealed]
        cuts = np.sum((np.diff(open_runs) == 0) & (np.diff(np.flatnonzero(~sealed)) > 1))
        return float(
            abs(self.ticks[sealed].sum() / self.wanted - 1)
            + np.maximum(1 - self.ticks[sealed] / self.shortest, 0).mean()
            + self.regimes.mismatch(sealed[sampled].astype(np.int64))
            + self.repetition * np.isin(self.motion[sealed], self.motion[~sealed], invert=True).mean()
            + _CROWDING_COST * (1 - len(np.unique(self.mounting[sealed])) / mountings)
            + _CUT_COST * cuts / count
        )


def _guarded(sealed: NDArray[np.bool_], lengths: NDArray[np.int64], guard: int) -> Subsets:
    """Training has the most to spare, so the gaps come out of its side."""
    subsets = np.split(np.where(sealed, np.int8(SEALED), np.int8(TRAIN)), np.cumsum(lengths)[:-1])
    for ticks in subsets:
        for start, stop, subset in list(stretches(ticks)):
            if subset == SEALED:
                ticks[max(start - guard, 0) : start] = ticks[stop : stop + guard] = UNUSED
    return subsets
