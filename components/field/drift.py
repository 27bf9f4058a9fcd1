"""Whether a model has learned wear as normal.

One that has takes the healthy reference for a robot with less than no wear: its residuals there lie along a fault's
signature, with the sign reversed.
"""

from collections.abc import Sequence

import numpy as np

from softgate.components.benchmark.estimates import Sampling, ratio_of_sums
from softgate.components.benchmark.scorecard import Drift
from softgate.components.logs.episodes import Corpus, thinned
from softgate.edge.bundle import Bundle
from softgate.edge.faults import STIFFNESS
from softgate.edge.signatures import frame_ticks
from softgate.edge.taring import Rows, dark_forecasts, framed, framed_signatures

_MOST_TICKS, _PIECE_HORIZONS = 400_000, 20
_USUAL_SCALES = 10.0


def measure_drift(references: Sequence[tuple[Bundle, Corpus]]) -> Drift | None:
    """The fault that the models have learned most of. Each comes with healthy logs that it never trained on."""
    model, thresholds = references[0][0].model, references[0][0].thresholds
    if not model.faults or not (ticks := sum(logs.ticks for _, logs in references)):
        return None
    horizon, frame, above, below = len(model.prior.error) - 1, frame_ticks(thresholds.wear.block), [], []
    pieces = [
        (bundle.model, piece)
        for bundle, logs in references
        for piece in thinned(logs.episodes, _MOST_TICKS // len(references), _PIECE_HORIZONS * horizon)
    ]
    for model, episode in pieces:
        seen = dark_forecasts(model, Rows(episode.sensors, episode.last_commands))
        misses = framed((seen.miss / seen.scale).clip(-_USUAL_SCALES, _USUAL_SCALES), frame)
        signatures = framed_signatures(model, seen, frame)
        weighed = signatures @ thresholds.faults.precision
        above.append((weighed * misses).sum(axis=2))
        below.append((weighed * signatures).sum(axis=2))
    runs = np.unique([episode.source for _, episode in pieces], return_inverse=True)[1]
    drifts, sampling = (
        [],
        Sampling(min(ticks, _MOST_TICKS) / (2 * horizon), np.repeat(runs, [each.shape[1] for each in above])),
    )
    for fault, along, power in zip(model.faults, np.hstack(above), np.hstack(below), strict=True):
        if not power.any():  # it has no signature
            continue
        gain = claims.gain if (claims := thresholds.claims.get(fault.kind)) else 1.0
        sign = 1 if fault.kind == STIFFNESS and along.sum() > 0 else -1  # a part may soften too
        drifts.append(
            Drift(str(fault), ratio_of_sums(sign * gain * along, power, sampling), ticks / model.rate_hz)
        )
    return max(
        drifts,
        key=lambda each: each.severity.value if each.severity.low is None else each.severity.low,
        default=None,
    )
