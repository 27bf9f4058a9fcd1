"""What the gate says in each cycle."""

from typing import Literal, NamedTuple

Mode = Literal["trust", "hedge", "fallback"]

MODES: tuple[Mode, ...] = ("trust", "hedge", "fallback")
TRUST, HEDGE, FALLBACK = range(len(MODES))

REASONS = ("ok", "surprise", "warming_up", "stale_sensor", "jump", "bad_input", "late")
OK, SURPRISE, WARMING_UP, STALE_SENSOR, JUMP, BAD_INPUT, LATE = range(len(REASONS))


class Suspect(NamedTuple):
    """What the maintenance alarm points at. A field that is not known is None."""

    kind: str | None
    part: str | None
    """The sensor whose evidence raised the alarm."""
    severity: float | None
    time_left: float | None


class Decision(NamedTuple):
    """Read it by name: later releases may add fields."""

    mode: Mode
    reason: str
    """One of `REASONS`."""
    confidence: float
    """0 to 1; a half where surprise alone would force a fallback."""
    weight: float
    """0 to 1: the share of the model-based command in the blend."""
    alarm: bool
    """The maintenance alarm, latched until `Gate.acknowledge`."""
    suspect: Suspect | None
