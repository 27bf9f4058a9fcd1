"""What a kind of wear must state.

Wear is added to healthy logs with no model of the body: the movement stays as logged, and the commands become those
that a worn robot would have needed to make it. In each kind's equation, u is the command measured from its neutral, q
is the part's response to it, and w is the severity times the limit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Drive = Literal["pneumatic", "motor"]


class PartMotion(NamedTuple):
    """What one healthy part did in an episode. Arrays are (ticks,), and in the command's units unless stated."""

    command: Floats
    """u"""
    level: Floats
    """q: the mean of the part's pressures, or else u behind a lag."""
    reach: float
    """How far from neutral the command goes; negative for a vacuum."""
    span: float
    """From the lowest command to the highest."""
    speed: float
    """The root mean square of q's change in a tick."""
    effort: Floats | None
    """A motor's current or torque, smoothed, in that sensor's units."""
    polarity: int
    """The effort's sign while it drives the command upwards; 0 if it reads the same either way."""
    has_feedback: bool
    """Whether a servo brings one of the sensors to the command."""


class Effect(NamedTuple):
    """What wear adds to a part's channels."""

    command: Floats
    """(ticks,) added to the command."""
    pressure_share: Floats | None = None
    """(ticks,) the share by which the part's pressures rise."""
    effort: Floats | None = None
    """(ticks - 1,) added to the effort, from the second row on."""


class Limit(NamedTuple):
    """A kind's setting under `wear.limits`: the amount at which a part is worn out."""

    default: float | None
    description: str
    most: float | None = None
    """The largest value that the setting may take."""
    suffix: str = ""
    """Its unit, at the end of the setting's key."""


@dataclass(frozen=True)
class WearKind:
    phrase: str
    """How an alarm says it, as in "a leak"."""
    limit: Limit
    drives: tuple[Drive, ...]
    """The parts that can have it. Only added delay has none, since the augmenter itself applies it."""
    effect: Callable[[PartMotion, Floats, float], Effect] | None = None
    """From a healthy part's motion, w (ticks,) and the limit."""
    differs_when_new: bool = False
    """Whether a sound new part may differ from the old one in this way, so that a repair check allows for it."""

    def __post_init__(self) -> None:
        if bool(self.drives) != bool(self.effect):
            raise ValueError(f"{self.phrase} needs both its drives and its effect on a part")
