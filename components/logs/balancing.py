"""Shares a set of runs among the parts: whole if there are enough, otherwise in blocks with guard gaps.

The runs are laid end to end and cut. Many seeded layouts are drawn, and the one kept has shares nearest to
those asked for, no short blocks, and parts that each look like the whole.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode
from softgate.components.logs.ledger import PARTS, Method
from softgate.components.logs.regimes import Regimes
from softgate.components.logs.settings import SplitSettings

UNUSED = -1
TRAIN = PARTS.index("train")

# Slow logs are limited by their number of ticks, not by their seconds.
_FEWEST_TICKS = 500
_FEWEST_BLOCK_TICKS = 50
_FEWEST_GUARD_TICKS = 3
_DRAWS = 200


@dataclass(frozen=True)
class Sizes:
    """The settings in ticks."""

    block: int
    guard: int
    needed: int
    """The least that can be split."""
    shares: NDArray[np.float64]
    """(parts,)"""

    @classmethod
    def of(cls, settings: SplitSettings, rate_hz: float) -> "Sizes":
        block, guard = round(settings.block_s * rate_hz), math.ceil(settings.guard_s * rate_hz)
        return cls(
            block=max(block, _FEWEST_BLOCK_TICKS),
            guard=max(guard, _FEWEST_GUARD_TICKS) if guard else 0,
            needed=max(4 * block, _FEWEST_TICKS),
            shares=np.array([getattr(settings, part) for part in PARTS]),
        )

    def shortest(self, total: int) -> int:
        """The shortest useful block: a short log trades some length for a training part worth having."""
        return min(self.block, total // 8)

    def targets(self, total: int) -> NDArray[np.float64]:
        """(parts,) ticks. No held-out part is less than one block."""
        targets = np.maximum(self.shares * total, self.shortest(total))
        targets[TRAIN] += total - targets.sum()
        return targets


def share_out(
    runs: Sequence[Episode], rate_hz: float, settings: SplitSettings
) -> tuple[Method, list[NDArray[np.int8]]]:
    """For each run, (ticks,) its part as an index into PARTS, or UNUSED in a guard gap."""
    sizes, regimes = Sizes.of(settings, rate_hz), Regimes(runs, rate_hz)
    ends = np.cumsum([len(run) for run in runs])
    random = np.random.default_rng(settings.seed)
    if len(runs) >= settings.min_runs and (whole := _by_runs(ends, sizes, regimes, random)) is not None:
        return "runs", [np.full(len(run), part, np.int8) for run, part in zip(runs, whole, strict=True)]
    return "blocks", np.split(_by_blocks(ends, sizes, regimes, random), ends[:-1])


def _by_runs(
    ends: NDArray[np.int64], sizes: Sizes, regimes: Regimes, random: np.random.Generator
) -> NDArray[np.int64] | None:
    """(runs,) parts; None if the runs are so unequal that some part would be left short."""
    lengths, total = np.diff(ends, prepend=0), int(ends[-1])
    targets = sizes.targets(total)
    least = np.maximum(targets / 2, 0.75 * sizes.shortest(total))
    sampled = np.searchsorted(ends, regimes.ticks, side="right")
    best, lowest = None, math.inf
    for _ in range(_DRAWS):
        order = random.permutation(len(ends))
        # A run that straddles two parts may fall to either.
        anchors = np.cumsum(lengths[order]) - lengths[order] * random.random(len(ends))
        parts = np.empty(len(ends), np.int64)
        parts[order] = np.searchsorted(np.cumsum(targets)[:-1], anchors)
        got = np.bincount(parts, lengths, len(PARTS))
        if np.all(got >= least):
            cost = _share_error(got, targets) + regimes.mismatch(parts[sampled])
            if cost < lowest:
                best, lowest = parts, cost
    return best


def _by_blocks(
    ends: NDArray[np.int64], sizes: Sizes, regimes: Regimes, random: np.random.Generator
) -> NDArray[np.int8]:
    """(ticks,) parts, over the runs laid end to end."""
    total = int(ends[-1])
    targets, shortest = sizes.targets(total), sizes.shortest(total)
    # Blocks grow in number and in length alike, since each start costs warm-up and each cut a guard gap.
    counts = np.maximum(np.sqrt(2 * targets / (shortest + sizes.guard / 2)).astype(np.int64), 1)
    counts[TRAIN] = max(1, min(counts.sum() - counts[TRAIN] + 1, targets[TRAIN] // (2 * sizes.block)))
    blocks = np.repeat(np.arange(len(PARTS)), counts)
    edges = np.concatenate([[0], ends])

    def draw() -> tuple[float, NDArray[np.int64], NDArray[np.int64]]:
        parts = random.permutation(blocks)
        cuts = np.rint(np.cumsum((targets / counts)[parts])).astype(np.int64)
        nearest = edges[np.abs(cuts[:, None] - edges).argmin(axis=1)]
        cuts = np.where(np.abs(nearest - cuts) < shortest / 3, nearest, cuts)
        last_of_part = np.diff(parts, append=UNUSED) != 0
        parts, cuts = parts[last_of_part], cuts[last_of_part]
        pieces = np.diff(np.union1d(cuts, edges))
        cost = (
            _share_error(np.bincount(parts, np.diff(cuts, prepend=0), len(PARTS)), targets)
            + np.maximum(1 - pieces / shortest, 0).sum()
            + regimes.mismatch(parts[np.searchsorted(cuts, regimes.ticks, side="right")])
        )
        return float(cost), parts, cuts

    _, parts, cuts = min((draw() for _ in range(_DRAWS)), key=lambda drawn: drawn[0])
    ticks = np.repeat(parts, np.diff(cuts, prepend=0)).astype(np.int8)
    for cut, left, right in zip(cuts, parts, parts[1:], strict=False):
        if cut not in edges:
            # Training has the most to spare, so the gap comes out of its side.
            before = sizes.guard if left == TRAIN else 0 if right == TRAIN else sizes.guard // 2
            ticks[max(cut - before, 0) : cut - before + sizes.guard] = UNUSED
    return ticks


def _share_error(got: NDArray, targets: NDArray[np.float64]) -> float:
    return float(np.mean(np.abs(got / targets - 1)))
