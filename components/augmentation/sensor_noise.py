"""Making a simulator's exact values look as the real sensors log them: white noise, a grid, and slow updates."""

from dataclasses import dataclass

import numpy as np

from softgate.components.augmentation.parts import sample_of
from softgate.components.augmentation.sensor_response import SensorResponse
from softgate.components.logs.episodes import Corpus, Episode, filled
from softgate.components.twin.interface import Floats, Robots, Twin
from softgate.edge.model.freshness import fresh_readings

_ORDER, _GAIN = 4, 70.0  # differences of this order remove smooth motion, and multiply white variance by 70
_BLOCK, _QUIET = 64, 0.3  # the variance is that of the quieter blocks
_QUIET_SHARE = 0.83  # of white noise's true variance, at that quantile
_TWIN_TICKS, _CLEARLY_LESS = 1000, 0.6


def _white_variance(readings: list[Floats]) -> float:
    """Of one sensor, from runs of its successive readings."""
    squares = np.concatenate([np.square(np.diff(each, _ORDER)) for each in readings]) / _GAIN
    if len(squares) < 2 * _BLOCK:
        return float(np.mean(squares)) if len(squares) else 0.0
    blocks = squares[: len(squares) // _BLOCK * _BLOCK].reshape(-1, _BLOCK).mean(axis=1)
    return float(np.quantile(blocks, _QUIET)) / _QUIET_SHARE


def _beside(twin: Twin, theta: Floats, stretch: Episode, read: np.ndarray) -> tuple[Floats, Floats]:
    """For each sensor, the variance of the twin's own noise, and that of the log's once the twin's motion is gone."""
    wear = np.zeros((len(stretch), len(twin.faults)))
    one, other = twin.rollout(
        np.tile(theta, (2, 1)), filled(stretch.commands), wear, np.random.default_rng(0)
    )
    read = read & np.isfinite(one - other)
    apart, missed = (
        np.array([_white_variance([each[at]]) for each, at in zip(gap.T, read.T, strict=True)])
        for gap in (one - other, stretch.sensors - one)
    )
    return apart / 2, np.where(read.sum(axis=0) > _BLOCK, missed - apart / 2, np.inf)


@dataclass(frozen=True, eq=False)
class SensorNoise:
    """Each field is (sensors,)."""

    std: Floats
    step: Floats
    """The quantum, or 0."""
    interval: Floats
    """The ticks from one reading to the next."""

    @classmethod
    def of(cls, corpus: Corpus, twin: Twin | None = None, theta: Floats | None = None) -> "SensorNoise":
        """What the logs have, less what `twin` adds by itself with the parameters `theta`."""
        sample, columns = sample_of(corpus), range(len(corpus.sensors))
        sensing, logs = SensorResponse.of(sample), [each.sensors for each in sample.episodes]
        read = [
            fresh_readings(each, sample.sentinels) | (_known(each, sample) & sensing.every_tick)
            for each in logs
        ]
        runs = [[each[at[:, c], c] for each, at in zip(logs, read, strict=True)] for c in columns]
        gaps = [np.concatenate([np.diff(np.flatnonzero(at[:, c])) for at in read]) for c in columns]
        step = np.array(sensing.steps)
        variance = np.array([_white_variance(each) for each in runs])
        if twin is not None and theta is not None:
            longest = max(range(len(logs)), key=lambda index: len(logs[index]))
            stretch, at = sample.episodes[longest].cut(0, _TWIN_TICKS), read[longest][:_TWIN_TICKS]
            own, unexplained = _beside(twin, theta, stretch, at)
            # Abrupt commands leave kinks in the logs that look like noise, and that the twin has too.
            variance = np.where(unexplained < _CLEARLY_LESS * variance, unexplained, variance) - own
        variance -= np.square(step) / 12
        return cls(np.sqrt(variance.clip(min=0.0)), step, np.array([_usual(each) for each in gaps]))

    def measured(self, exact: Floats, rng: np.random.Generator) -> Floats:
        values, on_grid = exact + self.std * rng.standard_normal(exact.shape), self.step > 0
        values[..., on_grid] = np.rint(values[..., on_grid] / self.step[on_grid]) * self.step[on_grid]
        return values

    def latest(self, tick: int | Floats) -> np.ndarray:
        """The tick of each sensor's last reading."""
        return np.ceil(np.floor(tick / self.interval + 1e-9) * self.interval - 1e-6).astype(int)

    def added(self, readings: Floats, rng: np.random.Generator) -> Floats:
        """(robots, ticks, sensors) as they would be logged."""
        rows = self.latest(np.arange(readings.shape[1], dtype=np.float64)[:, None])
        return np.take_along_axis(self.measured(readings, rng), rows[None], axis=1)

    def on(self, robots: Robots, rng: np.random.Generator) -> "NoisyRobots":
        return NoisyRobots(self, robots, rng)


def _known(sensors: Floats, corpus: Corpus) -> np.ndarray:
    marks = [np.isin(column, own) for column, own in zip(sensors.T, corpus.sentinels, strict=True)]
    return np.isfinite(sensors) & ~np.stack(marks, axis=1)


def _usual(gaps: np.ndarray) -> float:
    """Their mean, without the dropouts."""
    return float(gaps[gaps < 1.6 * np.median(gaps)].mean()) if len(gaps) else 1.0


class NoisyRobots:
    """`Robots` whose readings are as the logs' sensors would give them."""

    def __init__(self, noise: SensorNoise, robots: Robots, rng: np.random.Generator) -> None:
        self._noise, self._robots, self._rng, self._tick = noise, robots, rng, 0
        self._truth = robots.read()
        self._logged = noise.measured(self._truth, rng)

    def read(self) -> Floats:
        return self._logged.copy()

    def truth(self) -> Floats:
        """The twin's own readings."""
        return self._truth.copy()

    def step(self, commands: Floats, wear: Floats) -> None:
        self._robots.step(commands, wear)
        self._tick, self._truth = self._tick + 1, self._robots.read()
        due = self._noise.latest(self._tick) == self._tick
        self._logged = np.where(due, self._noise.measured(self._truth, self._rng), self._logged)
