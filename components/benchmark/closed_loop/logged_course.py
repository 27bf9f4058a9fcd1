"""Closed-loop episodes for any twin that can be stepped: it must retrace its healthy answer to logged commands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from softgate.components.augmentation.sensor_noise import SensorNoise
from softgate.components.augmentation.settings import Limits, limit_of
from softgate.components.logs.episodes import Corpus, Episode, filled, thinned
from softgate.components.twin.course import (
    SENSOR,
    SENSOR_LIMIT,
    Floats,
    Rules,
    draw_onset,
    draw_severity,
    draw_throttling,
)
from softgate.components.twin.loading.discrepancy import Discrepancy
from softgate.components.twin.loading.fitted import FittedTwin
from softgate.edge.faults import STIFFNESS

_EPISODE_S, _LEAST_TICKS = 10.0, 400
_STRETCHES, _PAST_EPISODES = 200, 20
_REACH = 0.8  # of the logged commands' range, so that a worn robot has some left to make up with


@dataclass(frozen=True)
class LoggedTrial:
    """Every array but `theta` has a row for each tick."""

    seed: int
    condition: str
    theta: Floats
    commands: Floats
    """Those that gave the targets, with the context."""
    targets: Floats
    wear: Floats
    sensor_gain: Floats
    detail: str = ""
    slowdown: Floats | float = 1.0
    age: float = 0.0


class LoggedCourse:
    """`tolerance` is in percent of the tracked sensors' spread. Those among `poses` are taken to share a unit."""

    def __init__(
        self,
        fitted: FittedTwin,
        logs: Corpus,
        limits: Limits,
        tracked: Sequence[str],
        poses: Sequence[str],
        tolerance: float,
    ) -> None:
        self.twin, self._fitted, self.steered = fitted.twin, fitted, len(logs.steered)
        self.noise = SensorNoise.of(logs, self.twin, fitted.typical)
        self.discrepancy = Discrepancy(self.twin, fitted.typical, logs, fitted.settling_ticks)
        self._limits = [limit_of(limits, each.kind, logs.rate_hz) for each in self.twin.faults]
        ticks = max(round(_EPISODE_S * logs.rate_hz), _LEAST_TICKS, 4 * fitted.settling_ticks)
        pieces = thinned(logs.episodes, _STRETCHES * ticks, ticks)
        self._commands = [
            filled(each.commands) for each in pieces if np.isfinite(each.commands).any(axis=0).all()
        ]
        sent = np.concatenate(self._commands)[:, : self.steered]
        low, high = sent.min(axis=0), sent.max(axis=0)
        self._middle, margin = (low + high) / 2, np.where(high > low, 0.0, 1e-6 * (1 + np.abs(high)))
        self.tracked = [logs.sensors.index(name) for name in tracked]
        self._untracked = [index for index in range(len(logs.sensors)) if index not in self.tracked]
        self._past = self._run_healthy(ticks)
        spread = np.nanstd(self._past.sensors[:, self.tracked], axis=0)
        placed = np.isin(tracked, poses)
        units = np.where(placed, spread[placed].max(initial=0.0), spread)
        weights = np.divide(1, units, out=np.zeros(len(units)), where=units > 0)
        self.percent = 100 * weights / max(float(np.linalg.norm(spread * weights)), np.finfo(float).tiny)
        """(tracked,) for each of a sensor's own units"""
        self.rules = Rules(
            robot=f"twin {fitted.name}",
            conditions=("healthy", "varied", *("ambiguous", "faulty") * bool(self.twin.faults), "throttled"),
            ticks=ticks,
            settling=max(ticks // 10, fitted.settling_ticks),
            tracked=tuple(tracked),
            limits=(low - margin, high + margin),
            tolerance=tolerance,
            unit="% of the motion",
            judged=", ".join(tracked),
            jerk_scale=1e-3 / (high - low + 2 * margin),
            jerk_unit="1,000 ranges/s³",
        )

    def _stretch(self, ticks: int, rng: np.random.Generator) -> Floats:
        """Logged commands, with the context. Short runs are played forwards and backwards."""
        lengths = np.array([len(each) for each in self._commands])
        run = self._commands[rng.choice(len(lengths), p=lengths / lengths.sum())]
        start = int(rng.integers(max(len(run) - ticks, 0) + 1))
        return np.pad(run, ((0, ticks), (0, 0)), "symmetric")[start : start + ticks]

    def _rollout(self, commands: Floats, rng: np.random.Generator) -> Floats:
        wear = np.zeros((len(commands), len(self.twin.faults)))
        (readings,) = self.twin.rollout(self._fitted.typical[None], commands, wear, rng)
        return self.discrepancy.added(readings, commands)[None]

    def _run_healthy(self, ticks: int) -> Episode:
        rng = np.random.default_rng(0)
        commands = np.concatenate([self._stretch(ticks, rng) for _ in range(_PAST_EPISODES)])
        return Episode("twin", self.noise.added(self._rollout(commands, rng), rng)[0], commands)

    def pasts(self) -> Mapping[float, Episode]:
        """The gate learned the robot, and is let to adapt to the twin as it would to age."""
        return {0.0: self._past}

    def trial(self, seed: int) -> LoggedTrial:
        rng, ticks, steered = np.random.default_rng(seed), self.rules.ticks, self.steered
        condition, commands = (
            self.rules.conditions[seed % len(self.rules.conditions)],
            self._stretch(ticks, rng),
        )
        commands[:, :steered] = self._middle + _REACH * (commands[:, :steered] - self._middle)
        trial = LoggedTrial(
            seed,
            condition,
            self._fitted.draw(1, rng)[0] if condition == "varied" else self._fitted.typical,
            commands,
            filled(self._rollout(commands, rng)[0][:, self.tracked]),
            np.zeros((ticks, len(self.twin.faults))),
            np.ones((ticks, len(self.twin.sensors))),
        )
        onset = draw_onset(ticks, rng)
        if condition == "throttled":
            detail, slowdown = draw_throttling(onset, ticks, rng)
            return replace(trial, detail=detail, slowdown=slowdown)
        return self._worn(trial, onset, rng) if condition in ("ambiguous", "faulty") else trial

    def _worn(self, trial: LoggedTrial, onset: int, rng: np.random.Generator) -> LoggedTrial:
        kinds = [*dict.fromkeys(each.kind for each in self.twin.faults), *[SENSOR] * bool(self._untracked)]
        kind = kinds[rng.integers(len(kinds))]
        severity = draw_severity(trial.condition, onset, self.rules.ticks, rng)
        if kind == SENSOR:
            trial.sensor_gain[:, rng.choice(self._untracked)] -= SENSOR_LIMIT * severity
        else:
            column = rng.choice([at for at, each in enumerate(self.twin.faults) if each.kind == kind])
            direction = rng.choice((-1.0, 1.0)) if kind == STIFFNESS else 1.0
            trial.wear[:, column] = direction * severity * self._limits[column]
        return replace(trial, detail=kind)

    def start(self, trials: Sequence[LoggedTrial]) -> "_Robots":
        return _Robots(self, trials)


class _Robots:
    def __init__(self, course: LoggedCourse, trials: Sequence[LoggedTrial]) -> None:
        rng = np.random.default_rng([each.seed for each in trials])
        robots = course.twin.start(np.array([each.theta for each in trials]), rng)
        commands, self._targets, self._wear, self._gain = (
            np.stack([getattr(each, name) for each in trials], axis=1)
            for name in ("commands", "targets", "wear", "sensor_gain")
        )
        self._course, self._context = course, commands[..., course.steered :]
        self._robots = course.noise.on(course.discrepancy.on(robots, commands[0]), rng)

    def read(self, tick: int) -> tuple[Floats, Floats, Floats]:
        off = (self._robots.truth()[:, self._course.tracked] - self._targets[tick]) * self._course.percent
        errors = np.sqrt(np.nansum(np.square(off), axis=1))
        return self._robots.read() * self._gain[tick], self._context[max(tick - 1, 0)], errors

    def step(self, tick: int, commands: Floats) -> None:
        self._robots.step(np.hstack([commands, self._context[tick]]), self._wear[tick])
