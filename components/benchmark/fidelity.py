"""How well the gate forecasts, beside the baselines, and whether its intervals can be believed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from softgate.components.benchmark.arx import Arx, hold_forecast
from softgate.components.benchmark.calibration import forecast_calibration
from softgate.components.benchmark.cases import Case, Forecasts
from softgate.components.benchmark.estimates import ratio_of_sums
from softgate.components.benchmark.scorecard import Doubt, Errors, Example, Fidelity

_HORIZON_POINTS = 25
_SPREAD_BINS = 10
HALF_WIDTH_90 = float(special.ndtri(0.95))
"""Of a normal interval, in standard deviations."""


def _listed(values: NDArray[np.float64]) -> list[float | None]:
    return [each if np.isfinite(each) else None for each in values.tolist()]


def _mean(values: NDArray[np.float64], axis: int | tuple[int, ...]) -> NDArray[np.float64]:
    """Leaves NaN out, and gives NaN where nothing is left."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.isfinite(values).sum(axis)


def _doubt(std: NDArray[np.float64], squares: NDArray[np.float64], weight: NDArray[np.float64]) -> Doubt:
    edges = np.quantile(std, np.linspace(0, 1, _SPREAD_BINS + 1)[1:-1], method="inverted_cdf", weights=weight)
    bins = np.searchsorted(edges, std)
    total = np.bincount(bins, weight)
    return Doubt(
        *(
            np.sqrt(np.bincount(bins, weight * each)[total > 0] / total[total > 0]).tolist()
            for each in (std**2, squares)
        )
    )


def measure_fidelity(
    forecasts: Forecasts,
    arx: Arx,
    cases: Sequence[Case],
    spread: NDArray[np.float64],
    rate_hz: float,
    independent: float,
) -> Fidelity:
    truth = np.array([case.truth for case in cases])
    present = np.isfinite(truth)
    squares = [
        np.square((each - truth) / spread)
        for each in (forecasts.mean, arx.forecast(cases), hold_forecast(arx, cases))
    ]
    # Each sensor counts alike, however often it is read.
    weight = present / np.maximum(present.sum(axis=(0, 1)), 1)
    by_case = [np.nansum(each * weight, axis=(1, 2)) for each in squares]
    bins = np.array_split(np.arange(truth.shape[1]), min(_HORIZON_POINTS, truth.shape[1]))
    by_horizon = (np.array([_mean(_mean(each[:, ticks], (0, 1)), 0) for ticks in bins]) for each in squares)
    inside = ((np.abs(truth - forecasts.mean) <= HALF_WIDTH_90 * forecasts.std) * weight).sum(axis=(1, 2))
    middling = np.argsort(by_case[0])[len(cases) // 2]
    return Fidelity(
        forecasts=len(cases),
        horizon_s=[float(ticks.mean() + 1) / rate_hz for ticks in bins],
        by_horizon=Errors(*(_listed(np.sqrt(each)) for each in by_horizon)),
        by_sensor=Errors(*(_listed(spread * np.sqrt(_mean(each, (0, 1)))) for each in squares)),
        error_ratio=ratio_of_sums(by_case[0], min(by_case[1:], key=np.sum), independent).root(),
        coverage=ratio_of_sums(inside, weight.sum(axis=(1, 2)), independent),
        calibration=forecast_calibration(forecasts, truth, independent),
        doubt=_doubt((forecasts.std / spread)[present], squares[0][present], weight[present]),
        example=Example(
            [_listed(each) for each in truth[middling].T],
            forecasts.mean[middling].T.tolist(),
            forecasts.std[middling].T.tolist(),
        ),
    )
