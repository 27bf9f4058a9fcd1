"""Estimates with confidence bounds, and tests of them against limits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from scipy.spatial.distance import cdist

from softgate.components.benchmark.certificate import Check

_MOST_BATCHES = 20
_CONFIDENCE = 0.95

_MOST_GROWTH = 100.0

Item = TypeVar("Item")
_DOUBT = 0.05  # the chance outside a one-sided bound
_RESAMPLES = 200
_FEWEST = 3  # items for a bootstrap

_SHUFFLES = 2000
_FEWEST_BLOCKS = 3
_SMALLEST_SCALE = 0.1  # of the median: a feature that hardly varies would otherwise decide everything


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` are each one-sided 95% bounds, or None where the data cannot give one."""

    value: float
    low: float | None
    high: float | None

    def root(self) -> "Estimate":
        low, high = (None if each is None else math.sqrt(max(each, 0.0)) for each in (self.low, self.high))
        return Estimate(math.sqrt(self.value), low, high)


def batch_count(independent: float, length: int) -> int:
    """How many batches a series is cut into, so that they are as good as independent."""
    return int(min(independent, _MOST_BATCHES, length))


def t_margin(standard_error: float, batches: int, figures: int = 1) -> float:
    """From a figure to its one-sided 95% bound, which holds for so many `figures` at once."""
    return float(special.stdtrit(batches - 1, 1 - (1 - _CONFIDENCE) / figures) * standard_error)


class Sampling(NamedTuple):
    """Where a series in time order came from."""

    independent: float
    """How many independent stretches it holds, if its runs are all alike."""
    units: NDArray[np.int64] | None = None
    """The independent sample that each entry belongs to: its day, or its run."""
    figures: int = 1
    """How many figures the worst will be picked from."""


def _jackknifed(
    above: NDArray[np.float64], below: NDArray[np.float64], units: NDArray[np.int64], figures: int
) -> float:
    """The margin from leaving out each unit in turn; 0 for one unit."""
    top, bottom = (np.bincount(units, each) for each in (above, below))
    top, bottom = top[bottom > 0], bottom[bottom > 0]
    if len(bottom) < 2:
        return 0.0
    without = (top.sum() - top) / np.maximum(bottom.sum() - bottom, np.finfo(float).tiny)
    return t_margin(math.sqrt((len(bottom) - 1) * without.var()), len(bottom), figures)


def ratio_of_sums(above: ArrayLike, below: ArrayLike, sampling: Sampling | float) -> Estimate:
    """Σ above / Σ below over a series in time order.

    Real runs differ more than the stretches of one run do, so the bounds come from resampling whole runs or days. Batch
    means over time give their least width, and all of it for a single run.
    """
    above, below = np.asarray(above, np.float64), np.asarray(below, np.float64)
    independent, units, figures = sampling if isinstance(sampling, Sampling) else Sampling(sampling)
    total = max(float(below.sum()), np.finfo(float).tiny)
    value = float(above.sum()) / total
    batches = batch_count(independent, len(above))
    if batches < 2:
        return Estimate(value, None, None)
    deviations = [each.sum() for each in np.array_split(above - value * below, batches)]
    margin = t_margin(float(np.std(deviations, ddof=1)) * math.sqrt(batches) / total, batches, figures)
    margin = max(margin, 0.0 if units is None else _jackknifed(above, below, units, figures))
    return Estimate(value, value - margin, value + margin)


def poisson_rate(count: int, exposure: float) -> Estimate:
    """Events for each unit of exposure, with exact bounds."""
    low = special.gammaincinv(count, 1 - _CONFIDENCE) if count else 0.0
    return Estimate(
        count / exposure, float(low) / exposure, float(special.gammaincinv(count + 1, _CONFIDENCE)) / exposure
    )


class Scored(Protocol):
    """The logs on which a figure was measured."""

    @property
    def scored_on(self) -> str: ...

    @property
    def scored_s(self) -> float: ...


def spoken(seconds: float) -> str:
    """A duration as text, in s, min or h."""
    if math.isinf(seconds):
        return "never"
    if seconds < 300:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def within(name: str, figure: Estimate, least: float, most: float, detail: str, card: Scored) -> Check:
    """Check a figure against its limits. It fails only when it is outside them at 95% confidence."""
    if figure.low is None or figure.high is None:
        growth = 4.0
    elif least <= figure.value <= most:
        return Check(name, "passed", detail)
    elif figure.low > most or figure.high < least:
        return Check(name, "failed", detail)
    else:
        # The margin shrinks with the root of the data.
        beyond = max(figure.value - most, least - figure.value)
        growth = min(max(((figure.high - figure.low) / 2 / beyond) ** 2, 1.5), _MOST_GROWTH)
    more = f"About {spoken((growth - 1) * card.scored_s)} more of {card.scored_on} logs would settle it."
    return Check(name, "not_enough_data", f"{detail} {more}")


def share(hits: Sequence[bool], independent: float = math.inf) -> Estimate:
    """Exact binomial bounds, for a sample that is worth at most so many `independent` runs."""
    if not len(hits):
        return Estimate(math.nan, None, None)
    value, count = float(np.mean(hits)), min(len(hits), independent)
    yes, no = value * count, (1 - value) * count
    low = special.betaincinv(yes, no + 1, _DOUBT) if yes else 0.0
    return Estimate(value, float(low), float(special.betaincinv(yes + 1, no, 1 - _DOUBT) if no else 1.0))


def resampled(
    figure: Callable[[Sequence[Item]], float], items: Sequence[Item], independent: float = math.inf
) -> Estimate:
    """Bootstrap bounds. Each resample has only as many items as the sample is worth."""
    value, size = figure(items), int(min(len(items), independent))
    if size < _FEWEST:
        return Estimate(value, None, None)
    picks = np.random.default_rng(0).integers(len(items), size=(_RESAMPLES, size))
    figures = [figure([items[i] for i in each]) for each in picks]
    low, high = np.quantile(figures, (_DOUBT, 1 - _DOUBT), method="nearest").tolist()
    return Estimate(value, min(low, value), max(high, value))


@dataclass(frozen=True)
class Distance:
    """The energy distance between the model's points X and the robot's Y, as a share of its largest possible value.

        (2 E|X - Y| - E|X - X'| - E|Y - Y'|) / (2 E|X - Y|)

    It is 0 for equal distributions, and nears 1 as they separate. The points come in pairs, and neighbouring pairs
    are correlated. To avoid that bias, only points in different blocks and half a block or more apart are compared.
    """

    estimate: Estimate
    floor: float
    """Real against real: the mean distance between two halves of the robot's own points, split by blocks."""
    p_value: float
    """Of the test that the distributions are the same, by swapping model and robot in whole blocks."""
    blocks: int


def _standardised(points: NDArray[np.float64], real: NDArray[np.float64]) -> NDArray[np.float64]:
    scale = real.std(axis=0)
    least = _SMALLEST_SCALE * np.median(scale[scale > 0]) if scale.any() else 1.0
    return points / np.maximum(scale, least)


def _share(cross: NDArray[np.float64], within: NDArray[np.float64]) -> NDArray[np.float64]:
    return (cross - within) / np.maximum(cross, np.finfo(float).tiny)


def paired_distance(
    model: NDArray[np.float64], real: NDArray[np.float64], independent: float, rng: np.random.Generator
) -> Distance:
    """Both are (pairs, features) in time order, and hold about so many `independent` stretches."""
    model, real = _standardised(model, real), _standardised(real, real)
    measurable = batch_count(independent, len(real))
    blocks = max(measurable, 2)
    starts = np.arange(blocks) * len(real) // blocks

    def by_block(distances: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.add.reduceat(np.add.reduceat(distances, starts, axis=0), starts, axis=1)

    order = np.arange(len(real))
    far, other_block = np.abs(order[:, None] - order) > len(real) / blocks / 2, 1 - np.eye(blocks)
    one_way, among_real = cdist(model, real), cdist(real, real)
    cross = by_block(far * (one_way + one_way.T)) * other_block
    within = by_block(far * (cdist(model, model) + among_real)) * other_block
    value = float(_share(cross.sum(), within.sum()))
    estimate = Estimate(max(value, 0.0), None, None)
    if measurable >= _FEWEST_BLOCKS:
        jackknife = _share(cross.sum() - 2 * cross.sum(axis=0), within.sum() - 2 * within.sum(axis=0))
        margin = t_margin(math.sqrt((blocks - 1) * jackknife.var()), blocks)
        estimate = Estimate(estimate.value, max(value - margin, 0.0), max(value + margin, 0.0))

    # Swapping a block flips the sign of all its terms.
    signs, terms = rng.choice([-1.0, 1.0], (_SHUFFLES, blocks)), cross - within
    as_large = ((signs @ terms) * signs).sum(axis=1) >= terms.sum() - 1e-9 * cross.sum()
    floor = _floor(by_block(among_real), np.diff(starts, append=len(real)), rng)
    return Distance(estimate, floor, float((1 + as_large.sum()) / (1 + _SHUFFLES)), blocks)


def _floor(sums: NDArray[np.float64], sizes: NDArray[np.intp], rng: np.random.Generator) -> float:
    """`sums` (blocks, blocks) adds up the distances between the points of each two blocks."""
    first = rng.permuted(np.tile(np.arange(len(sizes)) % 2, (_SHUFFLES, 1)), axis=1)
    a, b = (half / (half @ sizes)[:, None] for half in (first, 1 - first))
    return float(
        _share(2 * ((a @ sums) * b).sum(axis=1), ((a @ sums) * a + (b @ sums) * b).sum(axis=1)).mean()
    )


def pooled_distance(parts: Sequence[Distance]) -> Distance:
    """The mean over folds. Its bounds are as wide as the folds differ, and no narrower than their own allow."""
    if len(parts) == 1:
        return parts[0]
    values = np.array([each.estimate.value for each in parts])
    own = [each.estimate.high - each.estimate.value for each in parts if each.estimate.high is not None]
    margin = t_margin(values.std(ddof=1) / math.sqrt(len(parts)), len(parts))
    margin, value = max(margin, float(np.linalg.norm(own)) / len(parts)), float(values.mean())
    return Distance(
        Estimate(value, max(value - margin, 0.0), value + margin),
        float(np.mean([each.floor for each in parts])),
        # Fisher's method
        float(special.chdtrc(2 * len(parts), -2 * np.log([each.p_value for each in parts]).sum())),
        sum(each.blocks for each in parts),
    )
