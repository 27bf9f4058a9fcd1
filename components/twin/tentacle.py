"""The demo robot's twin, and the stand-in that plays the robot itself."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from softgate.components.logs.episodes import Corpus
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS
from softgate.components.twin.interface import Floats, Parameter, Robots, Twin, WearShift
from softgate.components.twin.kernel import SEGMENTS
from softgate.components.twin.robot import NOMINAL, PARTS, STAND_IN, Robot
from softgate.components.twin.simulator import HEALTHY, Simulator, Wear
from softgate.components.twin.tasks import StandInCourse
from softgate.components.twin.wear import LIMITS, segment_wear, wear_of_amounts
from softgate.edge.errors import InputError
from softgate.edge.faults import Fault

_EACH = {
    "stiffness": (0.65, 1.65, "N m/rad"),
    "valve_flow": (0.35, 1.35, "kPa/s"),
}
"""As factors on the nominal twin's."""

PARAMETERS: Mapping[str, Parameter] = {
    **{
        f"{part}.{name}": Parameter(
            low=round(low * value, 4), high=round(high * value, 4), nominal=value, unit=unit, part=part
        )
        for name, (low, high, unit) in _EACH.items()
        for part, value in zip(PARTS, getattr(NOMINAL, name), strict=True)
    },
    **{
        f"{part}.leak": Parameter(low=0.0, high=0.4, nominal=0.0, unit="of the valve's area", part=part)
        for part in PARTS
    },
    "valve_lag": Parameter(low=0.015, high=0.06, nominal=0.025, unit="s"),
    "hardening": Parameter(low=0.2, high=0.9, nominal=0.5, unit="1/rad²"),
    "relaxation": Parameter(low=0.1, high=0.5, nominal=0.25, unit="of the stiffness"),
    "payload": Parameter(low=-0.005, high=0.03, nominal=0.0, unit="kg"),
    "tilt": Parameter(low=-0.06, high=0.06, nominal=0.0, unit="rad"),
}
FAULTS = tuple(Fault(kind, part) for kind in LIMITS for part in PARTS)

_UNFITTED = {"valve_band": 0.1, "swelling": 0.15, "damping": 0.15, "friction": 0.15, "relaxation_time": 0.2}
"""Drawn afresh for each run with this relative standard deviation, so the fit does not rely on their nominal values."""
_SUPPLY_KPA = (140.0, 210.0)

_UNCERTAIN = (
    "valve_lag",
    "valve_flow",
    "mass",
    "actuation",
    "stiffness",
    "hardening",
    "damping",
    "relaxation",
    "relaxation_time",
    "friction",
)
_NEVER_FITTED = ("damping", "relaxation_time", "friction")
_LOG_STD = 0.08  # of each uncertain parameter
_SETTLING_TICKS = round(2 * RATE_HZ)


def robot_with(values: Mapping[str, ArrayLike]) -> tuple[Robot, Wear]:
    """Each of `PARAMETERS` is a number, or (robots,). The wear holds the leaks."""

    def each(name: str) -> np.ndarray:
        return np.stack([values[f"{part}.{name}"] for part in PARTS], axis=-1)

    def all_alike(name: str) -> np.ndarray:
        return np.asarray(values[name])[..., None]

    robot = replace(
        NOMINAL,
        stiffness=each("stiffness"),
        valve_flow=each("valve_flow"),
        valve_lag=all_alike("valve_lag"),
        hardening=all_alike("hardening"),
        relaxation=all_alike("relaxation"),
        mass=np.asarray(NOMINAL.mass) + all_alike("payload") * (np.array(PARTS) == PARTS[-1]),
        tilt=values["tilt"],
    )
    return robot, Wear(leak=each("leak"))


def stand_in_wear(faults: Iterable[tuple[Fault, float, float]]) -> Wear:
    """Several faults at once, each with its severity and its kind's limit."""
    leak, stiffness, passing = np.zeros((1, SEGMENTS)), np.ones((1, SEGMENTS)), np.ones((1, SEGMENTS))
    for fault, severity, limit in faults:
        wear = segment_wear(STAND_IN, fault.kind, PARTS.index(str(fault.part)), np.array([severity]), limit)
        leak, stiffness = leak + np.asarray(wear.leak), stiffness * np.asarray(wear.stiffness)
        passing = passing * (1 - np.asarray(wear.occlusion))
    return Wear(leak, stiffness, 1 - passing)


class Tentacle(Twin):
    """With the channels of `logs`, in their order; or else with all its own. `key` is where params.yaml names it."""

    rate_hz = RATE_HZ
    parameters = PARAMETERS
    faults = FAULTS

    def __init__(self, logs: Corpus | None = None, key: str = "twin.simulator") -> None:
        self.commands, self.sensors = (logs.commands, logs.sensors) if logs else (COMMANDS, SENSORS)
        if logs and (
            logs.rate_hz != RATE_HZ or set(logs.steered) != set(COMMANDS) or set(logs.sensors) - set(SENSORS)
        ):
            raise InputError(
                f"params.yaml: {key} names the tentacle, which runs at {RATE_HZ:g} Hz with the commands "
                f"{', '.join(COMMANDS)} and sensors among {', '.join(SENSORS)}. These logs differ. Set it to null."
            )
        self.parts = dict(zip(PARTS, COMMANDS, strict=True))
        self.inputs = [self.commands.index(name) for name in COMMANDS]
        """Where the logs have each of the simulator's commands."""
        self.outputs = [SENSORS.index(name) for name in self.sensors]
        """Where the simulator has each of the logs' sensors."""

    def _switched_on(self, theta: Floats, rng: np.random.Generator) -> tuple[Simulator, Floats]:
        """With the leaks that even a healthy one has, (robots, 4)."""
        robot, wear = robot_with(dict(zip(PARAMETERS, theta.T, strict=True)))
        shape = len(theta), SEGMENTS
        drawn = {
            name: getattr(robot, name) * rng.lognormal(0, spread, shape) for name, spread in _UNFITTED.items()
        }
        robot = replace(robot, supply=rng.uniform(*_SUPPLY_KPA, len(theta)), **drawn)
        return Simulator(robot, rng.integers(2**63, size=len(theta))), np.asarray(wear.leak)

    def rollout(self, theta: Floats, commands: Floats, wear: Floats, rng: np.random.Generator) -> Floats:
        simulator, leaks = self._switched_on(theta, rng)
        worn = _wear(wear if wear.any() else wear[:1], leaks[:, None])
        readings = simulator.run(commands[:, self.inputs], worn).sensors
        return readings if self.sensors == SENSORS else readings[..., self.outputs]

    def start(self, theta: Floats, rng: np.random.Generator) -> Robots:
        return _Tentacles(self, *self._switched_on(theta, rng))

    def own_shift(self, fitted: Sequence[Mapping[str, float]]) -> WearShift:
        return _PairedShift(self, fitted)

    def own_course(self) -> StandInCourse | None:
        return StandInCourse() if (self.sensors, self.commands) == (SENSORS, COMMANDS) else None

    def stand_in(self, commands: Floats, wear: Wear, seed: int) -> Floats:
        """What the robot itself reads under `commands`, from rest: (ticks, sensors)."""
        return Simulator(STAND_IN, [seed]).run(commands[:, self.inputs], wear).sensors[0][:, self.outputs]


def _wear(amounts: Floats, leaks: Floats) -> Wear:
    """`amounts` has a column for each of `FAULTS`."""
    wear = wear_of_amounts(NOMINAL, *np.split(amounts, len(LIMITS), axis=-1))
    return replace(wear, leak=leaks + np.asarray(wear.leak))


class _Tentacles:
    def __init__(self, twin: Tentacle, simulator: Simulator, leaks: Floats) -> None:
        self._twin, self._simulator, self._leaks = twin, simulator, leaks

    def read(self) -> Floats:
        return self._simulator.sensors[:, self._twin.outputs]

    def step(self, commands: Floats, wear: Floats) -> None:
        self._simulator.step(commands[:, self._twin.inputs], _wear(wear, self._leaks))


class _PairedShift:
    """The worn run branches off the healthy one, and both are compared before their sensors add any flaw."""

    def __init__(self, twin: Tentacle, fitted: Sequence[Mapping[str, float]]) -> None:
        self._twin, self._fitted = twin, [robot_with(each) for each in fitted]

    def _draw(self, rng: np.random.Generator) -> tuple[Robot, Wear]:
        """A healthy robot, and the small leaks that even it has."""
        robot, leaks = self._fitted[rng.integers(len(self._fitted))] if self._fitted else (NOMINAL, HEALTHY)
        names = _NEVER_FITTED if self._fitted else _UNCERTAIN
        drawn = {name: getattr(robot, name) * rng.lognormal(0, _LOG_STD, SEGMENTS) for name in names}
        return replace(robot, **drawn), leaks

    def __call__(
        self,
        commands: Floats,
        faults: Sequence[Fault],
        severity: Floats,
        limit: float,
        rng: np.random.Generator,
    ) -> Floats:
        commands = np.pad(commands[:, self._twin.inputs], ((_SETTLING_TICKS, 0), (0, 0)), "edge")
        shifts = [self._shift(commands, fault, severity, limit, rng) for fault in faults]
        return sum(shifts[1:], shifts[0])[_SETTLING_TICKS:, self._twin.outputs]

    def _shift(
        self, commands: Floats, fault: Fault, severity: Floats, limit: float, rng: np.random.Generator
    ) -> Floats:
        (robot, leaks), first = self._draw(rng), int(np.argmax(severity != 0))
        # Wear that is there from the first row was there while the twin settled, too.
        start = first + _SETTLING_TICKS if first else 0
        severity = np.pad(severity, (_SETTLING_TICKS, 0), "edge")[start:]
        healthy = Simulator(robot, [int(rng.integers(2**32))])
        healthy.run(commands[max(start - 2 * _SETTLING_TICKS, 0) : start], leaks)
        wear = segment_wear(robot, fault.kind, PARTS.index(str(fault.part)), severity, limit)
        wear = replace(wear, leak=np.add(wear.leak, leaks.leak))
        shift = np.zeros((len(commands), len(SENSORS)))
        shift[start:] = healthy.copy().run(commands[start:], wear).truth[0]
        shift[start:] -= healthy.run(commands[start:], leaks).truth[0]
        latency = round(float(np.asarray(robot.camera_latency)) * RATE_HZ)
        shift[latency:, SEGMENTS:] = shift[: len(shift) - latency, SEGMENTS:].copy()
        return shift
