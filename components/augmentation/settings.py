"""The `wear` and `augment` sections of `params.yaml`."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, create_model, model_validator

from softgate.components.logs.settings import Name
from softgate.components.settings import Section
from softgate.components.wear_kinds import KINDS
from softgate.components.wear_kinds.kind import Drive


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


def _limit_fields() -> dict[str, Any]:
    limits = {name + kind.limit.suffix: kind.limit for name, kind in KINDS.items()}
    return {
        key: (
            float | None if limit.default is None else float,
            Field(default=limit.default, gt=0, le=limit.most, description=limit.description),
        )
        for key, limit in limits.items()
    }


if TYPE_CHECKING:

    class Limits(Section):
        def __getattr__(self, name: str) -> Any: ...

else:
    Limits = create_model("Limits", __base__=Section, __module__=__name__, **_limit_fields())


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
