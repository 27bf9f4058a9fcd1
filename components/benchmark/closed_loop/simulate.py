"""Running episodes through the public gate and controllers, under each policy that is compared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from softgate.components.benchmark.closed_loop.results import BINARY, CONSERVATIVE, LEARNED, THREE_WAY, TRUST
from softgate.components.compute.workers import Mapper, on_all_cores
from softgate.components.twin.course import Course, Floats, Rules, Trial, load_at
from softgate.edge.control.hedge import Controller, Hedge
from softgate.edge.control.pid import PID
from softgate.edge.control.tracker import Tracker
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.engine import Engine
from softgate.edge.runtime.gate import Gate
from softgate.edge.trust.policy import Policy
from softgate.edge.trust.temperature import update_temperature
from softgate.edge.trust.weight import Easing

ABRUPT = "abrupt switch"
Heats = Mapping[float, Floats]

_SMALLEST_BATCH, _LARGEST_BATCH, _ENOUGH_BATCHES = 10, 25, 16


@dataclass(frozen=True)
class ComparedPolicy:
    """One way of sharing the robot between the two controllers."""

    bundle: Bundle
    fixed: float | None = None
    """A weight that takes the place of the gate's."""
    binary: bool = False
    """Whether all that is not fallback counts as trust."""
    hedge: Mapping[str, float] = field(default_factory=dict)
    """Keyword arguments of `Hedge`."""
    model_based: Callable[..., Controller] = Tracker
    conservative: Callable[..., Controller] = PID
    """These two make a controller from the gate, the tracked sensors and the limits."""
    conditions: tuple[str, ...] | None = None
    """The episodes in which it takes part, if not all."""

    def weight(self, given: float) -> float:
        return self.fixed if self.fixed is not None else float(given > 0) if self.binary else given


def ruled_by(bundle: Bundle, policy: Policy | None) -> ComparedPolicy:
    """The three-way gate under its thresholds, or under a policy."""
    return ComparedPolicy(replace(bundle, thresholds=replace(bundle.thresholds, policy=policy)))


def binary(bundle: Bundle, threshold: float, easing: Easing) -> ComparedPolicy:
    """It falls back when surprise passes the threshold, and comes back under `easing.release` times that."""
    thresholds = bundle.thresholds.moved(threshold / 2, threshold, easing)
    return ComparedPolicy(replace(bundle, thresholds=replace(thresholds, policy=None)), binary=True)


def contenders(rules: Rules, bundle: Bundle, learned: Policy | None) -> dict[str, ComparedPolicy]:
    """All but the abrupt switch share the controllers and the bumpless transfer, and differ only in the weight."""
    switch = binary(bundle, *rules.binary or (bundle.thresholds.trust.fallback, bundle.thresholds.easing))
    entered = {
        TRUST: ComparedPolicy(bundle, fixed=1.0),
        CONSERVATIVE: ComparedPolicy(bundle, fixed=0.0),
        BINARY: switch,
        THREE_WAY: ruled_by(bundle, None),
        ABRUPT: replace(switch, hedge={"transfer_s": 0.0}, conditions=("throttled",)),
    }
    return entered | ({LEARNED: ruled_by(bundle, learned)} if learned else {})


@dataclass(frozen=True)
class Run:
    """How one episode went, tick by tick."""

    error: Floats
    commands: Floats
    """(ticks, commands) as applied"""
    weight: Floats
    missed: NDArray[np.bool_]
    """Whether the tick got no command in time."""


def grow_old(course: Course, bundle: Bundle) -> Heats:
    """The gate's temperature state at each age, since an old robot's gate has adapted along with it."""
    engine, found = Engine(bundle, recalibrate=True), {}
    for age, episode in course.pasts().items():
        engine.reset()
        engine.replay(episode.sensors, episode.last_commands)
        found[age] = engine.machine.temperature_state.heat.copy()
    return found


class _Computer:
    """One robot's control loop, on a processor that may be too slow for it."""

    def __init__(self, rules: Rules, compared: ComparedPolicy, trial: Trial, heats: Heats) -> None:
        self.compared, self.gate = compared, Gate(compared.bundle)
        self.gate.engine.machine.temperature_state.heat[...] = heats.get(trial.age, 0.0)
        update_temperature(self.gate.engine.machine.temperature_state)
        model_based, conservative = (
            make(self.gate, rules.tracked, rules.limits)
            for make in (compared.model_based, compared.conservative)
        )
        self.hedge = Hedge(self.gate, model_based, conservative, rules.limits, **compared.hedge)
        self.targets = np.vstack([trial.targets, trial.targets[-1]])[1:]
        self.slowdown = np.broadcast_to(trial.slowdown, rules.ticks).tolist()
        self.applied = self.pending = np.zeros(len(self.gate.commands)).clip(*rules.limits)
        self.load, self.weight, self.ready = 0.0, 0.0, -1
        self.weights, self.missed = np.zeros(rules.ticks), np.zeros(rules.ticks, np.bool_)

    def tick(self, tick: int, sensors: Floats, context: Floats) -> Floats:
        """A cycle that overruns leaves the old command on, and the ticks that it covers are skipped."""
        if tick > self.ready:
            given = np.concatenate([self.applied, context]) if len(context) else self.applied
            decision = self.gate.step(sensors, given, 1000 / self.gate.rate_hz * self.load, int(self.load))
            self.weight = self.compared.weight(decision.weight)
            self.pending = self.hedge(self.weight, sensors, self.targets[tick:])
            self.load = self.slowdown[tick] * load_at(self.weight)
            self.ready = tick + int(self.load)
        if tick == self.ready:
            self.applied = self.pending
        self.weights[tick], self.missed[tick] = self.weight, self.load >= 1
        return self.applied


def run_trials(course: Course, compared: ComparedPolicy, trials: Sequence[Trial], heats: Heats) -> list[Run]:
    """Simulate them as one batch."""
    robots, ticks = course.start(trials), course.rules.ticks
    computers = [_Computer(course.rules, compared, trial, heats) for trial in trials]
    commands = np.empty((ticks, len(trials), len(computers[0].applied)))
    errors = np.empty((ticks, len(trials)))
    for tick in range(ticks):
        sensors, context, errors[tick] = robots.read(tick)
        commands[tick] = [
            each.tick(tick, *rows) for each, *rows in zip(computers, sensors, context, strict=True)
        ]
        robots.step(tick, commands[tick])
    return [Run(errors[:, i], commands[:, i], each.weights, each.missed) for i, each in enumerate(computers)]


@dataclass(frozen=True)
class EpisodeResult:
    condition: str
    detail: str
    error: float
    """RMS"""
    astray: bool
    watchdog: bool
    peak_jerk: float
    """The largest third derivative of any command."""
    fallbacks: int
    """How often the weight fell to 0."""
    fallback_share: float

    @property
    def failed(self) -> bool:
        return self.astray or self.watchdog


Outcomes = Sequence[EpisodeResult]


def judge(rules: Rules, trial: Trial, run: Run, rate_hz: float) -> EpisodeResult:
    scored = slice(rules.settling, None)
    return EpisodeResult(
        trial.condition,
        trial.detail,
        error=float(np.sqrt(np.mean(np.square(run.error[scored])))),
        astray=rules.went_astray(run.error),
        watchdog=rules.tripped_watchdog(run.missed),
        peak_jerk=float(np.abs(rules.jerk_scale * np.diff(run.commands[scored], 3, axis=0)).max())
        * rate_hz**3,
        fallbacks=int(np.sum(np.diff(1 * (run.weight[scored] == 0)) > 0)),
        fallback_share=float(np.mean(run.weight[scored] == 0)),
    )


def _run_batch(
    course: Course, field: Mapping[str, ComparedPolicy], heats: Heats, seeds: Sequence[int]
) -> list[Outcomes]:
    trials, outcomes = [course.trial(seed) for seed in seeds], list[Outcomes]()
    with threadpool_limits(1):
        for each in field.values():
            own = [
                trial for trial in trials if trial.condition in (each.conditions or course.rules.conditions)
            ]
            runs = run_trials(course, each, own, heats) if own else []
            outcomes.append(
                [judge(course.rules, *pair, each.bundle.rate_hz) for pair in zip(own, runs, strict=True)]
            )
    return outcomes


def compare(
    course: Course, field: Mapping[str, ComparedPolicy], seeds: Sequence[int], mapper: Mapper = on_all_cores
) -> dict[str, list[EpisodeResult]]:
    """Run every policy on the same episodes, and return the results in order. The policies share one model."""
    count = max(min(len(seeds) // _SMALLEST_BATCH, _ENOUGH_BATCHES), -(-len(seeds) // _LARGEST_BATCH), 1)
    batches = [seeds[len(seeds) * at // count : len(seeds) * (at + 1) // count] for at in range(count)]
    heats = grow_old(course, next(iter(field.values())).bundle)
    done = list(mapper(partial(_run_batch, course, field, heats), batches))
    return {name: [each for batch in done for each in batch[index]] for index, name in enumerate(field)}
