"""The choice of thresholds as a problem with three costs and a limit on each, over a lattice of settings."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.supervisor.limits.surprise import reachable, upper_quantile, window_ticks
from softgate.components.supervisor.search.settings import Choice
from softgate.components.supervisor.search.trade_off import Figures
from softgate.components.supervisor.traces import Traces
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.trust.weight import Easing, weights_under

Point = tuple[int, ...]
"""An index along each of `AXES`."""

AXES = {
    "hedge_share": np.array([float(f"{share:.2g}") for share in np.geomspace(0.25, 1e-4, 16)]),
    "band": np.geomspace(1.05, 4.0, 8).round(2),
    "release": np.array([0.5, 0.65, 0.8, 0.95]),
    "hold_s": np.array([0.05, 0.1, 0.2, 0.3, 0.5, 0.8, 1.2, 2.0]),
}
SHAPE = tuple(map(len, AXES.values()))
_LEAST_LEVEL, _NARROWEST_BAND = 0.01, 1.05
_NOTICED, _PENALTY = 0.5, 10.0
_WORST_FALLBACKS, _WORST_LOSS = 3600.0, 0.5

NO_LIMITS = Figures(math.inf, math.inf, 0.0)


class Setting(NamedTuple):
    hedge: float
    fallback: float
    easing: Easing


def choice_at(point: Point) -> Choice:
    return Choice(
        **{name: float(axis[index]) for (name, axis), index in zip(AXES.items(), point, strict=True)}
    )


@dataclass(frozen=True)
class Problem:
    """Scores settings of the thresholds on recorded traces, and caches each point's figures."""

    fitted: Bundle
    healthy: Traces
    worn: Traces
    limits: Figures = NO_LIMITS
    """The most false fallbacks, the longest delay and the least throughput."""
    _known: dict[Point, Figures] = field(default_factory=dict)
    _levels: dict[float, float] = field(default_factory=dict)

    def _level(self, share: float) -> float:
        """The surprise that `share` of healthy cycles exceeds."""
        if share not in self._levels:
            surprise, pace = self.healthy.surprise, self.fitted.thresholds.trust.pace
            windows = len(surprise) / window_ticks(pace, self.fitted.model.linear.interval)
            self._levels[share] = max(upper_quantile(surprise, share, windows), _LEAST_LEVEL)
        return self._levels[share]

    def setting(self, choice: Choice) -> Setting:
        hedge, thresholds = self._level(choice.hedge_share), self.fitted.thresholds
        levels = reachable(
            hedge, choice.band * hedge, thresholds.trust.pace, min(choice.band, _NARROWEST_BAND)
        )
        return Setting(*levels, Easing(choice.release, choice.hold_s, thresholds.easing.rise_s))

    def measure(self, setting: Setting) -> Figures:
        calm, worn = (
            weights_under(*setting, each.period_s, each.surprise, each.soundness)
            for each in (self.healthy, self.worn)
        )
        fallbacks = np.count_nonzero((calm[1:] == 0) & (calm[:-1] > 0))
        # Once a stretch has been noticed, its later ticks no longer count.
        noticed = np.cumsum((worn <= _NOTICED) & (self.worn.severity > 0))
        before = np.repeat(np.r_[0, noticed[self.worn.ends[:-1] - 1]], np.diff(self.worn.ends, prepend=0))
        waiting = np.count_nonzero((noticed == before) & (self.worn.severity > 0))
        period_s = self.healthy.period_s
        return Figures(
            3600 * fallbacks / (len(calm) * period_s),
            waiting * period_s / len(self.worn.ends),
            float(calm.mean()),
        )

    def figures(self, point: Point) -> Figures:
        if point not in self._known:
            self._known[point] = self.measure(self.setting(choice_at(point)))
        return self._known[point]

    def costs(self, figures: Figures) -> NDArray[np.float64]:
        """Each from 0 (ideal) to 1 (useless): one fallback a second, no wear noticed, or half the throughput lost."""
        never_s = np.count_nonzero(self.worn.severity) * self.worn.period_s / len(self.worn.ends)
        fallbacks = math.log1p(figures.false_fallbacks) / math.log1p(_WORST_FALLBACKS)
        return np.array([fallbacks, figures.delay_s / never_s, (1 - figures.throughput) / _WORST_LOSS])

    def excess(self, figures: Figures) -> float:
        """How far the costs are over their limits, in all."""
        return float(np.maximum(self.costs(figures) - self.costs(self.limits), 0).sum())

    def penalised(self, point: Point) -> NDArray[np.float64]:
        """The costs, to each of which going over a limit adds."""
        figures = self.figures(point)
        return self.costs(figures) + _PENALTY * self.excess(figures)

    def objective(self, point: Point) -> float:
        """The one number by which a single setting is picked."""
        return float(self.penalised(point).mean())


def undominated(costs: NDArray[np.float64]) -> list[int]:
    """The rows of (n, costs) that no other row matches or beats in every cost; of equal rows, the first."""
    kept: list[int] = []
    for index in np.lexsort(costs.T[::-1]).tolist():
        if not (costs[kept] <= costs[index]).all(axis=1).any():
            kept.append(index)
    return kept


def hypervolume(costs: NDArray[np.float64]) -> float:
    """The share of the unit cube that some row of (n, 3) beats in every cost."""
    rows = costs.clip(0, 1)[np.argsort(costs[:, 0])]
    levels, volume = np.unique(np.r_[rows[:, 2], 1.0]), 0.0
    for level, depth in zip(levels, np.diff(levels), strict=False):
        first, second, _ = rows[rows[:, 2] <= level].T
        volume += depth * float(np.diff(first, append=1.0) @ (1 - np.minimum.accumulate(second)))
    return float(volume)


def costs_of(problem: Problem, points: Iterable[Point]) -> NDArray[np.float64]:
    return np.reshape([problem.costs(problem.figures(point)) for point in points], (-1, 3))


def front(problem: Problem, points: Iterable[Point]) -> list[Point]:
    """The Pareto front of those `points` that are within the problem's limits."""
    within = [point for point in points if not problem.excess(problem.figures(point))]
    return [within[index] for index in undominated(costs_of(problem, within))]
