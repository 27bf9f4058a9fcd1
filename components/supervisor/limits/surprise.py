"""The hedge and fallback thresholds, from the model's surprise on a healthy robot."""

import math

import numpy as np
from numpy.typing import NDArray

from softgate.components.supervisor.settings import ThresholdSettings
from softgate.edge.trust.residuals import RESIDUAL_LIMIT, TrustLimits
from softgate.edge.trust.weight import Easing, weights_under

_WINDOW_S = 0.25
_FEWEST_READINGS = 8
_TAIL_WINDOWS = 10
_LOWEST_HEDGE = 1.0
_NARROWEST_BAND = 1.25
_REACHABLE = 0.8
_LEAST_SEEN = 0.01  # the share of cycles on which the length of a lapse is measured


def choose_pace(interval: NDArray[np.int64], rate_hz: float) -> NDArray[np.float64]:
    """The rate of the surprise's moving average: over 0.25 s, or longer for a slow sensor so no one reading decides."""
    return 1.0 / np.maximum(_WINDOW_S * rate_hz / interval, _FEWEST_READINGS)


def upper_quantile(values: NDArray[np.float64], share: float, windows: float) -> float:
    """The level that `share` of a correlated series exceeds, given how many independent `windows` it holds.

    Beyond what ten windows can show, the tail is taken as exponential, and one standard error longer than seen.
    """
    shown = min(max(share, _TAIL_WINDOWS / windows), 0.25)
    anchor = float(np.quantile(values, 1 - shown))
    excess = values[values >= anchor].mean() - anchor
    return anchor + float(excess) * (1 + 1 / math.sqrt(shown * windows)) * math.log(shown / share)


def window_ticks(pace: NDArray[np.float64], interval: NDArray[np.int64]) -> float:
    """The ticks between two values of surprise that are practically independent."""
    return 2 * float(np.median(interval / pace))


def reachable(hedge: float, fallback: float, pace: NDArray[np.float64], band: float) -> tuple[float, float]:
    """Residuals are clipped, so surprise has a ceiling. The thresholds are kept under it, and `band` times apart."""
    fallback = min(fallback, _REACHABLE * (RESIDUAL_LIMIT**2 - 1) * math.sqrt(np.mean(1 / pace)))
    return min(hedge, fallback / band), fallback


def _limits(
    surprise: NDArray[np.float64], pace: NDArray[np.float64], windows: float, shares: NDArray[np.float64]
) -> TrustLimits:
    hedge = max(upper_quantile(surprise, shares[0], windows), _LOWEST_HEDGE)
    fallback = max(upper_quantile(surprise, shares[1], windows), _NARROWEST_BAND * hedge)
    return TrustLimits(pace, *reachable(hedge, fallback, pace, _NARROWEST_BAND))


def fit_trust(
    surprise: NDArray[np.float64],
    pace: NDArray[np.float64],
    interval: NDArray[np.int64],
    rate_hz: float,
    settings: ThresholdSettings,
) -> TrustLimits:
    """A loss of trust outlasts the surprise that began it, so the budgeted shares are reduced by that ratio."""
    windows = len(surprise) / window_ticks(pace, interval)
    shares = np.array([settings.hedge_share, settings.fallback_share])
    limits = _limits(surprise, pace, windows, shares)
    level = min(limits.hedge, float(np.quantile(surprise, 1 - max(settings.hedge_share, _LEAST_SEEN))))
    if not 0 < level < surprise.max():
        return limits
    weights = weights_under(
        level, limits.fallback, Easing(), 1 / rate_hz, surprise, np.ones(len(surprise), np.float32)
    )
    return _limits(surprise, pace, windows, shares * np.mean(surprise > level) / np.mean(weights < 1))
