"""The `recalibrate` section of `params.yaml`."""

from typing import Annotated

from pydantic import Field

from softgate.components.logs.settings import Name
from softgate.components.settings import Section
from softgate.components.twin.interface import Parameter, Range
from softgate.components.twin.loading.settings import StandInWear

STAND_IN = "stand-in"
Program = Annotated[list[str], Field(min_length=1)]


class RecalibrateSettings(Section):
    simulator: Name | Program | None = None
    """Null fits the twin. To fit another simulator: a function as "sim.py:respond", or a program as ["./sim", "-f"]."""
    parameters: dict[Name, Parameter] = Field(default={})
    """That simulator's parameters, such as {"k": {"low": 1, "high": 5, "unit": "N/m", "part": "wrist"}}; or other
    ranges for some of the twin's."""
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
    workers: int | None = Field(default=None, ge=0)
    """The most processes that simulate; null is one for each core, and 0 simulates in Softgate's own process."""
    timeout_s: float | None = Field(default=None, gt=0)
    """After how long a batch of simulations counts as hung; null is twenty times the longest so far."""
    tolerance: float = Field(default=0.05, gt=0, le=1)
    """How far the simulator may be off, in each sensor's standard deviations. Raise it if good logs go unexplained."""
