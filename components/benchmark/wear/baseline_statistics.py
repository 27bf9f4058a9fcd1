"""What each baseline watches. Every statistic turns an episode's rows into one row of figures for each block."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, ndimage

from softgate.components.dynamics.channels import WILD_SPREADS, Channels
from softgate.components.logs.episodes import Episode, held_values
from softgate.components.supervisor.charts.duty_cycle import places_in
from softgate.edge.jit import long_driver, plain
from softgate.edge.model.freshness import fresh_readings
from softgate.edge.monitor.duty_cycle import DutyCycle
from softgate.edge.runtime.gate import Gate

Rows = NDArray[np.float32]
"""(ticks, S + C) in standard deviations from the mean: the sensors, then the commands."""

Table = NDArray[np.float32]
"""(blocks, K): a figure that is higher than on the healthy robot is a sign of wear."""
_MOST_SAMPLES = 30_000
_RIDGE = 1e-7
_STEADY_SPREADS = 0.02
_FEWEST_SETTLED = 50
_TINY = 1e-6


@long_driver
def _fill(values: NDArray[np.float64], hold: NDArray[np.int64], rows: Rows) -> None:
    last = np.full(values.shape[1], -1)
    for t in range(len(values)):
        for c in range(values.shape[1]):
            before, value = last[c], values[t, c]
            if not abs(value) < WILD_SPREADS:
                rows[t, c] = rows[t - 1, c] if t else 0.0
                continue
            if before < 0:
                rows[:t, c] = value
            elif t - before <= hold[c]:
                slope = (value - values[before, c]) / (t - before)
                for k in range(before + 1, t):
                    rows[k, c] = value - slope * (t - k)
            rows[t, c], last[c] = value, t


@dataclass(frozen=True)
class Signals:
    """The logs as the baselines see them: standardised, with slow sensors interpolated between readings.

    A held value's steps would be most of a linear model's error. Interpolating looks one reading ahead, which is not
    added to the baselines' delay.
    """

    channels: Channels
    sentinels: tuple[tuple[float, ...], ...]

    def rows(self, episode: Episode) -> Rows:
        fresh = fresh_readings(episode.sensors, self.sentinels)
        values = np.c_[np.where(fresh, episode.sensors, np.nan), held_values(episode.commands)]
        values -= self.channels.centre
        values /= self.channels.spread
        hold = np.r_[self.channels.hold, np.zeros(episode.commands.shape[1])]
        rows = np.empty(values.shape, np.float32)
        _fill(plain(values), plain(hold, np.int64), rows)
        return rows


def pooled(table: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    """The means of (rows, K) in groups of `size` rows. A last group that is not full is dropped."""
    groups = table[: len(table) // size * size].reshape(len(table) // size, size, table.shape[1])
    return np.full(size, 1 / size, np.float32) @ groups


class Statistic(Protocol):
    @property
    def setting(self) -> str: ...

    def table(self, rows: Rows, block: int) -> Table: ...


def _by_block(samples: NDArray[np.float32], step: int, ticks: int, block: int) -> Table:
    """`samples` are `step` ticks apart, and `step` divides `block`."""
    return pooled(samples, block // step)[: ticks // block]


@dataclass(frozen=True)
class SensorRange:
    """Each sensor's level, and its negative."""

    sensors: int
    setting: str = "sensor ranges"

    def table(self, rows: Rows, block: int) -> Table:
        level = pooled(rows, block)[:, : self.sensors]
        return np.c_[level, -level]


@dataclass(frozen=True)
class PlaceChart:
    """How far each sensor gets, in a block, above and below its healthy mean at that place in the duty cycle."""

    cycle: DutyCycle
    frame: int
    mean: NDArray[np.float64]
    std: NDArray[np.float64]
    """(places + 1, S) each; the last row is for a frame with no place."""
    setting: str = "each sensor by place in the cycle"

    @classmethod
    def fit(cls, healthy: Sequence[Rows], gate: Gate) -> "PlaceChart | None":
        monitor, sensors = gate.engine.machine.monitor, len(gate.sensors)
        if not (count := len(monitor.limits.cycle.usual)):
            return None
        mean, std = np.zeros((count + 1, sensors)), np.full((count + 1, sensors), np.inf)
        chart = cls(monitor.limits.cycle, monitor.frame, mean, std)
        values, places = map(np.concatenate, zip(*map(chart._placed, healthy), strict=True))
        for place in np.flatnonzero(np.bincount(places[places >= 0]) > 2):
            mean[place] = values[places == place].mean(axis=0)
            std[place] = values[places == place].std(axis=0) + 1e-3
        return chart

    def _placed(self, rows: Rows) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        frames, sensors = pooled(rows, self.frame), self.mean.shape[1]
        return frames[:, :sensors], places_in(self.cycle, frames, sensors)

    def table(self, rows: Rows, block: int) -> Table:
        values, places = self._placed(rows)
        z = (values - self.mean[places]) / self.std[places]
        starts = np.arange(len(rows) // block) * block // self.frame
        both = np.c_[z, -z][: len(starts) * block // self.frame].astype(np.float32)
        return (
            np.maximum.reduceat(both, starts.clip(max=len(both) - 1))
            if len(both)
            else np.zeros((len(starts), both.shape[1]), np.float32)
        )


def _settled(command: NDArray[np.float32], settle: int) -> NDArray[np.bool_]:
    origin = (settle - 1) // 2  # the window ends at the present tick
    highest = ndimage.maximum_filter1d(command, settle, origin=origin)
    steady = highest - ndimage.minimum_filter1d(command, settle, origin=origin) <= _STEADY_SPREADS
    steady[:settle] = False
    return steady


@dataclass(frozen=True)
class PressureGap:
    """How far each pressure is below its command, and above it, once the command has stood for `settle` ticks."""

    columns: tuple[tuple[int, int], ...]
    """Of each part's command and pressure."""
    lines: tuple[NDArray[np.float64], ...]
    """The healthy pressure's slope and offset against the command, whose units may differ."""
    settle: int
    setting: str

    @classmethod
    def fit(
        cls, healthy: Sequence[Rows], columns: Sequence[tuple[int, int]], settle: int, rate_hz: float
    ) -> "PressureGap | None":
        """None if a command hardly ever stands for that long."""
        lines = []
        for command, pressure in columns:
            points = np.concatenate(
                [x[_settled(x[:, command], settle)][:, [command, pressure]] for x in healthy]
            )
            if len(points) < _FEWEST_SETTLED:
                return None
            lines.append(linalg.lstsq(np.c_[points[:, 0], np.ones(len(points))], points[:, 1])[0])
        return cls(tuple(columns), tuple(lines), settle, f"gap to the command after {settle / rate_hz:.2g} s")

    def table(self, rows: Rows, block: int) -> Table:
        sums = np.empty((len(rows), 2, len(self.columns)), np.float32)
        for part, ((command, pressure), line) in enumerate(zip(self.columns, self.lines, strict=True)):
            settled = _settled(rows[:, command], self.settle)
            sums[:, 0, part] = settled * (line[0] * rows[:, command] + line[1] - rows[:, pressure])
            sums[:, 1, part] = settled
        gap, share = np.split(pooled(sums.reshape(len(rows), 2 * len(self.columns)), block), 2, axis=1)
        gap /= np.maximum(share, 0.2)  # a few settled ticks alone are mostly noise
        return np.c_[gap, -gap]


@dataclass(frozen=True)
class Pca:
    """Hotelling's T² within the leading components of sensors and commands, and the squared error Q outside them."""

    mean: NDArray[np.float32]
    axes: NDArray[np.float32]
    """(S + C, S + C), the leading ones first"""
    weights: NDArray[np.float32]
    """(S + C, 2): from squared scores to T² and Q"""
    step: int
    setting: str

    @classmethod
    def fit(cls, healthy: Sequence[Rows], explained: float, step: int) -> "Pca":
        samples = np.concatenate([pooled(rows, step) for rows in healthy])
        values, axes = linalg.eigh(np.atleast_2d(np.cov(samples.T)))
        values, axes = np.maximum(values[::-1], _TINY), axes[:, ::-1]
        kept = int(np.searchsorted(np.cumsum(values), explained * values.sum())) + 1
        leading = np.arange(len(values)) < min(kept, max(len(values) - 1, 1))
        weights = np.c_[leading / values, ~leading].astype(np.float32)
        return cls(
            samples.mean(axis=0), axes.astype(np.float32), weights, step, f"{leading.sum()} components"
        )

    def table(self, rows: Rows, block: int) -> Table:
        scores = (pooled(rows, self.step) - self.mean) @ self.axes
        return _by_block(np.square(scores) @ self.weights, self.step, len(rows), block)


@dataclass(frozen=True)
class ArxResiduals:
    """The residuals z of an ARX model of means over `step` ticks. It watches z, -z and |z| for each sensor.

    A sample is predicted from the commands of its own step, and from all channels in the steps before it.
    """

    weights: NDArray[np.float32]
    """(lags + 1, S + C, S): the residual is the sum over lags, less `offset`, in standard deviations"""
    offset: NDArray[np.float32]
    step: int
    setting: str

    @classmethod
    def fit(
        cls, healthy: Sequence[Rows], sensors: int, step: int, lags: int, decorrelate: bool, rate_hz: float
    ) -> "ArxResiduals | None":
        """With `decorrelate`, each residual is what the other sensors' residuals leave unexplained.

        None if there are too few samples for so many lags.
        """
        series = [pooled(rows, step) for rows in healthy]
        stride, width = max(sum(map(len, series)) // _MOST_SAMPLES, 1), healthy[0].shape[1]
        windows = np.concatenate(
            [x[np.arange(lags, len(x), stride)[:, None] - np.arange(lags + 1)] for x in series], dtype=float
        ).reshape(-1, (lags + 1) * width)
        if len(windows) < 3 * windows.shape[1]:
            return None
        mean = windows.mean(axis=0)
        windows -= mean
        gram = windows.T @ windows / len(windows)
        ridge = gram[sensors:, sensors:] + _RIDGE * np.eye(len(gram) - sensors)
        weights = np.r_[np.eye(sensors), -np.linalg.solve(ridge, gram[sensors:, :sensors])]
        if decorrelate:
            weights = weights @ np.linalg.inv(weights.T @ gram @ weights + _TINY**2 * np.eye(sensors))
        weights /= np.maximum((windows @ weights).std(axis=0), _TINY)
        setting = f"{lags} lags of {1000 * step / rate_hz:.3g} ms{', decorrelated' if decorrelate else ''}"
        stacked = weights.reshape(lags + 1, width, sensors).astype(np.float32)
        return cls(stacked, (mean @ weights).astype(np.float32), step, setting)

    def table(self, rows: Rows, block: int) -> Table:
        samples, lags = pooled(rows, self.step), len(self.weights) - 1
        z = np.zeros((len(samples), len(self.offset)), np.float32)
        if len(samples) > lags:
            z[lags:] -= self.offset
            for lag, weights in enumerate(self.weights):
                z[lags:] += samples[lags - lag : len(samples) - lag] @ weights
        mean = _by_block(z, self.step, len(rows), block)
        return np.c_[mean, -mean, _by_block(np.abs(z), self.step, len(rows), block)]
