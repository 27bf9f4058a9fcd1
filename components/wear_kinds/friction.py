"""Added friction. A share of the load is lost against the movement, as round a capstan.

With v a crawl, below which the part creeps into place, u grows by w |q| tanh(q̇ / v). That grows with the load, hardly
with the speed, and is gone at rest. A motor's measured effort e grows by w |e| tanh(q̇ / v). A servo that has both an
effort and a feedback supplies that by itself, under the logged command.

The command is taken to be a position or a force. For a speed this is wrong.
"""

import numpy as np

from softgate.components.wear_kinds.kind import Effect, Floats, Limit, PartMotion, WearKind

_CRAWL = 0.2  # of the part's usual speed


def effect(part: PartMotion, amount: Floats, limit: float) -> Effect:
    sliding = np.tanh(np.diff(part.level, prepend=part.level[0]) / max(_CRAWL * part.speed, 1e-300))
    command = amount * np.abs(part.level) * sliding
    if part.effort is None:
        return Effect(command)
    effort, against = part.effort[1:], sliding[:-1]
    lost = part.polarity * np.abs(effort) * against if part.polarity else effort * np.abs(against)
    return Effect(np.zeros(len(command)) if part.has_feedback else command, effort=amount[:-1] * lost)


KIND = WearKind(
    phrase="added friction",
    limit=Limit(
        default=0.2,
        most=0.5,
        description="The share of a moving part's load that is lost to added friction.",
    ),
    drives=("motor",),
    effect=effect,
)
