"""One recalibration's two experiments: on the healthy logs, and on the robot as it is now.

No simulator is exact. Each simulated run gets random errors of the size of the tolerance (a gain, an offset and
a lag on each sensor, and noise on each value that grows with its pace), so the posterior is no surer than it deserves.
"""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from softgate.components.asbi.beliefs import Floats
from softgate.components.asbi.estimator import MOST_FEATURES
from softgate.components.asbi.experiment import Experiment, MismatchWarning
from softgate.components.asbi.record import Round
from softgate.components.compute.workers import Mapper
from softgate.components.logs.episodes import Corpus, Episode, filled, held_values, thinned
from softgate.components.logs.folders import GATE_JUDGED, category_of
from softgate.components.recalibration.probes import SafeLimits, make_probes, probe_ticks
from softgate.components.recalibration.settings import RecalibrateSettings
from softgate.components.recalibration.simulators import Simulator, load_simulator
from softgate.edge.errors import InputError
from softgate.edge.model.freshness import fresh_readings

_VALUES_AT_ONCE = 2_000_000
_HELD_INTERVALS = 3
_IN_MOTION = 4.0  # a simulator is worst in quick moves
_SAMPLE_STRETCHES, _HEALTHY_STRETCHES = 40, 3
_SETTLING = 0.43  # of a stretch of the logs, in which a simulator that starts at rest catches up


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


def _window_means(readings: Floats) -> Floats:
    """(n, ticks, S) to (n, windows, S), over what is not NaN."""
    starts = np.linspace(0, readings.shape[1], min(MOST_FEATURES, readings.shape[1]), endpoint=False).astype(
        int
    )
    present = ~np.isnan(readings)
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(np.where(present, readings, 0.0), starts, axis=1) / np.add.reduceat(
            present, starts, axis=1, dtype=np.int32
        )


class Rig:
    """Between an `Experiment` and a robot: an action stands for a probe, and an observation sums up a log."""

    def __init__(
        self, simulator: Simulator, sample: Corpus, probes: Mapping[str, Floats], tolerance: float
    ) -> None:
        """`sample` is some of the healthy logs."""
        self.simulator, self.probes, self._sentinels = simulator, probes, sample.sentinels
        readings = np.concatenate([_readings(each.sensors, sample.sentinels) for each in sample.episodes])
        self._centre, self._spread = np.nanmean(readings, axis=0), np.nanstd(readings, axis=0)
        self._tolerance, self._profiles = tolerance, dict[bytes, tuple[Floats, int]]()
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
        means = np.where(_window_means(1.0 * np.isnan(readings)) > 0.5, np.nan, _window_means(readings))
        return self._action(filled(episode.commands), settling), means[0]

    def simulate(self, theta: Floats, action: Floats, rng: np.random.Generator) -> Floats:
        """(n, windows, S) observations. All rows of `action` are the same."""
        commands, settling = self._profiles[action[0].tobytes()]
        rows = max(_VALUES_AT_ONCE // (len(commands) * self.simulator.sensors), 1)
        batches = (self.simulator(theta[at : at + rows], commands, rng) for at in range(0, len(theta), rows))
        means = np.concatenate([_window_means(each[:, settling:]) for each in batches])
        gain, offset, lag = rng.standard_normal((3, len(means), 1, means.shape[2]))
        pace = _IN_MOTION * np.gradient(means, axis=1) if means.shape[1] > 1 else 0.0
        noise = np.hypot(self._spread, pace) * rng.standard_normal(means.shape)
        errors = gain * (means - self._centre) + offset * self._spread + lag * pace + noise
        return means + self._tolerance / np.sqrt(3) * errors


def _stretch_ticks(settings: RecalibrateSettings, rate_hz: float) -> int:
    return round(probe_ticks(settings, rate_hz) / (1 - _SETTLING))


def take_sample(training: Corpus, settings: RecalibrateSettings) -> Corpus:
    """All that a recalibration needs of the healthy logs. Those that only the gate has judged may hold slow wear."""
    if not training.steered:
        raise InputError("This robot has no commands, so it cannot be probed.")
    ticks = _stretch_ticks(settings, training.rate_hz)
    known = [each for each in training.episodes if category_of(each.source) != GATE_JUDGED]
    if not known:
        raise InputError(
            f"All the training logs are in data/{GATE_JUDGED}. Add some that are known to be healthy."
        )
    return replace(training, episodes=tuple(thinned(known, _SAMPLE_STRETCHES * ticks, ticks)))


class Study:
    def __init__(
        self,
        settings: RecalibrateSettings,
        sample: Corpus,
        root: Path,
        seed: int,
        mapper: Mapper | None = None,
    ) -> None:
        self.settings, self.sample, self._seed, self._mapper = settings, sample, seed, mapper
        assert settings.simulator is not None
        self.simulator = load_simulator(settings.simulator, settings.parameters, sample, root)
        limits, ticks = SafeLimits.of(sample, settings), probe_ticks(settings, sample.rate_hz)
        self.rig = Rig(
            self.simulator, sample, make_probes(sample.commands, limits, ticks), settings.tolerance
        )
        self.simulator.checked(self.simulator.bounds.mean(axis=0), next(iter(self.rig.probes.values())))
        self.healthy, self.present = self.experiment(), self.experiment()

    def experiment(self, method: str = "asbi") -> Experiment:
        low, high = self.simulator.bounds
        return Experiment(
            self.rig.simulate,
            low,
            high,
            self.rig.actions,
            self._seed,
            simulations=self.settings.simulations,
            min_gain=self.settings.min_gain,
            method=method,
            mapper=self._mapper,
        )

    def healthy_stretches(self) -> list[Episode]:
        """Those in which the least used command moves most."""
        ticks = _stretch_ticks(self.settings, self.sample.rate_hz)
        pieces = [
            each.cut(at, at + ticks) for each in self.sample.episodes for at in range(0, len(each), ticks)
        ]
        longest = max(map(len, pieces))
        pieces = [each for each in pieces if len(each) > longest / 2]
        moves = np.array(
            [filled(each.commands)[round(_SETTLING * len(each)) :].std(axis=0) for each in pieces]
        )
        lively = np.log(moves / np.maximum(moves.mean(axis=0), np.finfo(float).tiny) + 0.1).sum(axis=1)
        return [pieces[index] for index in np.argsort(-lively, kind="stable")[:_HEALTHY_STRETCHES]]

    def learn_healthy(self, stretch: Episode) -> Round:
        return _told(self.healthy, *self.rig.observe(stretch, round(_SETTLING * len(stretch))))

    def learn_probe(self, log: Episode) -> Round:
        return _told(self.present, *self.rig.observe(log))


def _told(experiment: Experiment, action: np.ndarray, observation: np.ndarray) -> Round:
    with warnings.catch_warnings(action="ignore", category=MismatchWarning):  # the round says so
        return experiment.tell(action, observation)
