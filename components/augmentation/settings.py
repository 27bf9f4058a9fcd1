"""The `wear` and `augment` sections of `params.yaml`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from softgate.components.logs.settings import Name
from softgate.components.settings import Section

Drive = Literal["pneumatic", "motor"]


class Part(Section):
    command: Name
    pressure: Name | list[Name] | None = None
    """None looks for them in the logs, and an empty list says that there is none."""
    drive: Drive | None = None
    """None judges by the logs and the channels' names."""

    @property
    def pressures(self) -> tuple[str, ...]:
        return (
            (self.pressure,) if isinstance(self.pressure, str) else tuple(dict.fromkeys(self.pressure or ()))
        )

    @model_validator(mode="after")
    def _check_drive(self) -> Self:
        if self.drive == "motor" and self.pressures:
            raise ValueError("a part that a motor drives has no pressure. Remove its drive or its pressure")
        return self


class Limits(Section):
    """Severity is a share of these, and time left counts down to them."""

    leak: float = Field(default=0.1, gt=0, le=0.5)
    """The share of the pressure that is lost at the highest command."""
    stiffness: float = Field(default=0.25, gt=0, le=0.5)
    """The relative change of a part's stiffness, up or down."""
    occlusion: float = Field(default=0.5, gt=0, le=0.75)
    """The share of a valve's flow that is lost."""
    friction: float = Field(default=0.2, gt=0, le=0.5)
    """The share of a moving part's load that is lost to added friction."""
    backlash: float = Field(default=0.05, gt=0, le=0.5)
    """The added play, as a share of the range of a part's command."""
    delay_s: float | None = Field(default=None, gt=0)
    """Added to the time that commands take to act; null means 0.05 s or 3 ticks, whichever is longer."""


class WearSettings(Section):
    """What can wear out, and when it counts as worn out."""

    parts: dict[Name, Part] = Field(default={})
    """Such as {"wrist": {"command": "u1", "pressure": "p1"}}; empty makes a part of each command. A pressure may
    be a list. Set a part's drive to "pneumatic" or "motor" if it is taken for the other."""
    limits: Limits = Field(default_factory=Limits)
    """Severity is a share of these, and time left counts down to them."""


class AugmentSettings(Section):
    """Making worn copies of the healthy logs."""

    twin: Literal["tentacle"] | None = None
    """The simulator that says what wear does; null works from the logs alone."""
    copies: int | None = Field(default=None, ge=4)
    """Worn stretches for each fault; null grows with the data. Raise it if what-if forecasts are withdrawn."""
