"""How well the gate forecasts, beside the baselines, and whether its intervals can be believed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from softgate.components.benchmark.arx import Arx, hold_forecast
from softgate.components.benchmark.cases import Case, Forecasts
from softgate.components.benchmark.estimates import ratio_of_sums
from softgate.components.benchmark.scorecard import Errors, Example, Fidelity

NOMINAL = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_HORIZON_POINTS = 25


def half_width(coverage: float) -> float:
    """Of a normal interval, in standard deviations."""
    return float(special.ndtri((1 + coverage) / 2))


def _listed(values: NDArray[np.float64]) -> list[float | None]:
    return [each if np.isfinite(each) else None for each in values.tolist()]


def _mean(values: NDArray[np.float64], axis: int | tuple[int, ...]) -> NDArray[np.float64]:
    """Leaves NaN out, and gives NaN where nothing is left."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.isfinite(values).sum(axis)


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

    def inside(coverage: float) -> NDArray[np.float64]:
        return ((np.abs(truth - forecasts.mean) <= half_width(coverage) * forecasts.std) * weight).sum(
            axis=(1, 2)
        )

    middling = np.argsort(by_case[0])[len(cases) // 2]
    return Fidelity(
        forecasts=len(cases),
        horizon_s=[float(ticks.mean() + 1) / rate_hz for ticks in bins],
        by_horizon=Errors(*(_listed(np.sqrt(each)) for each in by_horizon)),
        by_sensor=Errors(*(_listed(spread * np.sqrt(_mean(each, (0, 1)))) for each in squares)),
        error_ratio=ratio_of_sums(by_case[0], min(by_case[1:], key=np.sum), independent).root(),
        nominal=list(NOMINAL),
        observed=[float(inside(each).sum() / weight.sum()) for each in NOMINAL],
        coverage=ratio_of_sums(inside(0.9), weight.sum(axis=(1, 2)), independent),
        example=Example(
            [_listed(each) for each in truth[middling].T],
            forecasts.mean[middling].T.tolist(),
            forecasts.std[middling].T.tolist(),
        ),
    )
