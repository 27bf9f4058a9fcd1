"""Running episodes through the public gate and controllers, under each policy that is compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from softgate.components.benchmark.closed_loop.results import BINARY, CONSERVATIVE, LEARNED, THREE_WAY, TRUST
from softgate.components.compute.workers import Mapper, on_all_cores
from softgate.components.twin.demo import RATE_HZ, SENSORS, demo_episode
from softgate.components.twin.kernel import SEGMENTS
from softgate.components.twin.robot import STAND_IN
from softgate.components.twin.simulator import Simulator, Wear
from softgate.components.twin.tasks import (
    AGES,
    CONDITIONS,
    SETTLING_TICKS,
    TICKS,
    Task,
    aged,
    load_at,
    make_task,
    tripped_watchdog,
    went_astray,
)
from softgate.edge.control.hedge import Hedge
from softgate.edge.control.pd import PD
from softgate.edge.control.tracker import Tracker
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.engine import Engine
from softgate.edge.runtime.gate import Gate
from softgate.edge.trust.policy import Policy
from softgate.edge.trust.temperature import update_temperature
from softgate.edge.trust.weight import Easing

ABRUPT = "abrupt switch"
PD_GAINS = {"kp": 0.6, "kd_s": 0.02, "lead_s": 0.22}
BINARY_THRESHOLD, BINARY_EASING = 19.1, Easing(release=0.95, hold_s=0.2)
"""All tuned on `tasks.TUNING`, by `benchmarks/gate_tuning.py`."""

Floats = NDArray[np.float64]
Heats = Mapping[float, Floats]
TRACKED, LIMITS = SENSORS[SEGMENTS:], (0.0, float(np.asarray(STAND_IN.command_limit)))
_GROWING_OLD_S, _GROWING_OLD_SEED = 300.0, 5_000_000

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
    pd: Mapping[str, float] = field(default_factory=PD_GAINS.copy)
    """These two are keyword arguments of `Hedge` and `PD`."""
    conditions: tuple[str, ...] = CONDITIONS
    """The episodes in which it takes part."""

    def weight(self, given: float) -> float:
        return self.fixed if self.fixed is not None else float(given > 0) if self.binary else given


def ruled_by(bundle: Bundle, policy: Policy | None) -> ComparedPolicy:
    """The three-way gate under its thresholds, or under a policy."""
    return ComparedPolicy(replace(bundle, thresholds=replace(bundle.thresholds, policy=policy)))


def binary(bundle: Bundle, threshold: float, easing: Easing) -> ComparedPolicy:
    """It falls back when surprise passes the threshold, and comes back under `easing.release` times that."""
    thresholds = bundle.thresholds.moved(threshold / 2, threshold, easing)
    return ComparedPolicy(replace(bundle, thresholds=replace(thresholds, policy=None)), binary=True)


def contenders(bundle: Bundle, learned: Policy | None) -> dict[str, ComparedPolicy]:
    """All but the abrupt switch share the controllers and the bumpless transfer, and differ only in the weight."""
    switch = binary(bundle, BINARY_THRESHOLD, BINARY_EASING)
    entered = {
        TRUST: ComparedPolicy(bundle, fixed=1.0),
        CONSERVATIVE: ComparedPolicy(bundle, fixed=0.0),
        BINARY: switch,
        THREE_WAY: ruled_by(bundle, None),
        ABRUPT: replace(switch, hedge={"transfer_s": 0.0}, conditions=("throttled",)),
    }
    return entered | ({LEARNED: ruled_by(bundle, learned)} if learned else {})


@dataclass(frozen=True)
class Course:
    """How one episode went, tick by tick."""

    error_m: Floats
    """The tip's distance from its path."""
    commands: Floats
    """(ticks, 4) kPa, as applied"""
    weight: Floats
    missed: NDArray[np.bool_]
    """Whether the tick got no command in time."""


def grow_old(bundle: Bundle) -> Heats:
    """The gate's temperature state at each age, since an old robot's gate has adapted along with it."""
    engine, found = Engine(bundle, recalibrate=True), {}
    for index, age in enumerate(AGES):
        episode = demo_episode(_GROWING_OLD_SEED + index, _GROWING_OLD_S, robot=aged(age))
        engine.reset()
        engine.replay(episode.sensors, episode.last_commands)
        found[age] = engine.machine.temperature_state.heat.copy()
    return found


class _Computer:
    """One robot's control loop, on a processor that may be too slow for it."""

    def __init__(self, compared: ComparedPolicy, task: Task, heats: Heats) -> None:
        self.compared, self.gate = compared, Gate(compared.bundle)
        self.gate.engine.machine.temperature_state.heat[...] = heats.get(task.age, 0.0)
        update_temperature(self.gate.engine.machine.temperature_state)
        tracker = Tracker(self.gate, TRACKED, LIMITS)
        pd = PD(self.gate, TRACKED, LIMITS, **compared.pd)
        self.hedge = Hedge(self.gate, tracker, pd, LIMITS, **compared.hedge)
        self.targets = np.vstack([task.targets, task.targets[-1]])[1:]
        self.slowdown = np.broadcast_to(task.slowdown, TICKS).tolist()
        self.applied = self.pending = np.zeros(SEGMENTS)
        self.load, self.weight, self.ready = 0.0, 0.0, -1
        self.weights, self.missed = np.zeros(TICKS), np.zeros(TICKS, np.bool_)

    def tick(self, tick: int, sensors: Floats) -> Floats:
        """A cycle that overruns leaves the old command on, and the ticks that it covers are skipped."""
        if tick > self.ready:
            decision = self.gate.step(sensors, self.applied, 1000 / RATE_HZ * self.load, int(self.load))
            self.weight = self.compared.weight(decision.weight)
            self.pending = self.hedge(self.weight, sensors, self.targets[tick:])
            self.load = self.slowdown[tick] * load_at(self.weight)
            self.ready = tick + int(self.load)
        if tick == self.ready:
            self.applied = self.pending
        self.weights[tick], self.missed[tick] = self.weight, self.load >= 1
        return self.applied


def _stacked(values: Sequence[object]) -> Floats:
    return np.stack([np.broadcast_to(np.asarray(each), (TICKS, SEGMENTS)) for each in values], axis=1)


def run_tasks(compared: ComparedPolicy, tasks: Sequence[Task], heats: Heats) -> list[Course]:
    """Simulate the tasks as one batch. A task's noise and wear are the same under every policy."""
    robots = Simulator(aged(np.array([task.age for task in tasks])), [task.seed for task in tasks])
    computers = [_Computer(compared, task, heats) for task in tasks]
    gain = _stacked([task.sensor_gain for task in tasks])
    wear = [
        _stacked([getattr(task.wear, name) for task in tasks]) for name in ("leak", "stiffness", "occlusion")
    ]
    commands, tips = np.empty((TICKS, len(tasks), SEGMENTS)), np.empty((TICKS, len(tasks), 2))
    for tick in range(TICKS):
        sensors, tips[tick] = robots.sensors, robots.truth[:, -2:]
        sensors[:, :SEGMENTS] *= gain[tick]
        commands[tick] = [computer.tick(tick, row) for computer, row in zip(computers, sensors, strict=True)]
        robots.step(commands[tick], Wear(*(each[tick] for each in wear)))
    errors = [np.linalg.norm(tips[:, i] - task.path[:, -2:], axis=1) for i, task in enumerate(tasks)]
    return [
        Course(error, commands[:, i], computer.weights, computer.missed)
        for i, (error, computer) in enumerate(zip(errors, computers, strict=True))
    ]


@dataclass(frozen=True)
class EpisodeResult:
    condition: str
    detail: str
    error_mm: float
    """RMS, at the tip."""
    astray: bool
    watchdog: bool
    peak_jerk: float
    """kPa/s³: the largest third difference of any command."""
    fallbacks: int
    """How often the weight fell to 0."""
    fallback_share: float

    @property
    def failed(self) -> bool:
        return self.astray or self.watchdog


Outcomes = Sequence[EpisodeResult]


def judge(task: Task, course: Course) -> EpisodeResult:
    scored = slice(SETTLING_TICKS, None)
    return EpisodeResult(
        task.condition,
        task.detail,
        error_mm=1000 * float(np.sqrt(np.mean(np.square(course.error_m[scored])))),
        astray=went_astray(course.error_m),
        watchdog=tripped_watchdog(course.missed),
        peak_jerk=float(np.abs(np.diff(course.commands[scored], 3, axis=0)).max()) * RATE_HZ**3,
        fallbacks=int(np.sum(np.diff(1 * (course.weight[scored] == 0)) > 0)),
        fallback_share=float(np.mean(course.weight[scored] == 0)),
    )


def _run_batch(field: Mapping[str, ComparedPolicy], heats: Heats, seeds: Sequence[int]) -> list[Outcomes]:
    tasks, outcomes = [make_task(seed) for seed in seeds], []
    with threadpool_limits(1):
        for each in field.values():
            own = [task for task in tasks if task.condition in each.conditions]
            outcomes.append(list(map(judge, own, run_tasks(each, own, heats))) if own else [])
    return list(outcomes)


def compare(
    field: Mapping[str, ComparedPolicy], seeds: Sequence[int], mapper: Mapper = on_all_cores
) -> dict[str, list[EpisodeResult]]:
    """Run every policy on the same episodes, and return the results in order. The policies share one model."""
    count = max(min(len(seeds) // _SMALLEST_BATCH, _ENOUGH_BATCHES), -(-len(seeds) // _LARGEST_BATCH), 1)
    batches = [seeds[len(seeds) * at // count : len(seeds) * (at + 1) // count] for at in range(count)]
    done = list(mapper(partial(_run_batch, field, grow_old(next(iter(field.values())).bundle)), batches))
    return {name: [each for batch in done for each in batch[index]] for index, name in enumerate(field)}
