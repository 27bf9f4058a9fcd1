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
    """Passing trouble. It needs no acknowledgement, and clears when its cause has gone. Read its fields by name."""

    kind: str
    """One of "glitch", "noise", "dropout", "unfamiliar_operation" and "not_listening"."""
    sensor: str | None
    """The sensor's name, or None if the notice is not about one sensor."""


class Suspect(NamedTuple):
    """The diagnosis of a maintenance alarm. A field that is not known is None. Read its fields by name."""

    kind: str | None = None
    """A kind of wear, "sensor_fault" or "setup_changed"."""
    part: str | None = None
    """The worn part. For a sensor fault, or a change that fits no known wear, the sensor that shows it."""
    severity: float | None = None
    """The wear as a share of its limit in `wear.limits`. It is negative for a part that softens."""
    time_left: float | None = None
    """The remaining useful life: seconds of operation until the limit, if the wear grows at its present rate."""
    time_left_interval: tuple[float, float] | None = None
    """The 90% interval of `time_left`, in seconds."""
    validated_on: str | None = None
    """What fault isolation was tested on for this kind: "recorded", "twin" or "augmentation"."""
    time_left_validated_on: str | None = None
    """The same for `time_left`."""
    symptom: str | None = None
    """For a sensor fault: "frozen", "missing" or "jumping"."""
    sensors: tuple[str, ...] | None = None
    """Up to three sensors in which the change shows, the clearest first."""
    operating_points: tuple[str, ...] | None = None
    """Up to three operating points at which the change shows, in words."""


class Decision(NamedTuple):
    """What `Gate.step` returns in each cycle. Read its fields by name, since later releases may add more."""

    mode: Mode
    """One of "trust" (the weight is 1), "fallback" (it is 0) and "hedge" (it is in between)."""
    reason: str
    """What last lowered the weight, such as "surprise" or "late". It stays until trust returns, and is then "ok"."""
    confidence: float
    """From 0 to 1, and ½ where surprise alone would force a fallback. It ranks cycles, and is not a probability."""
    weight: float
    """The model-based controller's share of the command, from 0 to 1."""
    alarm: bool
    """Whether the maintenance alarm is on. It stays on until `Gate.acknowledge`."""
    suspect: Suspect | None
    """The diagnosis while the alarm is on, and otherwise None."""
    notice: Notice | None = None
    """The most important passing trouble, or None."""
