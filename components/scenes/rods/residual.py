"""What the rod gets wrong, as a regression on the rod's own motion. It corrects the output, and so cannot diverge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.rods.layout import Layout, unit
from softgate.components.scenes.rods.regression import Rows, ridge
from softgate.components.scenes.rods.runs import bridged

_MOST_MARKERS, _WAVES = 13, 400
_SHAPE_LAGS_S, _TRAVEL_LAGS_S = (0.1, 0.3, 0.8), (0.05, 0.1, 0.2, 0.4)
_ONSET_S, _START_S = 0.12, 1.5
_PENALTIES = (1e-3, 1e-2, 0.1, 1.0, 100.0), (0.01, 0.1, 100.0), (1e-4, 1e-3, 1e-2, 100.0)
_SHARES = (0.0, 0.5, 0.75, 1.0)

Pair = tuple[Floats, Floats]
"""The rod's (frames, markers, 3) and the recording's, in the rod's frame, from the start on."""


class Residual(NamedTuple):
    headed: np.ndarray
    """Whether its axes turn with the line between the rope's ends, which needs both to be held, and kept apart."""
    bounds: Floats
    """(2, inputs) the range that it was fitted in. Beyond that it does not extrapolate."""
    centre: Floats
    scale: Floats
    waves: Floats
    """(inputs + 1, n) random Fourier features"""
    slopes: Floats

    def added_to(self, layout: Layout, rod: Floats) -> Floats:
        axes, blocks = _describe(layout, rod, bool(self.headed))
        shifts = (self._inputs(layout, np.hstack(blocks)) @ self.slopes).reshape(len(rod), -1, 3)
        corrected = rod.copy()
        corrected[:, ~layout.held] += shifts @ axes
        return corrected

    def headings(self, layout: Layout) -> Floats:
        """(2, 2) the range of x and y, in training, of the level direction from the first marker to the last."""
        start = 3 * min(len(layout.held), _MOST_MARKERS)  # the width of the last block
        return self.bounds[:, -start - 3 : -start - 1]

    def _inputs(self, layout: Layout, raw: Floats) -> Floats:
        own = np.c_[np.ones(len(raw)), (raw.clip(*self.bounds) - self.centre) / self.scale]
        onset = 1 - np.exp(-np.arange(len(raw)) / layout.rate_hz / _ONSET_S)
        return np.c_[own, np.cos(own @ self.waves) * np.sqrt(2 / _WAVES)] * onset[:, None]


def _describe(layout: Layout, rod: Floats, headed: bool) -> tuple[Floats, list[Floats]]:
    """The (frames, 3, 3) axes as rows, and the blocks of inputs. The first three are the state, the last the start."""
    ahead = unit((rod[:, -1] - rod[:, 0]) * (1, 1, 0) * headed + (1e-6, 0, 0))
    axes = np.stack([ahead, np.cross((0, 0, 1), ahead), np.broadcast_to((0, 0, 1), ahead.shape)], 1)
    centre = rod[:, layout.held].mean(axis=1, keepdims=True)
    shape = (rod - centre)[:, np.unique(np.linspace(0, rod.shape[1] - 1, _MOST_MARKERS).round().astype(int))]
    frames, ends = np.arange(len(rod)), unit(np.diff(rod, axis=1)[:, np.r_[0, layout.grips[1:-1], -1]])

    def since(values: Floats, seconds: float) -> Floats:
        return values - values[(frames - max(round(seconds * layout.rate_hz), 1)).clip(0)]

    def local(vectors: Floats) -> Floats:
        return (vectors @ axes.mT).reshape(len(rod), -1)

    return axes, [
        local(shape),
        local(ends),
        *(local(since(shape, each)) for each in _SHAPE_LAGS_S),
        np.hstack([local(since(centre, each)) / each for each in _TRAVEL_LAGS_S]),
        np.hstack([local(since(ends, each)) for each in _SHAPE_LAGS_S]),
        np.c_[centre[:, 0] / layout.length, ahead],
        local(shape - shape[0]) * np.exp(-frames / layout.rate_hz / _START_S)[:, None],
    ]


def fit_residual(
    layout: Layout, train: Sequence[Pair], validation: Sequence[Pair], seed: int
) -> Residual | None:
    """None unless it helps on the validation sequences."""
    apart = np.concatenate([np.linalg.norm((rod[:, -1] - rod[:, 0])[:, :2], axis=1) for rod, _ in train])
    headed = bool(layout.held[0] and layout.held[-1] and np.quantile(apart, 0.01) > 0.1 * layout.length)
    axes, blocks = zip(*(_describe(layout, rod, headed) for rod, _ in train), strict=True)
    pooled, rng = [np.concatenate(own) for own in zip(*blocks, strict=True)], np.random.default_rng(seed)
    widths, raw = [each.shape[1] for each in pooled], np.hstack(pooled)
    scale = np.repeat([np.sqrt(each.var(axis=0).sum()) + 1e-3 for each in pooled], widths)
    reach = np.repeat([1.0, 0.8, 0.4] + [0.0] * (len(widths) - 3), widths)[:, None] * rng.choice(
        (0.7, 1.4), _WAVES
    )
    waves = np.r_[rng.uniform(0, 2 * np.pi, (1, _WAVES)), reach * rng.normal(size=reach.shape)]
    blank = Residual(
        np.array(headed), np.array([raw.min(0), raw.max(0)]), raw.mean(0), scale, waves, np.zeros(0)
    )
    misses = [
        np.nan_to_num(bridged((seen - rod)[:, ~layout.held])) @ own.mT
        for (rod, seen), own in zip(train, axes, strict=True)
    ]
    sizes = [np.linalg.norm(each, axis=2).mean(axis=1) for each in misses]
    usual = np.median(np.concatenate(sizes)) + 1e-6
    rows = [
        Rows(blank._inputs(layout, np.hstack(own)), miss.reshape(len(miss), -1), 1 / np.maximum(size, usual))
        for own, miss, size in zip(blocks, misses, sizes, strict=True)
    ]
    slopes = ridge(rows, (1 + sum(widths[:-1]), widths[-1], _WAVES), _PENALTIES)

    def error(share: float) -> float:
        own = blank._replace(slopes=share * slopes)
        return sum(np.nansum(np.abs(own.added_to(layout, rod) - seen)) for rod, seen in validation)

    share = min(_SHARES, key=error)
    return blank._replace(slopes=share * slopes) if share else None
