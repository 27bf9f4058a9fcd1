"""The `twin` section of `params.yaml`."""

from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from softgate.components.logs.settings import Name
from softgate.components.settings import Section
from softgate.components.twin.mjcf_settings import MjcfSettings

BuiltIn = Literal["tentacle"]
BUILT_IN: BuiltIn = "tentacle"
"""The name of the demo robot's twin."""


class TwinSettings(Section):
    simulator: Name | None = None
    """A `Twin` class, or a function that returns one, as "sim.py:MyTwin"; or "tentacle", the demo robot's."""
    arguments: dict[Name, JsonValue] = Field(default={})
    """The keyword arguments of that class or function."""
    mjcf: MjcfSettings | None = None
    """A MuJoCo model, in place of `simulator`: its `file`, `actuators`, `sensors`, `parameters` and `wear`."""
    files: list[Name] = Field(default=[])
    """Other files or folders that it reads, so that an edit is noticed. Imports and includes need no listing."""
    settling_s: float | None = Field(default=None, gt=0)
    """How long it takes to forget that it started from rest; null means 2 s or 40 ticks, whichever is longer."""
    budget_s: float = Field(default=3600.0, gt=0)
    """The robot's time that may be simulated for each set of worn examples. Lower it for a slow simulator."""
    timeout_s: float | None = Field(default=None, gt=0)
    """After how long one call counts as hung; null goes by the simulator's speed so far."""

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if self.simulator and self.mjcf:
            raise ValueError("both simulator and mjcf are set. Keep one, and set the other to null")
        if self.simulator and self.simulator.endswith(".xml"):
            raise ValueError(f"simulator is {self.simulator}, but an MJCF file goes under mjcf, as its file")
        if self.arguments and self.simulator in (None, BUILT_IN):
            raise ValueError(
                "arguments are for a class or function of your own, under simulator. Remove them"
            )
        return self

    @property
    def name(self) -> str | None:
        """None if the section names no twin."""
        return self.mjcf.file if self.mjcf else self.simulator


class StandInWear(Section):
    kind: Literal["leak", "stiffness", "occlusion"]
    """The kind of wear."""
    part: Literal["segment1", "segment2", "segment3", "segment4"]
    """The worn segment."""
    severity: float = Field(ge=-2, le=2)
    """As a share of the kind's limit."""
