"""How days, runs and sensors differ on a healthy rig.

The sizes follow the healthy logs of four real rigs. Spreads are standard deviations.

| Log | Measured | Used for |
|---|---|---|
| pneumatic arm | Pressure gain 1 to 2.4% between days and up to 1.3% between runs | `HOBBY` |
| | Pressure offset 1.5 to 4% of span between days, mostly 0.4% between runs | `HOBBY` |
| | Pressure noise 0.4 to 0.9% of span by day, in steps of 0.3% | noise |
| | Starting position 1 to 13 mm between days, by axis, which includes creep | `remount` |
| ball screw | Mean current 0.5 to 1.1% between runs, and its noise 5 to 9% | `ELECTRICAL`, noise |
| | Position offset 0.007 mm between runs | `GEOMETRIC` |
| hydraulics | Run means 0.04 to 0.2% apart, and power wanders about as much within a run | `INDUSTRIAL` |
| trunk | Marker noise 0.06 to 0.11 mm; 0.2 to 0.7% of readings repeat the last | noise, dropouts |
| | One-sample jumps of 2 to 9 mm: 16 in 15,000 rows on the worst of five channels | glitches |

Those logs give no temperatures or rotations, and only the arm's are dated. So the temperatures, the rotation, the tasks
and the other grades' spread between days are judgement. The arm's offsets include its regulators' error at rest, so
`HOBBY` takes a little less.
"""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

ROOM_C = 22.0
NOVEL_SHARE = 0.1  # of runs after the training days
GLITCHES_A_TICK = 4e-4
DROPOUTS_A_TICK = 2e-4


class Grade(NamedTuple):
    """Spreads of a sensor's calibration. Offsets are fractions of its span."""

    day_gain: float
    run_gain: float
    day_offset: float
    run_offset: float


HOBBY = Grade(0.015, 0.005, 0.01, 0.003)
ELECTRICAL = Grade(0.008, 0.005, 0.003, 0.002)
INDUSTRIAL = Grade(0.002, 0.001, 0.001, 0.0005)
GEOMETRIC = Grade(0.0003, 0.0001, 0.0003, 0.0001)


class Sensor(NamedTuple):
    name: str
    span: float  # about the range of its readings; this, `noise` and `step` are in the sensor's unit
    noise: float
    grade: Grade
    step: float = 0.0  # of its converter, where that shows
    every: int = 1  # ticks between fresh readings
    marker: int = 0  # shared by the x, y and z of one marker


class Task(NamedTuple):
    amplitude: float  # 1 is the most that ordinary work asks for
    pace: float  # 1 is usual
    mix: np.ndarray  # (3,) shares of steps, ramps and waves
    novel: bool  # work of a kind that the training days lack


def stream(*keys: str | int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(key.encode()) if isinstance(key, str) else key for key in keys])


def draw_task(rig: str, day: int, run: int, may_be_novel: bool) -> Task:
    by_day, by_run = stream(rig, "day's task", day), stream(rig, "run's task", day, run)
    amplitude = by_day.uniform(0.8, 1.0) * by_run.uniform(0.8, 1.0)
    pace = np.exp(by_day.normal(0, 0.1) + by_run.normal(0, 0.12))
    mix = by_run.dirichlet(0.5 + 4 * by_day.dirichlet(np.ones(3)))
    novel = may_be_novel and by_run.random() < NOVEL_SHARE
    return Task(1.1 if novel else amplitude, pace, mix, novel)


@dataclass(frozen=True)
class Conditions:
    """One run's circumstances.

    Each quantity has a stream of its own, drawn in order of time. So neither a fault nor a longer run changes what
    went before.
    """

    rig: str
    day: int
    run: int
    dt: float
    time: np.ndarray  # (ticks,) s
    task: Task
    wear: dict[str, np.ndarray]  # (ticks,) severity of each of the rig's faults

    def of_day(self, quantity: str) -> np.random.Generator:
        return stream(self.rig, "day", quantity, self.day)

    def of_run(self, quantity: str) -> np.random.Generator:
        return stream(self.rig, "run", quantity, self.day, self.run)

    def level(self, quantity: str, by_day: float, by_run: float) -> float:
        """A departure from the usual that lasts the whole run."""
        return self.of_day(quantity).normal(0, by_day) + self.of_run(quantity).normal(0, by_run)

    def wander(self, quantity: str, spread: float, memory_s: float) -> np.ndarray:
        """(ticks,) A stationary Ornstein-Uhlenbeck process."""
        kept = np.exp(-self.dt / memory_s)
        shocks = self.of_run(f"wander of {quantity}").normal(0, spread, len(self.time))
        shocks[1:] *= np.sqrt(1 - kept**2)
        return lfilter([1.0], [1.0, -kept], shocks)

    def temperature_state(self, rise: float, warm_up_s: float) -> np.ndarray:
        """(ticks,) Kelvin above `ROOM_C`, of a rig that starts part warm and settles `rise` above the day's room."""
        to_go = self.of_run("warm-up").random() * np.exp(-self.time / warm_up_s)
        air, kept = self.wander("room", 0.4, 900), np.exp(-self.dt / 60)
        felt = air[0] + lfilter(
            [1 - kept], [1, -kept], air - air[0]
        )  # the rig's mass smooths the air's changes
        return self.level("room", 2.5, 0.7) + felt + rise * (1 - to_go)

    def spells(self, quantity: str, usual_s: float, draws: int) -> tuple[np.ndarray, np.ndarray]:
        """Spells of uneven length: the time into each (ticks,) as a fraction, and its uniforms (ticks, draws)."""
        usual_s /= self.task.pace
        table = self.of_run(quantity).random((int(self.time[-1] / (0.4 * usual_s)) + 2, 1 + draws))
        lengths = usual_s * (0.4 + 1.2 * table[:, 0])
        starts = np.r_[0, np.cumsum(lengths)]
        spell = np.searchsorted(starts, self.time, "right") - 1
        return (self.time - starts[spell]) / lengths[spell], table[spell, 1:]

    def motion(self, channels: int, hold_s: float) -> np.ndarray:
        """(ticks, channels) within ±amplitude: bouts of steps, ramps and waves, and of sweeps in a novel task."""
        through, bout = self.spells("bouts", 8 * hold_s, 2)
        kind = np.searchsorted(np.cumsum(self.task.mix)[:2], bout[:, 0])
        sweeping = self.task.novel & (bout[:, 1] < 0.6)
        hold_s /= self.task.pace
        columns = []
        for channel in range(channels):
            table = self.of_run(f"motion {channel}").random((int(self.time[-1] / (0.4 * hold_s)) + 3, 2))
            knots, levels = np.cumsum(hold_s * (0.4 + 1.2 * table[:, 0])), 2 * table[:, 1] - 1
            turns = np.interp(self.time, np.r_[0, knots], np.arange(len(knots) + 1)) / 2.5
            steps = levels[np.searchsorted(knots, self.time)]
            ramps = np.interp(self.time, knots, levels)
            waves = (0.75 + 0.25 * ramps) * np.sin(2 * np.pi * turns + channel)
            column = np.choose(kind, (steps, ramps, waves))
            column[sweeping] = np.sin(2 * np.pi * (10 * through[sweeping] ** 2 + channel / channels))
            columns.append(column)
        return self.task.amplitude * np.column_stack(columns)

    def delayed(self, signal: np.ndarray, by_s: np.ndarray) -> np.ndarray:
        return np.interp(self.time - by_s, self.time, signal)


def remount(conditions: Conditions, markers: np.ndarray, span: float) -> np.ndarray:
    """Markers (ticks, 3 n) as seen on the day: turned by about a degree, and shifted by 3% of `span` an axis."""
    rng = conditions.of_day("mounting")
    turn = Rotation.from_rotvec(rng.normal(0, 0.6, 3), degrees=True).as_matrix()
    moved = np.einsum("ij,nj->ni", turn, markers.reshape(-1, 3)) + rng.normal(0, 0.03 * span, 3)
    return moved.reshape(markers.shape)


def measure(conditions: Conditions, sensors: tuple[Sensor, ...], truth: np.ndarray) -> np.ndarray:
    """What the logger records of `truth` (ticks, sensors). In a dropout it repeats the last reading."""
    readings = np.empty(truth.shape, order="F")
    for column, sensor in enumerate(sensors):
        readings[:, column] = _read(conditions, sensor, truth[:, column], len(sensors))
    longest = max(3, round(0.4 / conditions.dt))
    for tick, (which, whole, length) in _events(conditions, "dropouts", DROPOUTS_A_TICK):
        hit = sensors[int(which * len(sensors))]
        lost = [whole < 0.3 or each is hit or 0 < each.marker == hit.marker for each in sensors]
        readings[tick + 1 : tick + 3 + int(length * (longest - 1)), lost] = readings[tick, lost]
    return readings


def _read(conditions: Conditions, sensor: Sensor, truth: np.ndarray, among: int) -> np.ndarray:
    name, grade = sensor.name, sensor.grade
    gain = 1 + conditions.level(f"gain of {name}", grade.day_gain, grade.run_gain)
    offset = conditions.level(f"offset of {name}", grade.day_offset, grade.run_offset)
    offset = offset + conditions.wander(f"offset of {name}", grade.run_offset / 2, 300)
    loudness = np.exp(
        conditions.level("noise", 0.15, 0.05) + conditions.level(f"noise of {name}", 0.15, 0.05)
    )
    noise = conditions.of_run(f"readings of {name}").normal(0, sensor.noise * loudness, len(truth))
    reading = gain * truth + sensor.span * offset + noise
    if sensor.every > 1:
        reading = np.repeat(reading[:: sensor.every], sensor.every)[: len(truth)]
    for tick, (size, sign, _) in _events(conditions, f"glitches of {name}", GLITCHES_A_TICK / among):
        reading[tick] += np.copysign(0.02 * 10**size * sensor.span, sign - 0.5)
    return np.round(reading / sensor.step) * sensor.step if sensor.step else reading


def _events(conditions: Conditions, quantity: str, chance: float) -> list[tuple[int, np.ndarray]]:
    """Ticks of a Poisson process that is busier on some days than on others, each with three uniforms."""
    rng = conditions.of_run(f"times of {quantity}")
    chance *= np.exp(conditions.level(quantity, 0.6, 0.4))
    events, tick = [], 0
    while (tick := tick + int(rng.geometric(chance))) < len(conditions.time):
        events.append((tick, rng.random(3)))
    return events
