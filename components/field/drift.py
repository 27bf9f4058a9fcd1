"""Whether a model has learned wear as normal.

To such a model the healthy reference seems to have negative wear: its residuals there lie along a fault's signature,
with the sign reversed.
"""

from collections.abc import Sequence

import numpy as np

from softgate.components.benchmark.certification.comparison import cut_to, spans_of
from softgate.components.benchmark.certification.scorecard import Drift
from softgate.components.benchmark.held_out import HeldOut, Units
from softgate.components.benchmark.statistics import Estimate, Sampling, ratio_of_sums
from softgate.components.logs.episodes import Corpus, thinned
from softgate.edge.faults import STIFFNESS, Fault
from softgate.edge.model.wear_heads import frame_ticks
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.tare_fit import TareRows, framed, framed_signatures, open_loop_forecasts

_MOST_TICKS, _PIECE_HORIZONS = 400_000, 20
_USUAL_SCALES = 10.0


def _severities(logs: Sequence[tuple[Bundle, Corpus]]) -> dict[Fault, Estimate]:
    """The wear that the logs seem to have, for each fault with a signature."""
    model, thresholds = logs[0][0].model, logs[0][0].thresholds
    if not model.faults or not (ticks := sum(own.ticks for _, own in logs)):
        return {}
    horizon, frame, above, below = len(model.linear.error) - 1, frame_ticks(thresholds.wear.block), [], []
    pieces = [
        (bundle.model, piece)
        for bundle, own in logs
        for piece in thinned(own.episodes, _MOST_TICKS // len(logs), _PIECE_HORIZONS * horizon)
    ]
    for model, episode in pieces:
        seen = open_loop_forecasts(model, TareRows(episode.sensors, episode.last_commands))
        misses = framed((seen.miss / seen.scale).clip(-_USUAL_SCALES, _USUAL_SCALES), frame)
        signatures = framed_signatures(model, seen, frame)
        weighed = signatures @ thresholds.faults.precision
        above.append((weighed * misses).sum(axis=2))
        below.append((weighed * signatures).sum(axis=2))
    units = Units(own for _, own in logs).of(episode for _, episode in pieces)
    sampling = Sampling(
        min(ticks, _MOST_TICKS) / (2 * horizon),
        np.repeat(units, [each.shape[1] for each in above]),
        len(model.faults),
    )
    gains = {kind: claims.gain for kind, claims in thresholds.claims.items()}
    return {
        fault: ratio_of_sums(gains.get(fault.kind, 1.0) * along, power, sampling)
        for fault, along, power in zip(model.faults, np.hstack(above), np.hstack(below), strict=True)
        if power.any()
    }


def _learned(fault: Fault, reference: Estimate, later: Estimate | None) -> Estimate:
    """A model can have learned no more wear than the later logs have over the reference. The rest is its own bias."""
    sign = 1 if fault.kind == STIFFNESS and reference.value > 0 else -1  # a part may soften too
    value = sign * reference.value
    if later:
        value = min(value, sign * (reference.value - later.value))
    margin = None if reference.low is None else reference.value - reference.low
    return Estimate(value, None, None) if margin is None else Estimate(value, value - margin, value + margin)


def measure_drift(
    references: Sequence[tuple[Bundle, Corpus]], later: Sequence[tuple[Bundle, Corpus]]
) -> Drift | None:
    """The fault that the models have learned most of. Each model comes with logs that it never trained on, as only
    those show its bias: the healthy reference's, and in `later` those added since."""
    if not (seen := _severities(references)):
        return None
    since, duration_s = _severities(later), sum(logs.duration_s for _, logs in references)
    return max(
        (
            Drift(str(fault), _learned(fault, each, since.get(fault)), duration_s)
            for fault, each in seen.items()
        ),
        key=lambda each: each.severity.value if each.severity.low is None else each.severity.low,
    )


def drift_of_folds(folds: Sequence[HeldOut], reference: Corpus) -> Drift | None:
    """`measure_drift` for each fold's gate, on the logs that the fold held out."""
    spans = spans_of(reference.episodes)
    first, later = (
        [(each.gate.engine.bundle, cut_to(spans, each.logs, inside)) for each in folds]
        for inside in (True, False)
    )
    return measure_drift(first, later)
