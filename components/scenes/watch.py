"""The gap between prediction and picture, through the gate's own kernels: residuals, surprise, easing and mode."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from softgate.components.scenes.cameras import Floats
from softgate.components.scenes.settings import TrustSettings
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.components.supervisor.surprise import choose_pace, fit_trust
from softgate.edge.compiling import driver
from softgate.edge.decision import MODES, OK, REASONS, STALE_SENSOR, Decision
from softgate.edge.easing import Easing
from softgate.edge.policy import no_policy
from softgate.edge.steering import Steering, new_steering, steer
from softgate.edge.trust import Residuals, TrustLimits, confidence_at, new_residuals, score, standardise

_FREEDOM = 6.0
_LEAST_SCALE_M = 5e-4
_WIDEST = 2.0


class GapLimits(NamedTuple):
    scales: tuple[float, ...]
    """Each camera's usual gap, in metres."""
    hedge: float
    fallback: float


class _Gaps(NamedTuple):
    """All that `standardise` and `score` read of a prior, a track and an activity. The prediction is a gap of zero."""

    reading: Floats
    mean: Floats
    jump: Floats
    scale: Floats
    freedom: Floats
    age: NDArray[np.int64]
    hold: NDArray[np.int64]
    interval: NDArray[np.int64]


@driver
def _decide(gaps: _Gaps, limits: TrustLimits, residuals: Residuals, steering: Steering, blind: bool) -> tuple:
    standardise(residuals, gaps, gaps)  # type: ignore[arg-type]
    surprise = score(gaps, limits, residuals, gaps, np.ones(len(gaps.scale)))  # type: ignore[arg-type]
    mode, reason, weight = steer(steering, limits, STALE_SENSOR if blind else OK, 1.0 - blind, surprise, 0.0)
    return mode, reason, confidence_at(limits, surprise) * (1.0 - blind), weight, surprise


class Watch:
    """One episode."""

    def __init__(self, limits: GapLimits, rate_hz: float) -> None:
        ones = np.ones(count := len(limits.scales), np.int64)
        reading, mean, jump = np.zeros((3, count))
        self._gaps = _Gaps(
            reading, mean, jump, np.array(limits.scales), np.full(count, _FREEDOM), 0 * ones, ones, ones
        )
        self._limits = TrustLimits(choose_pace(ones, rate_hz), float(limits.hedge), float(limits.fallback))
        self._state = new_residuals(count), new_steering(count, rate_hz, Easing(), no_policy())
        self.surprise = 0.0

    def step(self, gaps: Floats) -> Decision:
        """NaN is a camera that shows nothing."""
        self._gaps.reading[:] = gaps
        blind = bool(np.isnan(gaps).all())
        mode, reason, confidence, weight, self.surprise = _decide(
            self._gaps, self._limits, *self._state, blind
        )
        return Decision(MODES[mode], REASONS[reason], confidence, weight, False, None)


def decisions(limits: GapLimits, rate_hz: float, gaps: Floats) -> list[Decision]:
    return list(map(Watch(limits, rate_hz).step, gaps))


def fit_gap_limits(gaps: Sequence[Floats], rate_hz: float, settings: TrustSettings) -> GapLimits:
    """From healthy sequences that the simulator was not trained on."""
    pooled = np.concatenate(gaps)
    spread = np.sqrt(np.nansum(pooled**2, axis=0) / np.maximum(np.isfinite(pooled).sum(axis=0), 1))
    # A few sequences cannot tell one camera's luck from its view, so none is held to less than their mean.
    scales = tuple(np.maximum(spread, max(spread.mean(), _LEAST_SCALE_M)).tolist())
    surprise = []
    for own in gaps:
        watch = Watch(GapLimits(scales, 1.0, 2.0), rate_hz)
        for row in own:
            watch.step(row)
            surprise.append(watch.surprise)
    ones = np.ones(len(scales), np.int64)
    shares = ThresholdSettings(hedge_share=settings.hedge_share, fallback_share=settings.hedge_share / 10)
    fitted = fit_trust(np.array(surprise), choose_pace(ones, rate_hz), ones, rate_hz, shares)
    return GapLimits(tuple(_margin(gaps) * each for each in scales), fitted.hedge, fitted.fallback)


def _margin(gaps: Sequence[Floats]) -> float:
    """A gap lasts, so the sample is the few sequences and not their many frames.

    This is how far a new sequence's gap may pass the worst that was seen, at 95%, if their sizes are log-normal.
    """
    if len(gaps) < 2:
        return _WIDEST
    logs = np.log([np.sqrt(np.nanmean(own**2)) + _LEAST_SCALE_M for own in gaps])
    bound = logs.mean() + special.stdtrit(len(logs) - 1, 0.95) * logs.std(ddof=1) * np.sqrt(1 + 1 / len(logs))
    return float(np.clip(np.exp(bound - logs.max()), 1.0, _WIDEST))
