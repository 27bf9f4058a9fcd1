"""A blocked valve. It must open further, and it opens with the gap between u and q.

So u grows by w (u - q) / (1 - w), which is larger the faster the part moves.
"""

import numpy as np

from softgate.components.wear_kinds.kind import Effect, Floats, Limit, PartMotion, WearKind

_MOST_BLOCKED = 0.95


def effect(part: PartMotion, amount: Floats, limit: float) -> Effect:
    blocked = np.minimum(amount, _MOST_BLOCKED)
    return Effect(blocked / (1 - blocked) * (part.command - part.level))


KIND = WearKind(
    phrase="a blocked valve",
    limit=Limit(default=0.5, most=0.75, description="The share of a valve's flow that is lost."),
    drives=("pneumatic",),
    differs_when_new=True,
    effect=effect,
)
