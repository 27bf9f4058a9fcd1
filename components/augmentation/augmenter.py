"""Adding wear to a healthy episode, by the twin or from the logs alone.

From the logs, it finds the commands that a worn robot would have needed to make the logged movement. Each kind of wear
states its effect on one part, and a feedback upstream of the wear follows the new command.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from softgate.components.augmentation.from_twin import TwinWear
from softgate.components.augmentation.pairing import Floats, lagged, readings
from softgate.components.augmentation.parts import Part, SensorFit, find_parts, sample_of
from softgate.components.augmentation.sensor_response import SensorResponse
from softgate.components.augmentation.settings import Limits, WearSettings, delay_ticks, limit_of
from softgate.components.augmentation.worn_runs import Truth
from softgate.components.logs.episodes import Corpus, Episode, filled
from softgate.components.twin.loading.fitted import FittedTwin
from softgate.components.wear_kinds import KINDS
from softgate.components.wear_kinds.kind import PartMotion
from softgate.edge.faults import DELAY, STIFFNESS, Fault

_SMOOTHING = 0.1  # of the lag: enough to keep the sensor's noise out of the commands
_RESOLUTION = 1e-6  # of a command's largest value


def _smoothed(values: Floats, lag: float) -> Floats:
    return ndimage.gaussian_filter1d(values, max(_SMOOTHING * lag, 0.5), mode="nearest")


def _pressure(measured: Floats, follower: SensorFit, neutral: float) -> Floats:
    return (_smoothed(measured[:, follower.sensor], follower.lag) - follower.offset) / follower.gain - neutral


def part_wear(
    episode: Episode,
    part: Part,
    kind: str,
    severity: Floats,
    limit: float,
    sentinels: Sequence[Sequence[float]],
) -> tuple[Floats, Floats]:
    """What to add to the sensors and to the commands."""
    sensors, commands = np.zeros(episode.sensors.shape), np.zeros(episode.commands.shape)
    sent, amount = filled(episode.commands)[:, part.command], severity * limit
    command = sent - part.neutral
    measured = readings(episode, sentinels) if part.pressures or part.effort else episode.sensors
    pressures = [_pressure(measured, each, part.neutral) for each in part.pressures]
    level = np.mean(pressures, axis=0) if pressures else lagged(sent, part.lag) - part.neutral
    effort = _smoothed(measured[:, part.effort.sensor], part.lag) if part.effort else None
    polarity = part.effort.polarity if part.effort else 0
    motion = PartMotion(
        command, level, part.reach, part.span, part.speed, effort, polarity, bool(part.feedback)
    )
    effect = KINDS[kind].effect
    assert effect, "a part's kinds all have one"
    more, pressure_share, more_effort = effect(motion, amount, limit)
    if part.effort and more_effort is not None:
        sensors[1:, part.effort.sensor] = more_effort
    if pressure_share is not None:
        for each, pressure in zip(part.pressures, pressures, strict=True):
            sensors[1:, each.sensor] = each.gain * lagged(pressure_share, each.lag)[:-1] * pressure[1:]
    if part.feedback and part.upstream:
        later = np.pad(more, (round(part.feedback.lag), 0))[: len(more)]
        sensors[:, part.feedback.sensor] = part.feedback.gain * later
    commands[:, part.command] = more
    return sensors, commands


def sooner(commands: Floats, ticks: Floats) -> Floats:
    """What to add to the commands so that each is sent `ticks` (rows,) sooner."""
    rows, known = np.arange(len(commands)), filled(commands)
    return np.stack([np.interp(rows + ticks, rows, each) - each for each in known.T], axis=1)


@dataclass(frozen=True)
class Augmenter:
    """Adds any of `faults` to healthy episodes: by the twin where it shows that fault, and else from the logs."""

    parts: tuple[Part, ...]
    limits: Limits
    rate_hz: float
    sensing: SensorResponse
    twin: TwinWear | None
    context: int = 0
    """How many of the last columns of an episode's commands are context."""

    @property
    def faults(self) -> tuple[Fault, ...]:
        """Every kind of wear in every part. Tendons pull on one body, which can also stiffen as a whole."""
        faults = [Fault(kind, part.name) for part in self.parts for kind in part.kinds]
        if sum(not part.pneumatic for part in self.parts) > 1:
            faults.append(Fault(STIFFNESS, None))
        faults += self.twin.faults if self.twin else ()
        return tuple(dict.fromkeys((*faults, Fault(DELAY, None)))) if faults else ()

    @property
    def truth(self) -> Truth:
        return "twin" if self.twin and self.twin.faults else "augmentation"

    def truth_of(self, fault: Fault) -> Truth:
        return "twin" if self.twin and self.twin.shows(fault) else "augmentation"

    def truth_of_kind(self, kind: str) -> Truth:
        """A claim is about a kind in every part, so the twin backs it only if it shows it in them all."""
        truths = {self.truth_of(fault) for fault in self.faults if fault.kind == kind}
        return "twin" if truths == {"twin"} else "augmentation"

    def affordable(self, count: int, fewest: int, ticks: float, rollouts: float = 2.0) -> int:
        """`count` examples, or as many as the twin's budget allows, if each takes `rollouts` of `ticks`."""
        if self.twin is None or self.truth != "twin":
            return count
        return math.floor(min(count, max(fewest, self.twin.runs_within_budget(ticks) / rollouts)))

    def longest_run(self, fault: Fault, count: float) -> float:
        """In ticks, if `count` worn runs are to fit the twin's budget."""
        return self.twin.ticks_within_budget(2 * count) if self.twin and self.twin.shows(fault) else math.inf

    def wear(
        self, episode: Episode, fault: Fault, severity: NDArray[np.floating], rng: np.random.Generator
    ) -> Episode:
        """A worn copy. `severity` (ticks,) acts between each row and the next; 0 is not treated specially."""
        sensors, commands = np.zeros(episode.sensors.shape), np.zeros(episode.commands.shape)
        severity = severity.astype(np.float64)
        limit = limit_of(self.limits, fault.kind, self.rate_hz)
        if self.twin and self.twin.shows(fault):
            sensors += self.twin.shift(episode, fault, severity, limit, rng)
        elif fault.kind == DELAY:
            ticks = delay_ticks(self.limits, self.rate_hz)
            steered = slice(episode.commands.shape[1] - self.context)
            commands[:, steered] = sooner(episode.commands[:, steered], severity * ticks)
        else:
            for part in (each for each in self.parts if fault.part in (each.name, None)):
                more = part_wear(episode, part, fault.kind, severity, limit, self.sensing.sentinels)
                sensors, commands = sensors + more[0], commands + more[1]
        return Episode(
            episode.source,
            self.sensing.shifted(episode.sensors, sensors, rng),
            _sent(episode.commands, commands),
            made_up=bool(commands.any()),
        )


def _sent(logged: NDArray[np.float64], added: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sum of the two. A blank means that the last command holds, so it stays blank while the sum is constant."""
    known = filled(logged)
    steps = np.rint(added / (_RESOLUTION * np.abs(known).max(axis=0).clip(min=_RESOLUTION)))
    return np.where(np.diff(steps, axis=0, prepend=0) != 0, known, logged) + added


def make_augmenter(training: Corpus, wear: WearSettings, twin: FittedTwin | None = None) -> Augmenter:
    """Learn the channels' roles from `training`."""
    sample = sample_of(training)
    parts = find_parts(sample, wear)
    from_twin = TwinWear(twin, parts, wear) if twin else None
    return Augmenter(
        parts, wear.limits, training.rate_hz, SensorResponse.of(sample), from_twin, len(training.context)
    )
