"""Whether a model has learned wear as normal.

One that has takes the healthy reference for a robot with less than no wear: its residuals there lie along a fault's
signature, with the sign reversed.
"""

import numpy as np

from softgate.components.benchmark.estimates import ratio_of_sums
from softgate.components.benchmark.scorecard import Drift
from softgate.components.logs.episodes import Corpus, thinned
from softgate.edge.bundle import Bundle
from softgate.edge.faults import STIFFNESS
from softgate.edge.signatures import frame_ticks
from softgate.edge.taring import Rows, dark_forecasts, framed, framed_signatures

_MOST_TICKS, _PIECE_HORIZONS = 400_000, 20
_USUAL_SCALES = 10.0


def measure_drift(bundle: Bundle, reference: Corpus) -> Drift | None:
    """The fault that the model has learned most of. `reference` is healthy logs that it never trained on."""
    model, thresholds = bundle.model, bundle.thresholds
    if not model.faults or not reference.episodes:
        return None
    horizon, frame, above, below = len(model.prior.error) - 1, frame_ticks(thresholds.wear.block), [], []
    for episode in thinned(reference.episodes, _MOST_TICKS, _PIECE_HORIZONS * horizon):
        seen = dark_forecasts(model, Rows(episode.sensors, episode.last_commands))
        misses = framed((seen.miss / seen.scale).clip(-_USUAL_SCALES, _USUAL_SCALES), frame)
        signatures = framed_signatures(model, seen, frame)
        weighed = signatures @ thresholds.faults.precision
        above.append((weighed * misses).sum(axis=2))
        below.append((weighed * signatures).sum(axis=2))
    drifts, independent = [], min(reference.ticks, _MOST_TICKS) / (2 * horizon)
    for fault, along, power in zip(model.faults, np.hstack(above), np.hstack(below), strict=True):
        gain = claims.gain if (claims := thresholds.claims.get(fault.kind)) else 1.0
        sign = 1 if fault.kind == STIFFNESS and along.sum() > 0 else -1  # a part may soften too
        drifts.append(
            Drift(str(fault), ratio_of_sums(sign * gain * along, power, independent), reference.duration_s)
        )
    return max(
        drifts, key=lambda each: each.severity.value if each.severity.low is None else each.severity.low
    )
