"""A leak. The valve must also feed the hole, whose flow grows with √q.

With R the highest command, u grows by w R √(q / (R (1 - limit))).
"""

import numpy as np

from softgate.components.wear_kinds.kind import Effect, Floats, Limit, PartMotion, WearKind


def effect(part: PartMotion, amount: Floats, limit: float) -> Effect:
    return Effect(amount * part.reach * np.sqrt((part.level / part.reach).clip(min=0) / (1 - limit)))


KIND = WearKind(
    phrase="a leak",
    limit=Limit(
        default=0.1,
        most=0.5,
        description="The share of the pressure that is lost at the highest command.",
    ),
    drives=("pneumatic",),
    effect=effect,
)
