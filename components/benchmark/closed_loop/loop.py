"""Running episodes through the public gate and controllers, a batch of robots in step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softgate.components.benchmark.closed_loop.policies import Contender
from softgate.components.twin.demo import RATE_HZ, SENSORS, demo_episode
from softgate.components.twin.kernel import SEGMENTS
from softgate.components.twin.robot import STAND_IN
from softgate.components.twin.simulator import Simulator, Wear
from softgate.components.twin.tasks import AGES, TICKS, Task, aged, load_at
from softgate.edge.bundle import Bundle
from softgate.edge.engine import Engine
from softgate.edge.gate import Gate
from softgate.edge.hedge import Hedge
from softgate.edge.pd import PD
from softgate.edge.temperature import follow_heat
from softgate.edge.tracker import Tracker

Floats = NDArray[np.float64]
Heats = Mapping[float, Floats]

TRACKED, LIMITS = SENSORS[SEGMENTS:], (0.0, float(np.asarray(STAND_IN.command_limit)))
_GROWING_OLD_S, _GROWING_OLD_SEED = 300.0, 5_000_000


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
    """How warm a gate is at each age, since an old robot's gate has aged with it."""
    engine, found = Engine(bundle, recalibrate=True), {}
    for index, age in enumerate(AGES):
        episode = demo_episode(_GROWING_OLD_SEED + index, _GROWING_OLD_S, robot=aged(age))
        engine.reset()
        engine.replay(episode.sensors, episode.last_commands)
        found[age] = engine.machine.warmth.heat.copy()
    return found


class _Computer:
    """One robot's control loop, on a processor that may be too slow for it."""

    def __init__(self, contender: Contender, task: Task, heats: Heats) -> None:
        self.contender, self.gate = contender, Gate(contender.bundle)
        self.gate.engine.machine.warmth.heat[...] = heats.get(task.age, 0.0)
        follow_heat(self.gate.engine.machine.warmth)
        tracker = Tracker(self.gate, TRACKED, LIMITS)
        pd = PD(self.gate, TRACKED, LIMITS, **contender.pd)
        self.hedge = Hedge(self.gate, tracker, pd, LIMITS, **contender.hedge)
        self.targets = np.vstack([task.targets, task.targets[-1]])[1:]
        self.slowdown = np.broadcast_to(task.slowdown, TICKS).tolist()
        self.applied = self.pending = np.zeros(SEGMENTS)
        self.load, self.weight, self.ready = 0.0, 0.0, -1
        self.weights, self.missed = np.zeros(TICKS), np.zeros(TICKS, np.bool_)

    def tick(self, tick: int, sensors: Floats) -> Floats:
        """A cycle that overruns leaves the old command on, and the ticks that it covers are skipped."""
        if tick > self.ready:
            decision = self.gate.step(sensors, self.applied, 1000 / RATE_HZ * self.load, int(self.load))
            self.weight = self.contender.weight(decision.weight)
            self.pending = self.hedge(self.weight, sensors, self.targets[tick:])
            self.load = self.slowdown[tick] * load_at(self.weight)
            self.ready = tick + int(self.load)
        if tick == self.ready:
            self.applied = self.pending
        self.weights[tick], self.missed[tick] = self.weight, self.load >= 1
        return self.applied


def _stacked(values: Sequence[object]) -> Floats:
    return np.stack([np.broadcast_to(np.asarray(each), (TICKS, SEGMENTS)) for each in values], axis=1)


def run_tasks(contender: Contender, tasks: Sequence[Task], heats: Heats) -> list[Course]:
    """A task's noise and wear are the same under every contender."""
    robots = Simulator(aged(np.array([task.age for task in tasks])), [task.seed for task in tasks])
    computers = [_Computer(contender, task, heats) for task in tasks]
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
    return [
        Course(
            np.linalg.norm(tips[:, i] - task.path[:, -2:], axis=1),
            commands[:, i],
            computer.weights,
            computer.missed,
        )
        for i, (task, computer) in enumerate(zip(tasks, computers, strict=True))
    ]
