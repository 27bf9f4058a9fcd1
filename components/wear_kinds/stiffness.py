"""A change of stiffness. The same pose takes 1 + w times the force, whichever way the part moves.

So u grows by w u, and the pressures by w q. It is the one kind whose severity may be negative.
"""

from softgate.components.wear_kinds.kind import Effect, Floats, Limit, PartMotion, WearKind


def effect(part: PartMotion, amount: Floats, limit: float) -> Effect:
    return Effect(amount * part.command, pressure_share=amount)


KIND = WearKind(
    phrase="a change of stiffness",
    limit=Limit(default=0.25, most=0.5, description="The relative change of a part's stiffness, up or down."),
    drives=("pneumatic", "motor"),
    differs_when_new=True,
    effect=effect,
)
