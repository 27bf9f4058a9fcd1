"""What a model's training covered, in the log's units."""

from typing import NamedTuple

from softgate.edge.model import Model


class Covered(NamedTuple):
    name: str
    low: float
    high: float
    vibration: float | None
    """None for context."""


def covered_channels(model: Model) -> list[Covered]:
    if (envelope := model.envelope) is None:
        return []
    centre, spread = (
        each[len(model.sensors) :].tolist() for each in (model.prior.centre, model.prior.spread)
    )
    return [
        Covered(
            name,
            centre[c] + spread[c] * envelope.low[c],
            centre[c] + spread[c] * envelope.high[c],
            spread[c] * envelope.stir[1, c] if c < envelope.stir.shape[1] else None,
        )
        for c, name in enumerate(model.commands)
    ]
