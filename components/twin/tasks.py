"""The closed-loop episodes: what the tentacle must do, what goes wrong, and what counts as failure.

These definitions were fixed before the gates were tuned. Tune on `TUNING`, and publish from `SCORING`.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from softgate.components.twin.kernel import RATE_HZ, SEGMENTS
from softgate.components.twin.operation import Operation
from softgate.components.twin.robot import STAND_IN, Robot
from softgate.components.twin.simulator import HEALTHY, Simulator, Wear
from softgate.components.twin.wear import LIMITS, segment_wear
from softgate.edge.faults import STIFFNESS

TUNING, VALIDATION, SCORING = 3_000_000, 3_500_000, 4_000_000
"""The first seeds of three sets of episodes that share nothing."""
CONDITIONS = ("healthy", "ageing", "ambiguous", "faulty", "throttled")
TICKS, SETTLING_TICKS = 2000, 200
"""An episode lasts 10 s from rest, and its first second is not scored."""

ASTRAY_M, ASTRAY_TICKS = 0.012, 50
"""A task fails if over any 0.25 s the tip's RMS distance from its path passes 12 mm. That is the most whole millimetres
at which the binary gate fails 6% of the tuning episodes, and fewer failures could not tell two gates apart."""
WATCHDOG_TICKS, WATCHDOG_WINDOW = 20, 200
"""It also fails if over 20 ticks in any second get no command in time, which trips the valve driver's watchdog."""
LOOP_LOAD, MODEL_LOAD = 0.1, 0.25
"""The shares of a period that a cool processor spends on the loop, and on the model-based controller if it runs."""
FIXED_LOAD = 0.4
"""The share of the controller's load that stays at any weight above 0, rounded up from `Tracker`'s 0.28 to 0.39."""

AGES = (0.2, 0.4, 0.6, 0.8, 1.0)
AGEING_S = 3600.0
"""The operating time in which a robot goes from new to the age of 1."""

_REGIMES = ("wander", "pick_and_place")
_REACH = 0.8  # of the working pressure, so that a worn robot has some left to make up with
_ONSET_S, _PASSING_S = (3.0, 5.0), (1.0, 3.0)
_MILD, _SEVERE = (0.25, 1.0), (1.0, 2.0)  # in the limits of `wear.LIMITS`
_SENSOR, _SENSOR_LIMIT = "sensor", 0.25  # a pressure sensor that reads low by this share
_SLOWDOWN, _HEATING_S, _JITTER = (1.5, 7.0), 3.0, 0.05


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
    """A sudden fault in one segment. Half of the mild ones pass, as a pinched hose or a brush with a wall does."""
    mild, kind = task.condition == "ambiguous", str(rng.choice([*LIMITS, _SENSOR]))
    segment, ticks = int(rng.integers(SEGMENTS)), np.arange(TICKS)
    end = task.onset + rng.uniform(*_PASSING_S) * RATE_HZ if mild and rng.random() < 0.5 else TICKS
    severity = rng.uniform(*(_MILD if mild else _SEVERE)) * ((ticks >= task.onset) & (ticks < end))
    if kind == _SENSOR:
        gain = 1 - _SENSOR_LIMIT * severity[:, None] * (np.arange(SEGMENTS) == segment)
        return replace(task, detail=kind, sensor_gain=gain)
    direction = rng.choice((-1.0, 1.0)) if kind == STIFFNESS else 1.0
    return replace(
        task, detail=kind, wear=segment_wear(STAND_IN, kind, segment, direction * severity, LIMITS[kind])
    )


def _throttled(task: Task, rng: np.random.Generator) -> Task:
    gradual, peak = rng.random() < 0.5, np.exp(rng.uniform(*np.log(_SLOWDOWN)))
    heat = ((np.arange(TICKS) - task.onset + 1) / (_HEATING_S * RATE_HZ if gradual else 1)).clip(0, 1)
    slowdown = (1 + (peak - 1) * heat) * rng.lognormal(0, _JITTER, TICKS)
    return replace(task, detail="gradual" if gradual else "sudden", slowdown=slowdown)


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
    task = replace(task, onset=round(rng.uniform(*_ONSET_S) * RATE_HZ))
    return _throttled(task, rng) if condition == "throttled" else _worn(task, rng)


def load_at(weight: float) -> float:
    """The share of a period that a cycle takes on a cool processor."""
    return LOOP_LOAD + (MODEL_LOAD * (FIXED_LOAD + (1 - FIXED_LOAD) * weight) if weight else 0.0)


def went_astray(error_m: NDArray[np.float64]) -> bool:
    """`error_m` (ticks,) is the tip's distance from its path."""
    squares = np.convolve(np.square(error_m[SETTLING_TICKS:]), np.ones(ASTRAY_TICKS), "valid")
    return bool(squares.max() > ASTRAY_TICKS * ASTRAY_M**2)


def tripped_watchdog(missed: NDArray[np.bool_]) -> bool:
    """`missed` (ticks,) marks the ticks that got no command in time."""
    return bool(np.convolve(missed, np.ones(WATCHDOG_WINDOW), "valid").max() > WATCHDOG_TICKS)
