"""The `wear` and `augment` sections of `params.yaml`."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, create_model, model_validator

from softgate.components.logs.settings import Name
from softgate.components.settings import Section
from softgate.components.twin.loading.settings import BuiltIn
from softgate.components.wear_kinds import KINDS
from softgate.components.wear_kinds.kind import Drive
from softgate.edge.faults import DELAY

_DELAY_S, _DELAY_TICKS = 0.05, 3.0


class Part(Section):
    command: Name
    """The command that drives the part."""
    pressure: Name | list[Name] | None = None
    """The sensors that measure its pressure. Null looks for them in the logs; an empty list means there is none."""
    drive: Drive | None = None
    """What drives it. Null judges by the logs and the channels' names."""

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


def delay_ticks(limits: Limits, rate_hz: float) -> float:
    """The added delay that counts as worn out."""
    return max(_DELAY_S * rate_hz, _DELAY_TICKS) if limits.delay_s is None else limits.delay_s * rate_hz


def limit_of(limits: Limits, kind: str, rate_hz: float) -> float:
    """The amount of one kind of wear at a severity of 1."""
    if kind == DELAY:
        return delay_ticks(limits, rate_hz) / rate_hz
    return getattr(limits, kind + KINDS[kind].limit.suffix)


class WearSettings(Section):
    """What can wear out, and when it counts as worn out."""

    parts: dict[Name, Part] = Field(default={})
    """The parts that can wear, such as {"wrist": {"command": "u1", "pressure": "p1"}}; empty makes one for each
    command. A pressure may be a list. Set a part's drive to "pneumatic" or "motor" if the guess is wrong."""
    limits: Limits = Field(default_factory=Limits)
    """How much of each kind of wear counts as worn out. Severity is a share of this, and time left runs until it."""


class AugmentSettings(Section):
    """Making worn copies of the healthy logs."""

    twin: BuiltIn | None = None
    """Names the demo robot's twin, if the `twin` section names none."""
    copies: int | None = Field(default=None, ge=4)
    """Worn copies for each fault; null grows with the data. Raise it if what-if forecasts are withdrawn."""
