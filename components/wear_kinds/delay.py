"""Added delay, of the robot as a whole. Every command must be sent sooner, so u grows by u(t + w) - u(t).

No one part has it, so the augmenter applies it.
"""

from softgate.components.wear_kinds.kind import Limit, WearKind

KIND = WearKind(
    phrase="added delay",
    limit=Limit(
        default=None,
        description="Added to the time that commands take to act; null means 0.05 s or 3 ticks, whichever is longer.",
        suffix="_s",
    ),
    drives=(),
    differs_when_new=True,
)
