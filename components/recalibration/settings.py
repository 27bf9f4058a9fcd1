"""The `recalibrate` section of `params.yaml`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from softgate.components.logs.settings import Name
from softgate.components.settings import Section

TENTACLE, STAND_IN = "tentacle", "stand-in"
Program = Annotated[list[str], Field(min_length=1)]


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
    unit: str = ""
    """Shown in the findings."""
    part: Name | None = None
    """The part of the robot that it describes."""


class StandInWear(Section):
    kind: Literal["leak", "stiffness", "occlusion"]
    """The kind of wear."""
    part: Literal["segment1", "segment2", "segment3", "segment4"]
    """The worn segment."""
    severity: float = Field(ge=-2, le=2)
    """As a share of the kind's limit."""


class RecalibrateSettings(Section):
    simulator: Name | Program | None = None
    """ "tentacle", a function as "sim.py:respond", or a program as ["./sim", "--fast"]."""
    parameters: dict[Name, Parameter] = Field(default={})
    """Your own simulator's parameters, such as {"k": {"low": 1, "high": 5, "unit": "N/m", "part": "wrist"}}."""
    robot: Name | None = None
    """What runs a probe: a function as "rig.py:run", or "stand-in"; null hands out a file and waits for its log."""
    stand_in_wear: list[StandInWear] = Field(default=[])
    """Such as [{"kind": "stiffness", "part": "segment2", "severity": 1}], in shares of the limits under `wear`."""
    safe: dict[Name, Range] = Field(default={})
    """What probes may command, such as {"u1": {"low": 0, "high": 80}}. Others keep to the training logs' range."""
    max_slew: float | None = Field(default=None, gt=0)
    """The fastest that a probe may move a command, in its units a second; null is the fastest in the training logs."""
    probe_s: float | None = Field(default=None, gt=0)
    """How long a probe lasts; null means 4 s or 100 ticks, whichever is longer."""
    max_probes: int = Field(default=5, ge=1, le=100)
    """A recalibration stops after this many probes."""
    min_gain: float = Field(default=0.5, ge=0)
    """It stops sooner if the best probe would give less information than this, in nats."""
    simulations: int = Field(default=10_000, ge=200)
    """The simulations for each probe. Lower it for a slow simulator."""
    tolerance: float = Field(default=0.05, gt=0, le=1)
    """How far the simulator may be off, in each sensor's standard deviations. Raise it if good logs go unexplained."""
