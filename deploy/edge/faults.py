"""The kinds of wear, and how one is named."""

from typing import NamedTuple

LEAK, STIFFNESS, OCCLUSION, DELAY = "leak", "stiffness", "occlusion", "delay"
"""The kinds that some code treats specially. A bundle lists all the kinds that it knows."""
SENSOR_FAULT = "sensor_fault"
"""The kind of an alarm that is about a sensor, and not about wear."""
SETUP_CHANGED = "setup_changed"
"""The kind of an alarm about a step that was there from start-up, and that no known wear explains."""


def is_wear(kind: str | None) -> bool:
    """Whether an alarm's kind names wear, be it built in or the user's own."""
    return kind not in (None, "", SENSOR_FAULT, SETUP_CHANGED)


class Fault(NamedTuple):
    """One kind of wear in one part. `gate.faults` lists those that a gate knows.

    A fault's severity is a share of its kind's limit: 0 when healthy, 1 at the limit, and negative for lost stiffness.
    """

    kind: str
    """The kind of wear, such as "leak"."""
    part: str | None
    """A name from `wear.parts`, or None for the robot as a whole."""

    def __str__(self) -> str:
        return self.kind if self.part is None else f"{self.kind} in {self.part}"
