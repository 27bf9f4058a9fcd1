"""Backlash. The play must be crossed before the part moves.

With S the command's range, and d = 1 if it last rose or -1 if it last fell, u grows by w S d / 2. That is the same at
any load and speed, and stays at rest.

The command is taken to be a position or a force. For a speed this is wrong.
"""

from itertools import accumulate

import numpy as np

from softgate.components.wear_kinds.kind import Effect, Floats, Limit, PartMotion, WearKind

_DITHER = 0.005  # of the command's range: a smaller reversal crosses only its share of the play


def _last_direction(command: Floats, dither: float) -> Floats:
    """From -1 to 1; 0 until the command first moves."""
    steps = (np.diff(command) * (2 / dither)).tolist()
    return np.array(list(accumulate(steps, lambda side, step: min(max(side + step, -1.0), 1.0), initial=0.0)))


def effect(part: PartMotion, amount: Floats, limit: float) -> Effect:
    return Effect(amount * part.span / 2 * _last_direction(part.command, _DITHER * part.span))


KIND = WearKind(
    phrase="backlash",
    limit=Limit(
        default=0.05, most=0.5, description="The added play, as a share of the range of a part's command."
    ),
    drives=("motor",),
    effect=effect,
)
