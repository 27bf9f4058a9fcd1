"""What the gate says in each cycle."""

from typing import Literal, NamedTuple

Mode = Literal["trust", "hedge", "fallback"]

MODES: tuple[Mode, ...] = ("trust", "hedge", "fallback")
TRUST, HEDGE, FALLBACK = range(len(MODES))

REASONS = (
    "ok",
    "surprise",
    "warming_up",
    "stale_sensor",
    "jump",
    "bad_input",
    "late",
    "slow",
    "unfamiliar_operation",
    "poor_forecast",
)
OK, SURPRISE, WARMING_UP, STALE_SENSOR, JUMP, BAD_INPUT, LATE, SLOW, UNFAMILIAR, POOR_FORECAST = range(
    len(REASONS)
)

NOTICES = ("glitch", "noise", "dropout", "unfamiliar_operation", "not_listening")
GLITCH, NOISE, DROPOUT, NEW_TASK, DEAF = range(len(NOTICES))


class Notice(NamedTuple):
    """Trouble that clears itself when its cause has gone. Read it by name."""

    kind: str
    """One of `NOTICES`."""
    sensor: str | None
    """None where it is of no one sensor."""


class Suspect(NamedTuple):
    """What the maintenance alarm points at. A field that is not known is None. Read it by name."""

    kind: str | None = None
    """A kind of wear, "sensor_fault" or "setup_changed"."""
    part: str | None = None
    """The part that wears. For a sensor fault, or a change that fits no known wear, the sensor that shows it."""
    severity: float | None = None
    """A share of the limit stated for the kind. It is negative for a part that softens."""
    time_left: float | None = None
    """Seconds of operation until the limit, if the wear keeps its pace."""
    time_left_interval: tuple[float, float] | None = None
    """90%, in seconds."""
    validated_on: str | None = None
    """What the naming of this kind was validated on: "recorded", "twin" or "augmentation"."""
    time_left_validated_on: str | None = None
    symptom: str | None = None
    """Of a sensor fault: "frozen", "missing" or "jumping"."""
    sensors: tuple[str, ...] | None = None
    """Those in which a change shows, the clearest first."""
    operating_points: tuple[str, ...] | None = None
    """Where in the robot's work it shows, in words."""


class Decision(NamedTuple):
    """Read it by name: later releases may add fields."""

    mode: Mode
    reason: str
    """One of `REASONS`: what last lowered the weight, until trust returns."""
    confidence: float
    """0 to 1; a half where surprise alone would force a fallback."""
    weight: float
    """0 to 1: the share of the model-based command in the blend."""
    alarm: bool
    """The maintenance alarm, latched until `Gate.acknowledge`."""
    suspect: Suspect | None
    notice: Notice | None = None
