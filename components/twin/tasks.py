"""The tentacle's closed-loop episodes, on the stand-in robot. They were fixed before the gates were tuned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode
from softgate.components.twin.course import (
    SENSOR,
    SENSOR_LIMIT,
    Floats,
    Rules,
    draw_onset,
    draw_severity,
    draw_throttling,
)
from softgate.components.twin.demo import SENSORS, demo_episode
from softgate.components.twin.kernel import RATE_HZ, SEGMENTS
from softgate.components.twin.operation import Operation
from softgate.components.twin.robot import STAND_IN, Robot
from softgate.components.twin.simulator import HEALTHY, Simulator, Wear
from softgate.components.twin.wear import LIMITS, segment_wear
from softgate.edge.faults import STIFFNESS
from softgate.edge.trust.weight import Easing

CONDITIONS = ("healthy", "ageing", "ambiguous", "faulty", "throttled")
TICKS = 2000
RULES = Rules(
    robot="tentacle",
    conditions=CONDITIONS,
    ticks=TICKS,
    settling=200,
    tracked=SENSORS[SEGMENTS:],
    limits=(0.0, float(np.asarray(STAND_IN.command_limit))),
    tolerance=12.0,
    unit="mm",
    judged="the tip",
    jerk_scale=1e-6,
    jerk_unit="GPa/s³",
    binary=(39.0, Easing(release=0.8, hold_s=0.05)),  # from `benchmarks/gate_tuning.py`
)

AGES = (0.2, 0.4, 0.6, 0.8, 1.0)
AGEING_S = 3600.0
"""The operating time in which a robot goes from new to the age of 1."""

_REGIMES = ("wander", "pick_and_place")
_REACH = 0.8  # of the working pressure, so that a worn robot has some left to make up with
_GROWING_OLD_S, _GROWING_OLD_SEED = 300.0, 5_000_000


def aged(age: float | NDArray[np.float64]) -> Robot:
    """The stand-in, healthy but older all over: at 1, 4% stiffer, with 30% more friction and 50% more noise.

    An array of ages gives a batch.
    """
    whole = np.asarray(age)
    each = whole[..., None]
    return replace(
        STAND_IN,
        stiffness=np.multiply(STAND_IN.stiffness, 1 + 0.04 * each),
        friction=np.multiply(STAND_IN.friction, 1 + 0.3 * each),
        pressure_noise=np.multiply(STAND_IN.pressure_noise, 1 + 0.5 * each),
        camera_noise=np.multiply(STAND_IN.camera_noise, 1 + 0.5 * whole),
    )


@dataclass(frozen=True)
class Task:
    """Every array has a row for each tick."""

    seed: int
    condition: str
    detail: str
    """The kind of wear, or whether the throttling is sudden or gradual."""
    path: NDArray[np.float64]
    """(ticks, 8) m: where the segments' ends should be. A new robot can follow it exactly."""
    onset: int = TICKS
    age: float = 0.0
    wear: Wear = HEALTHY
    sensor_gain: NDArray[np.float64] | float = 1.0
    """(ticks, 4): on the pressure readings"""
    slowdown: NDArray[np.float64] | float = 1.0
    """(ticks,): how much longer than usual the processor takes"""

    @property
    def targets(self) -> NDArray[np.float64]:
        """(ticks, 8): what a noiseless camera would read on the path, through its lens and after its latency."""
        ends = self.path.reshape(TICKS, SEGMENTS, 2)
        seen = ends * (1 + np.multiply(STAND_IN.lens_distortion, np.square(ends).sum(axis=2, keepdims=True)))
        latency = round(float(np.asarray(STAND_IN.camera_latency)) * RATE_HZ)
        return seen.reshape(TICKS, -1)[np.maximum(np.arange(TICKS) - latency, 0)]


def _worn(task: Task, rng: np.random.Generator) -> Task:
    """A sudden fault in one segment, or in its pressure sensor."""
    kind, segment = str(rng.choice([*LIMITS, SENSOR])), int(rng.integers(SEGMENTS))
    severity = draw_severity(task.condition, task.onset, TICKS, rng)
    if kind == SENSOR:
        gain = 1 - SENSOR_LIMIT * severity[:, None] * (np.arange(SEGMENTS) == segment)
        return replace(task, detail=kind, sensor_gain=gain)
    direction = rng.choice((-1.0, 1.0)) if kind == STIFFNESS else 1.0
    return replace(
        task, detail=kind, wear=segment_wear(STAND_IN, kind, segment, direction * severity, LIMITS[kind])
    )


def make_task(seed: int) -> Task:
    """Draw one closed-loop episode of 10 s.

    Args:
        seed: consecutive seeds take the `CONDITIONS` in turn.

    Returns:
        The path to follow, and the wear, age or throttling that goes with it.
    """
    rng, condition = np.random.default_rng(seed), CONDITIONS[seed % len(CONDITIONS)]
    commands = _REACH * Operation(seed, _REGIMES).take(TICKS)
    path = Simulator(replace(STAND_IN, disturbance=0.0), [seed]).run(commands).truth[0, :, SEGMENTS:]
    task = Task(seed, condition, "", path)
    if condition == "healthy":
        return task
    if condition == "ageing":
        return replace(task, age=float(rng.choice(AGES)))
    task = replace(task, onset=draw_onset(TICKS, rng))
    if condition != "throttled":
        return _worn(task, rng)
    detail, slowdown = draw_throttling(task.onset, TICKS, rng)
    return replace(task, detail=detail, slowdown=slowdown)


def _stacked(values: Sequence[object]) -> Floats:
    return np.stack([np.broadcast_to(np.asarray(each), (TICKS, SEGMENTS)) for each in values], axis=1)


class _StandIns:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._robots = Simulator(aged(np.array([task.age for task in tasks])), [task.seed for task in tasks])
        self._gain = _stacked([task.sensor_gain for task in tasks])
        self._tips = np.stack([task.path[:, -2:] for task in tasks], axis=1)
        self._wear = [
            _stacked([getattr(task.wear, name) for task in tasks])
            for name in ("leak", "stiffness", "occlusion")
        ]

    def read(self, tick: int) -> tuple[Floats, Floats, Floats]:
        sensors, off = self._robots.sensors, self._robots.truth[:, -2:] - self._tips[tick]
        sensors[:, :SEGMENTS] *= self._gain[tick]
        return sensors, sensors[:, :0], 1000 * np.hypot(*off.T)

    def step(self, tick: int, commands: Floats) -> None:
        self._robots.step(commands, Wear(*(each[tick] for each in self._wear)))


class StandInCourse:
    rules = RULES

    def trial(self, seed: int) -> Task:
        return make_task(seed)

    def start(self, trials: Sequence[Task]) -> _StandIns:
        return _StandIns(trials)

    def pasts(self) -> Mapping[float, Episode]:
        return {
            age: demo_episode(_GROWING_OLD_SEED + index, _GROWING_OLD_S, robot=aged(age))
            for index, age in enumerate(AGES)
        }
