"""The four detectors that the gate is compared with, each tuned on worn runs at a given rate of false alarms."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.benchmark.cases import excerpts
from softgate.components.benchmark.wear.baseline_statistics import (
    ArxResiduals,
    Pca,
    PlaceChart,
    PressureGap,
    SensorRange,
    Signals,
    Statistic,
    Table,
    pooled,
)
from softgate.components.dynamics.channels import measure_channels
from softgate.components.logs.episodes import Corpus, Episode
from softgate.edge.faults import LEAK
from softgate.edge.jit import long_driver, plain
from softgate.edge.runtime.gate import Gate

FEWEST_ALARMS = 3
"""A threshold is extrapolated when the healthy logs are too short to hold this many alarms at the rate wanted."""
_CLIP = 4.0
_QUIET_BLOCKS = 20  # alarms that follow this closely count as one
_TAIL_ALARMS = (2, 10)
_FOLDS = 3
_HALVINGS = 12

PLAIN, CHART, PCA, ARX = "plain threshold", "plain chart", "PCA T²/Q", "ARX CUSUM"
_FITTING_TICKS = 1_000_000
_UNIT_S, _BLOCK_UNITS = 0.02, 24
_SETTLE_UNITS = (12, 25, 50, 75, 100)
_EXPLAINED = (0.9, 0.99, 0.999, 0.9999)
# A step in units, the lags, and whether the residuals are decorrelated.
_ARX_SHAPES = ((1, 16, False), (2, 4, False), *product((2, 4, 8), (2, 8), (True,)), (24, 4, True))
# The blocks that are pooled, and the allowance.
_CHARTS: dict[str, Sequence[tuple[int, float | None]]] = {
    PLAIN: ((1, None), (4, None)),
    CHART: ((1, None), (4, None), (16, None), (40, None)),
    PCA: ((1, None), (4, None), (16, None), (64, None)),
    ARX: ((1, 0.125), (1, 0.25), (1, 0.5), (1, 1.0), *product((4, 16), (0.25, 0.5, 1.0, 2.0))),
}
_FEWEST_SAMPLES = 20
_MISS_SPANS = 2  # while tuning, a miss costs as much as an alarm after twice the time to the limit


@long_driver
def _excursions(steps: Table, memory: float) -> NDArray[np.float64]:
    """(3, K): the sum of each g, the sum of its squares, and its highest value."""
    g, out = np.zeros(steps.shape[1]), np.zeros((3, steps.shape[1]))
    for t in range(len(steps)):
        for k in range(len(g)):
            g[k] = max(memory * g[k] + steps[t, k], 0.0)
            out[0, k] += g[k]
            out[1, k] += g[k] * g[k]
            out[2, k] = max(out[2, k], g[k])
    return out


@long_driver
def _alarms(steps: Table, memory: float, threshold: float, quiet: int, most: int) -> NDArray[np.int64]:
    """The first `most` rows that raise an alarm. Each alarm clears the evidence."""
    g, found, count, t = np.zeros(steps.shape[1]), np.empty(most, np.int64), 0, 0
    while t < len(steps) and count < most:
        over = False
        for k in range(len(g)):
            g[k] = max(memory * g[k] + steps[t, k], 0.0)
            over |= g[k] > threshold
        if over:
            found[count], g[:] = t, 0.0
            count, t = count + 1, t + quiet
        t += 1
    return found[:count]


@dataclass(frozen=True)
class Chart:
    """A control chart: a plain limit or a CUSUM, with its threshold set by the rate of false alarms.

    Each column x of a table is averaged over `pool` blocks, and standardised as on the healthy robot. A CUSUM keeps g
    = max(0, g + min(x, 4) - allowance), and a plain limit g = max(0, x). The alarm sounds when any g passes the
    threshold, in units of that column's usual healthy excursion, so that no erratic column sets it for the rest.
    """

    pool: int
    allowance: float | None
    """In standard deviations; None for a plain limit."""
    centre: NDArray[np.float32]
    scale: NDArray[np.float32]
    reach: NDArray[np.float32]
    """(K,) the usual size of a healthy excursion of g"""
    threshold: float = math.inf

    @classmethod
    def fit(cls, healthy: Table, pool: int, allowance: float | None, alarms: float) -> "Chart":
        """The chart that is expected to raise `alarms` false alarms in as many blocks as `healthy` has."""
        means = pooled(healthy, pool)
        chart = cls._standardised(means, pool, allowance)
        steps = chart._steps(means)
        if alarms >= FEWEST_ALARMS:
            return replace(chart, threshold=chart._lowest(steps, round(alarms)))
        if allowance is not None:
            # A CUSUM adds up the error in a mean that short logs gave it, so each fold is given the others' mean.
            for fold in np.array_split(np.arange(len(means)), _FOLDS):
                others = cls._standardised(np.delete(means, fold, axis=0), pool, allowance)
                steps[fold] = others._steps(means[fold])
        # Alarms thin out exponentially as the threshold rises, at the pace that lower thresholds show.
        few, many = _TAIL_ALARMS
        high, low = chart._lowest(steps, few), chart._lowest(steps, many)
        rise = (high - low) * math.log((few + 0.5) / alarms) / math.log((many + 0.5) / (few + 0.5))
        return replace(chart, threshold=max(high + rise, chart._lowest(steps, round(alarms))))

    @classmethod
    def _standardised(cls, means: Table, pool: int, allowance: float | None) -> "Chart":
        centre, scale = means.mean(axis=0, dtype=float), np.maximum(means.std(axis=0, dtype=float), 1e-6)
        chart = cls(pool, allowance, *np.array([centre, scale, np.ones(len(scale))], np.float32))
        total, squares, _ = _excursions(chart._steps(means), chart._memory)
        return replace(chart, reach=np.maximum(squares / np.maximum(total, 1e-9), 1.0).astype(np.float32))

    def alarms(self, table: Table) -> NDArray[np.int64]:
        """How many blocks had passed at each alarm."""
        steps = self._steps(pooled(table, self.pool))
        return (self._run(steps, self.threshold, len(steps)) + 1) * self.pool

    @property
    def _memory(self) -> float:
        return float(self.allowance is not None)

    def _steps(self, means: Table) -> Table:
        x = (means - self.centre) / self.scale
        steps = x if self.allowance is None else np.minimum(x, _CLIP) - self.allowance
        return plain(steps / self.reach, np.float32)

    def _run(self, steps: Table, threshold: float, most: int) -> NDArray[np.int64]:
        return _alarms(steps, self._memory, threshold, _QUIET_BLOCKS // self.pool, most)

    def _lowest(self, steps: Table, alarms: int) -> float:
        """The lowest threshold with no more than so many alarms."""
        low, high = 0.0, float(_excursions(steps, self._memory)[2].max()) * (1 + 1e-6)
        for _ in range(_HALVINGS if alarms else 0):
            middle = (low + high) / 2
            low, high = (
                (middle, high) if len(self._run(steps, middle, alarms + 1)) > alarms else (low, middle)
            )
        return high


@dataclass(frozen=True)
class Seen:
    """Episodes end to end, as each statistic shows them."""

    tables: tuple[Table, ...]
    ends: NDArray[np.int64]
    """(blocks,) the last tick of each block"""

    def alarms(self, index: int, chart: Chart) -> NDArray[np.int64]:
        return self.ends[chart.alarms(self.tables[index]) - 1]


@dataclass(frozen=True)
class Trial:
    """A worn run to tune on."""

    seen: Seen
    kind: str
    onset: int
    deadline: int

    def cost(self, index: int, chart: Chart) -> float:
        delays = self.seen.alarms(index, chart) + 1 - self.onset
        span = self.deadline + 1 - self.onset
        return float(np.log(delays[(delays > 0) & (delays <= span)].min(initial=_MISS_SPANS * span)))


@dataclass(frozen=True)
class Candidates:
    """Fitted statistics, each under the name of the baseline that may use it."""

    signals: Signals
    rate_hz: float
    block: int
    statistics: tuple[tuple[str, Statistic], ...]

    def see(self, episodes: Iterable[Episode]) -> Seen:
        tables, ends, start = [], [], 0
        for episode in episodes:
            rows = self.signals.rows(episode)
            tables.append([statistic.table(rows, self.block) for _, statistic in self.statistics])
            ends.append(start + np.arange(self.block - 1, len(rows), self.block))
            start += len(rows)
        return Seen(tuple(map(np.concatenate, zip(*tables, strict=True))), np.concatenate(ends))

    def trial(self, run: WornRun) -> Trial:
        return Trial(self.see(run.episodes), run.fault.kind, run.onset, deadline(run))


def deadline(run: WornRun) -> int:
    """The last tick at which an alarm is in time."""
    return run.ticks - 1 if run.limit is None else min(run.limit, run.ticks - 1)


def fit_candidates(
    training: Corpus, pressures: Sequence[tuple[int, int]], gate: Gate | None = None
) -> Candidates:
    """`pressures` has the index of the command and of the sensor, for each part whose pressure is measured.

    If the `gate` has found a duty cycle, the plain chart may be kept by place in it.
    """
    sample, sensors, rate_hz = excerpts(training, _FITTING_TICKS, 1), len(training.sensors), training.rate_hz
    signals = Signals(measure_channels(sample), training.sentinels)
    rows = [signals.rows(episode) for episode in sample.episodes]
    unit = max(round(_UNIT_S * rate_hz), int(np.median(signals.channels.interval)) // 4, 1)
    block, columns = _BLOCK_UNITS * unit, [(sensors + command, sensor) for command, sensor in pressures]
    statistics: list[tuple[str, Statistic | None]] = []
    if sum(len(each) // block for each in rows) >= _FEWEST_SAMPLES:
        gaps = [PressureGap.fit(rows, columns, n * unit, rate_hz) for n in _SETTLE_UNITS] if columns else []
        statistics += [(PLAIN, each) for each in gaps] if any(gaps) else [(PLAIN, SensorRange(sensors))]
        statistics += [(CHART, SensorRange(sensors, "moving means against their range"))]
        statistics += [(CHART, PlaceChart.fit(rows, gate))] if gate else []
        statistics += [(PCA, Pca.fit(rows, explained, 2 * unit)) for explained in _EXPLAINED]
        statistics += [
            (ARX, ArxResiduals.fit(rows, sensors, step * unit, lags, decorrelate, rate_hz))
            for step, lags, decorrelate in _ARX_SHAPES
        ]
    return Candidates(signals, rate_hz, block, tuple((name, each) for name, each in statistics if each))


@dataclass(frozen=True)
class Baselines:
    """A baseline is left out if the healthy logs are too short to fit it."""

    chosen: Candidates
    charts: tuple[Chart, ...]
    alarms_per_hour: float
    healthy_s: float
    """The length of the logs that set the thresholds."""

    @property
    def shortfall_s(self) -> float:
        """How much longer those logs must be for thresholds that are not extrapolated."""
        return max(3600 * FEWEST_ALARMS / self.alarms_per_hour - self.healthy_s, 0.0)

    @property
    def settings(self) -> dict[str, str]:
        block_s, settings = self.chosen.block / self.chosen.rate_hz, {}
        for (name, statistic), chart in zip(self.chosen.statistics, self.charts, strict=True):
            allowance = "" if chart.allowance is None else f", allowance {chart.allowance:g}"
            settings[name] = f"{statistic.setting}, blocks of {chart.pool * block_s:.2g} s{allowance}"
        return settings

    def alarms(self, episodes: Iterable[Episode]) -> Mapping[str, NDArray[np.int64]]:
        """The ticks of each baseline's alarms, with the episodes end to end."""
        seen = self.chosen.see(episodes)
        return {name: seen.alarms(i, self.charts[i]) for i, (name, _) in enumerate(self.chosen.statistics)}


def tune(
    candidates: Candidates, healthy: Sequence[Seen], trials: Sequence[Trial], alarms_per_hour: float
) -> Baselines:
    """For each baseline, the statistic and chart with the lowest geometric mean of delay over the trials.

    A threshold on pressure is there to find leaks, and is tuned on them alone.
    """
    blocks = sum(len(each.ends) for each in healthy)
    healthy_s = blocks * candidates.block / candidates.rate_hz
    leaks = [each for each in trials if each.kind == LEAK]
    best: dict[str, tuple[float, Statistic, Chart]] = {}
    for index, (name, statistic) in enumerate(candidates.statistics):
        table = np.concatenate([each.tables[index] for each in healthy])
        relevant = leaks if leaks and isinstance(statistic, PressureGap) else trials
        for pool, allowance in _CHARTS[name]:
            if blocks // pool >= _FEWEST_SAMPLES:
                chart = Chart.fit(table, pool, allowance, alarms_per_hour * healthy_s / 3600)
                cost = sum(each.cost(index, chart) for each in relevant)
                if name not in best or cost < best[name][0]:
                    best[name] = (cost, statistic, chart)
    chosen = tuple((name, statistic) for name, (_, statistic, _) in best.items())
    return Baselines(
        Candidates(candidates.signals, candidates.rate_hz, candidates.block, chosen),
        tuple(chart for _, _, chart in best.values()),
        alarms_per_hour,
        healthy_s,
    )
