"""Between an experiment and a robot. Workers load this module, so it imports no network.

No simulator is exact. Each simulated run gets random errors of the size of the tolerance (a gain, an offset and
a lag on each sensor, and noise on each value that grows with its pace), so the posterior is no surer than it deserves.
"""

from collections.abc import Mapping

import numpy as np

from softgate.components.augmentation.sensor_noise import SensorNoise
from softgate.components.logs.episodes import Corpus, Episode, filled, held_values
from softgate.components.recalibration.simulators import Simulator
from softgate.components.twin.interface import Floats
from softgate.edge.model.freshness import fresh_readings

_VALUES_AT_ONCE = 2_000_000
_WINDOWS = 24
_HELD_INTERVALS = 3
_IN_MOTION = 4.0  # a simulator is worst in quick moves


def _readings(sensors: Floats, sentinels: tuple[tuple[float, ...], ...]) -> Floats:
    return held_values(np.where(fresh_readings(sensors, sentinels), sensors, np.nan))


def _known_readings(sensors: Floats, sentinels: tuple[tuple[float, ...], ...]) -> Floats:
    """A slow sensor is held between its readings. One that drops out is NaN, and not taken to stand still."""
    held, ticks = _readings(sensors, sentinels), np.arange(len(sensors))
    for column, logged in zip(held.T, (sensors == held).T, strict=True):
        if logged.sum() > 1:
            age = ticks - np.maximum.accumulate(np.where(logged, ticks, 0))
            column[age > _HELD_INTERVALS * np.median(np.diff(ticks[logged]))] = np.nan
    return held


def window_means(readings: Floats) -> Floats:
    """(n, ticks, S) to (n, windows, S), over what is not NaN."""
    starts = np.linspace(0, readings.shape[1], min(_WINDOWS, readings.shape[1]), endpoint=False).astype(int)
    present = ~np.isnan(readings)
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(np.where(present, readings, 0.0), starts, axis=1) / np.add.reduceat(
            present, starts, axis=1, dtype=np.int32
        )


class Rig:
    """An action stands for a probe, and an observation sums up a log."""

    def __init__(
        self,
        simulator: Simulator,
        sample: Corpus,
        probes: Mapping[str, Floats],
        tolerance: float,
        noise: SensorNoise | None = None,
    ) -> None:
        """`sample` is some of the healthy logs, and `noise` what their sensors have and the simulator lacks."""
        self._noise, self.misfit = noise, 0.0
        """The twin's own error, in the logs' spreads, where it cannot be taken off. However little a probe moves the
        robot, an error of that size may have the motion's shape, as a dead band's has."""
        self.simulator, self.probes, self._sentinels = simulator, probes, sample.sentinels
        readings = np.concatenate([_readings(each.sensors, sample.sentinels) for each in sample.episodes])
        self._centre, self._spread = np.nanmean(readings, axis=0), np.nanstd(readings, axis=0)
        self.tolerance, self._profiles = tolerance, dict[bytes, tuple[Floats, int]]()
        self.actions = np.array([self._action(commands, 0) for commands in probes.values()])

    def _action(self, commands: Floats, settling: int) -> Floats:
        """What the network is told of a profile: each command's level and activity, and a serial number."""
        action = np.r_[
            commands.mean(axis=0), np.abs(np.diff(commands, axis=0)).sum(axis=0), len(self._profiles)
        ]
        self._profiles[action.tobytes()] = commands, settling
        return action

    def name_of(self, action: Floats) -> str:
        return list(self.probes)[int(action[-1])]

    def observe(self, episode: Episode, settling: int = 0) -> tuple[Floats, Floats]:
        """A recorded run's action and observation. Its first `settling` ticks only let the simulator catch up."""
        readings = _known_readings(episode.sensors, self._sentinels)[None, settling:]
        means = np.where(window_means(1.0 * np.isnan(readings)) > 0.5, np.nan, window_means(readings))
        return self._action(filled(episode.commands), settling), means[0]

    def simulate(self, theta: Floats, action: Floats, rng: np.random.Generator) -> Floats:
        """(n, windows, S) observations. All rows of `action` are the same."""
        commands, settling = self._profiles[action[0].tobytes()]
        rows = max(_VALUES_AT_ONCE // (len(commands) * len(self._spread)), 1)
        batches = (self.simulator(theta[at : at + rows], commands, rng) for at in range(0, len(theta), rows))
        logged = (self._noise.added(each, rng) if self._noise else each for each in batches)
        means = np.concatenate([window_means(each[:, settling:]) for each in logged])
        gain, offset, lag = rng.standard_normal((3, len(means), 1, means.shape[2]))
        pace = _IN_MOTION * np.gradient(means, axis=1) if means.shape[1] > 1 else 0.0
        noise = np.hypot(self._spread, pace) * rng.standard_normal(means.shape)
        errors = gain * (means - self._centre) + offset * self._spread + lag * pace + noise
        if self.misfit:
            motion = means - np.nanmean(means, axis=1, keepdims=True)
            shape = motion / np.nanstd(motion, axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
            means = means + self.misfit * self._spread * shape * rng.standard_normal(gain.shape)
        return means + self.tolerance / np.sqrt(3) * errors
