"""`twin.mjcf` in `params.yaml`: how a MuJoCo model stands for the robot."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from softgate.components.logs.settings import Name
from softgate.components.settings import Section
from softgate.components.twin.interface import Parameter
from softgate.components.wear_kinds import KINDS

Element = Literal["actuator", "body", "equality", "flex", "geom", "joint", "option", "pair", "site", "tendon"]


class Channel(Section):
    """In the logs' units, a channel is `scale` times MuJoCo's value, plus `offset`."""

    name: Name
    """The actuator's or the sensor's name in the file."""
    index: int | None = Field(default=None, ge=0)
    """Which of its values, from 0. Needed if it has several, as a position has."""
    scale: float = 1.0
    """The logs' units in one of MuJoCo's, such as 1000 for mm."""
    offset: float = 0.0
    """What the logs show when MuJoCo's value is 0."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if not self.scale:
            raise ValueError("scale must not be 0")
        return self


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


class ModelField(Section):
    """One field of some of the model's elements."""

    element: Element
    """The kind of element."""
    name: Annotated[list[Name], BeforeValidator(_listed)] = Field(default=[])
    """Their names or patterns, such as "bend*". An option has none."""
    field: Name
    """Such as stiffness, damping, mass, gear or kp."""
    index: int | None = Field(default=None, ge=0)
    """Which of the field's values, from 0. Null is all of them, which only a factor may change together."""

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if (self.element == "option") == bool(self.name):
            raise ValueError("an option has no name" if self.name else f"give the {self.element}'s name")
        return self


class MjcfParameter(ModelField, Parameter):
    relative: bool = False
    """Whether it is a factor on the file's values, and not the value itself."""


class MjcfWear(ModelField):
    kind: Name
    """The kind of wear, such as friction."""
    part: Name | None = None
    """The part that wears, from `wear.parts`."""
    change: Literal["multiply", "divide", "add"] = "multiply"
    """With w the amount of wear: the field times 1 + per × w, divided by that, or plus per × w."""
    per: float = 1.0
    """The change for each unit of wear, which is the unit of the kind's entry under `wear.limits`."""

    @model_validator(mode="after")
    def _check_wear(self) -> Self:
        if self.kind not in KINDS:
            raise ValueError(f"kind is {self.kind!r}, and the kinds of wear are {', '.join(KINDS)}")
        if KINDS[self.kind].drives and self.part is None:
            raise ValueError(f"give the part that has {KINDS[self.kind].phrase}")
        if not self.per:
            raise ValueError("per must not be 0")
        return self


class MjcfSettings(Section):
    file: Name
    """The MJCF file, from the workspace's folder."""
    actuators: dict[Name, Annotated[list[Channel], BeforeValidator(_listed), Field(min_length=1)]] = Field(
        min_length=1
    )
    """For each command, its actuator, or a list of them: a name, or such as {"name": "winch", "scale": 1000}."""
    sensors: dict[Name, Channel] = Field(min_length=1)
    """For each sensor of the logs, the model's: a name, or such as {"name": "tip", "index": 2, "scale": 1000}."""
    parameters: dict[Name, MjcfParameter] = Field(default={})
    """The fields that are not known exactly, each with `element`, `name`, `field`, `low` and `high`."""
    wear: list[MjcfWear] = Field(default=[])
    """The fields that wear changes, each with `kind`, `part`, `element`, `name` and `field`."""
    keyframe: Name | None = None
    """The keyframe that the robot starts from. Null is the model's default pose, with every control at 0."""
    settle_s: float = Field(default=1.0, ge=0, le=600)
    """How long it takes to come to rest from there. Lower it if the model starts at rest."""
