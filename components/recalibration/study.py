"""One recalibration's two experiments: on the healthy logs, and on the robot as it is now."""

import math
import warnings
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from softgate.components.asbi.experiment import Experiment, MismatchWarning
from softgate.components.asbi.progress import Report
from softgate.components.asbi.record import Round
from softgate.components.augmentation.sensor_noise import SensorNoise
from softgate.components.compute.workers import Mapper
from softgate.components.logs.episodes import Corpus, Episode, filled, thinned
from softgate.components.logs.folders import GATE_JUDGED, category_of
from softgate.components.recalibration.probes import SafeLimits, make_probes, probe_ticks
from softgate.components.recalibration.replays import make_replays, replay_in
from softgate.components.recalibration.rig import Rig, window_means
from softgate.components.recalibration.settings import RecalibrateSettings
from softgate.components.recalibration.simulators import load_simulator, source_of
from softgate.components.twin.check import check_twin
from softgate.components.twin.interface import Floats
from softgate.components.twin.loading.discrepancy import Discrepancy
from softgate.components.twin.loading.fitted import most_central
from softgate.components.twin.loading.settings import TwinSettings
from softgate.edge.errors import InputError

_SAMPLE_STRETCHES, HEALTHY_STRETCHES, _CHECKED_DRAWS = 40, 3, 200
_SHORTFALL_DRAWS = 50
_LASTING = math.sqrt(5)
"""A twin errs alike in every probe, and simulated errors are drawn afresh. So widened, they outlast five probes."""
_SETTLING = 0.43  # of a stretch of the logs, in which a simulator that starts at rest catches up


def stretch_ticks(settings: RecalibrateSettings, rate_hz: float) -> int:
    return round(probe_ticks(settings, rate_hz) / (1 - _SETTLING))


def take_sample(training: Corpus, settings: RecalibrateSettings) -> Corpus:
    """All that a recalibration needs of the healthy logs. Those that only the gate has judged may hold slow wear."""
    if not training.steered:
        raise InputError("This robot has no commands, so it cannot be probed.")
    ticks = stretch_ticks(settings, training.rate_hz)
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
        *,
        twin: TwinSettings | None = None,
        journal: Path | None = None,
        progress: Report | None = None,
    ) -> None:
        """`twin` is fitted unless the settings name a simulator. `journal` keeps the finished simulations."""
        self.settings, self.sample, self._seed, self._mapper = settings, sample, seed, mapper
        self._journal, self._progress, source = journal, progress, source_of(settings.simulator, twin)
        assert source is not None
        self.source, self.simulator = source, load_simulator(source, settings.parameters, sample, root)
        if all(each.nuisance for each in self.simulator.parameters.values()):
            raise InputError(
                f"{self.simulator.name} has no parameter to infer, so there is nothing to recalibrate. "
                "Give it one that is no nuisance."
            )
        limits, ticks = SafeLimits.of(sample, settings), probe_ticks(settings, sample.rate_hz)
        probes = make_probes(sample.commands, limits, ticks)
        self.simulator.checked(self.simulator.guess, next(iter(probes.values())))
        # Only a user's twin may leave the sensors' noise out.
        exact = isinstance(source, TwinSettings)
        noise = SensorNoise.of(sample, self.simulator.twin, self.simulator.guess) if exact else None
        # The experiments have workers of their own, which drop a run that fails where the guard would stop them all.
        bare = (
            load_simulator(source, settings.parameters, sample, root, guard=False)
            if exact
            else self.simulator
        )
        self.replays = make_replays(self._lively_stretches(), limits, ticks) if exact else {}
        probes = {name: each.probe for name, each in self.replays.items()} or probes
        self._exact_rig = Rig(self.simulator, sample, probes, 0.0, noise)
        self.rig = Rig(bare, sample, probes, settings.tolerance, noise)
        self.healthy, self.present = self.experiment(), self.experiment()

    def experiment(self, method: str = "asbi") -> Experiment:
        (low, high), parameters = self.simulator.bounds, self.simulator.parameters.values()
        return Experiment(
            self.rig.simulate,
            low,
            high,
            self.rig.actions,
            self._seed,
            simulations=self.settings.simulations,
            min_gain=self.settings.min_gain,
            method=method,
            log=[each.log for each in parameters],
            nuisance=[each.nuisance for each in parameters],
            workers=self.settings.workers,
            mapper=self._mapper,
            timeout_s=self.settings.timeout_s,
            journal=self._journal,
            progress=self._progress or False,
        )

    def healthy_stretches(self) -> list[Episode]:
        return self._lively_stretches()[:HEALTHY_STRETCHES]

    def _lively_stretches(self) -> list[Episode]:
        """Those in which the least used command moves most come first."""
        ticks = stretch_ticks(self.settings, self.sample.rate_hz)
        pieces = [
            each.cut(at, at + ticks) for each in self.sample.episodes for at in range(0, len(each), ticks)
        ]
        longest = max(map(len, pieces))
        pieces = [each for each in pieces if len(each) > longest / 2]
        moves = np.array(
            [filled(each.commands)[round(_SETTLING * len(each)) :].std(axis=0) for each in pieces]
        )
        lively = np.log(moves / np.maximum(moves.mean(axis=0), np.finfo(float).tiny) + 0.1).sum(axis=1)
        return [pieces[index] for index in np.argsort(-lively, kind="stable")]

    def learn_healthy(self, stretch: Episode) -> Round:
        return _told(self.healthy, *self.rig.observe(stretch, round(_SETTLING * len(stretch))))

    @cached_property
    def _healthy_draws(self) -> Floats:
        """Drawn once, so that they are the same whether or not the recalibration has waited for a log."""
        return self.healthy.sample(_CHECKED_DRAWS)

    @cached_property
    def _healthy_robot(self) -> Floats:
        parameters = self.simulator.parameters
        nuisance = [each.nuisance for each in parameters.values()]
        return most_central(np.where(nuisance, self.simulator.guess, self._healthy_draws), parameters)

    @cached_property
    def _discrepancy(self) -> Discrepancy | None:
        """For a user's twin, where no probe repeats the logs: its error is then predicted, and not seen."""
        if self.replays or not isinstance(self.source, TwinSettings):
            return None
        settling = round(_SETTLING * stretch_ticks(self.settings, self.sample.rate_hz))
        return Discrepancy(self.simulator.twin, self._healthy_robot, self.sample, settling)

    def require_fit(self, logs: Corpus) -> None:
        """Judge the healthy fit. A round's own test cannot: among wildly wrong simulations, no log is strange."""
        check = check_twin(self.simulator.twin, logs, self._healthy_robot)
        # One that serves only here may be as rough as the tolerance says, but no worse than standing still.
        wild = any((each.error or 0) > 1 + 3 * self.settings.tolerance for each in check.sensors)
        if wild or (self.settings.simulator is None and not check.fits):
            raise InputError(
                f"Even with its parameters fitted, the simulator cannot be used to say what has changed. {check.why} "
                "Mend it, or widen its ranges, and type `softgate recalibrate` again."
            )
        if self._discrepancy:
            error = _LASTING * max(each.error or 0.0 for each in check.sensors)
            self.rig.tolerance, self.rig.misfit = math.hypot(self.settings.tolerance, error), error

    def learn_probe(self, log: Episode) -> Round:
        action, observation = self.rig.observe(log)
        if self.replays:
            replay = replay_in(log, list(self.replays.values()))
            observation -= replay.shortfall(self._exact_rig, self._healthy_draws[:_SHORTFALL_DRAWS])
        elif self._discrepancy:
            commands = filled(log.commands)
            readings = self.simulator.checked(self._healthy_robot, commands)
            observation -= window_means((self._discrepancy.added(readings, commands) - readings)[None])[0]
        return _told(self.present, action, observation)


def _told(experiment: Experiment, action: np.ndarray, observation: np.ndarray) -> Round:
    with warnings.catch_warnings(action="ignore", category=MismatchWarning):  # the round says so
        return experiment.tell(action, observation)
