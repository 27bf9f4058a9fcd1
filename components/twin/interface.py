"""What Softgate asks of a simulator that is to be a robot's twin."""

from collections.abc import Mapping, Sequence
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from softgate.components.logs.settings import Name
from softgate.components.settings import Section
from softgate.components.twin.course import Course
from softgate.edge.faults import Fault

Floats = NDArray[np.float64]


class Range(Section):
    low: float
    """The least value."""
    high: float
    """The greatest value."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if not self.low < self.high:
            raise ValueError(f"low ({self.low:g}) must be under high ({self.high:g})")
        return self


class Parameter(Range):
    """A number of the simulator's that is not known exactly."""

    unit: str = ""
    """Shown in the findings."""
    part: Name | None = None
    """The part of the robot that it describes."""
    nominal: float | None = None
    """The best guess before any fit. Null is the middle of the range."""
    log: bool = False
    """Whether every factor of ten within the range is as likely as any other."""
    nuisance: bool = False
    """Whether it is drawn afresh for each run, and never inferred."""

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.log and self.low <= 0:
            raise ValueError(f"low ({self.low:g}) must be above 0 where log is true")
        if self.nominal is not None and not self.low <= self.nominal <= self.high:
            raise ValueError(f"nominal ({self.nominal:g}) must be from low to high")
        return self

    @property
    def guess(self) -> float:
        if self.nominal is not None:
            return self.nominal
        return float(np.sqrt(self.low * self.high)) if self.log else (self.low + self.high) / 2


class Robots(Protocol):
    """A batch of simulated robots that advance a tick at a time."""

    def read(self) -> Floats:
        """Return the present readings, (robots, sensors)."""

    def step(self, commands: Floats, wear: Floats) -> None:
        """Advance one tick under `commands`, (robots, commands), and `wear`, (robots, faults)."""


class WearShift(Protocol):
    def __call__(
        self,
        commands: Floats,
        faults: Sequence[Fault],
        severity: Floats,
        limit: float,
        rng: np.random.Generator,
    ) -> Floats:
        """What `faults` add to the readings, (ticks, sensors), at `severity` (ticks,) times their `limit`."""


class Twin:
    """A simulator of your robot. Set the attributes, and write `rollout` or `start`.

    Everything is in the logs' units. Sensor noise may be left out, since Softgate measures it in the logs.

    Attributes:
        rate_hz: Ticks in a second. It must be the control rate.
        commands: The names of the commands, as the logs have them.
        sensors: The names of the sensors. Every sensor of the workspace must be among them.
        parameters: The columns of `theta`, in order.
        faults: The wear that it can show: the columns of `wear`, in order. Each amount is in the unit of that kind's
            entry under `wear.limits`, and 0 is healthy.
        parts: The command that drives each part. It is needed only for a part of `faults` that is named neither as
            under `wear.parts` nor after its command.
    """

    rate_hz: float
    commands: Sequence[str]
    sensors: Sequence[str]
    parameters: Mapping[str, Parameter] = {}
    faults: Sequence[Fault] = ()
    parts: Mapping[str, str] = {}

    def rollout(self, theta: Floats, commands: Floats, wear: Floats, rng: np.random.Generator) -> Floats:
        """Simulate one robot for each row of `theta`, from rest.

        Args:
            theta: (robots, parameters).
            commands: (ticks, commands), for every robot alike.
            wear: (ticks, faults), for every robot alike.
            rng: The only source of chance.

        Returns:
            (robots, ticks, sensors). Row k is read before row k's command is applied.
        """
        robots, count = self.start(theta, rng), len(theta)
        readings = np.empty((count, len(commands), len(self.sensors)))
        for tick in range(len(commands)):
            readings[:, tick] = robots.read()
            robots.step(np.tile(commands[tick], (count, 1)), np.tile(wear[tick], (count, 1)))
        return readings

    def start(self, theta: Floats, rng: np.random.Generator) -> Robots:
        """Make one robot at rest for each row of `theta`. Only the closed-loop benchmark needs this."""
        raise NotImplementedError(f"{type(self).__name__} cannot be stepped")

    @property
    def steps(self) -> bool:
        """Whether it has `start`."""
        return type(self).start is not Twin.start

    def own_shift(self, fitted: Sequence[Mapping[str, float]]) -> WearShift | None:
        """A built-in twin's quicker way to the effect of wear than two rollouts. `fitted` are posterior draws."""
        return None

    def own_course(self) -> Course | None:
        """A built-in twin's own closed-loop episodes, in place of those that are made from the logs."""
        return None
