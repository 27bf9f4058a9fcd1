"""How well the gate forecasts, beside the baselines, and whether its intervals can be believed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from softgate.components.benchmark.calibration import forecast_calibration
from softgate.components.benchmark.cases import Case, Forecasts, draw_from, freedom_ahead, watch
from softgate.components.benchmark.certification.scorecard import (
    Doubt,
    Errors,
    Example,
    Fidelity,
    LogFidelity,
)
from softgate.components.benchmark.statistics import Sampling, ratio_of_sums
from softgate.components.logs.episodes import held_values
from softgate.edge.model.rotations import GIVEN
from softgate.edge.runtime.gate import Gate

_STAGES = 4

_HORIZON_POINTS = 25
_SPREAD_BINS = 10
HALF_WIDTH_90 = float(special.ndtri(0.95))
"""Of a normal interval, in standard deviations."""


class Embeddings(NamedTuple):
    """One row for each trajectory."""

    shape: NDArray[np.float64]
    """For each sensor: how far it has moved in each quarter of the trajectory, and its RMS step."""
    latent: NDArray[np.float64]
    """The state of the gate's recurrent network, once it has seen the trajectory."""


def _latent(gate: Gate) -> NDArray[np.float64]:
    machine = gate.engine.machine
    first = len(machine.history.inputs)
    return machine.activations.units[first : first + len(machine.network.state_weights)].astype(np.float64)


def _shape(start: NDArray[np.float64], rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """`rows` (ticks, S) is NaN between readings, and follows the readings `start` (S,)."""
    path = held_values(np.vstack([start, rows])) - start
    stages = [each.mean(axis=0) for each in np.array_split(path[1:], min(_STAGES, len(rows)))]
    steps = np.square(np.diff(path, axis=0)).sum(axis=0) / np.maximum(np.isfinite(rows).sum(axis=0), 1)
    return np.vstack([*stages, np.sqrt(steps)])


def _draw(gate: Gate, case: Case, rng: np.random.Generator) -> NDArray[np.float64]:
    """Each reading is drawn from the gate's forecast and fed back to it, wherever the robot gave one."""
    engine, rows = gate.engine, np.full(case.truth.shape, np.nan)
    for row, command, read in zip(rows, case.plan, np.isfinite(case.truth), strict=True):
        if read.any():
            (mean,), (std,), (covariance,) = gate.forecast(command[None], covariance=True)
            (freedom,), noise = freedom_ahead(gate, 1), rng.standard_normal(len(row))
            row[read] = (mean + draw_from(std, freedom, covariance / np.outer(std, std), noise))[read]
        engine.machine.row[:], engine.machine.command[:] = row, command
        engine.cycle(engine.handle, 0.0)
    return rows


def embed_trajectories(
    gate: Gate, cases: Sequence[Case], rng: np.random.Generator
) -> tuple[Embeddings, Embeddings]:
    """Features of the trajectories drawn from the gate, and of the robot's from the same past and commands."""
    linear, sensors = gate.engine.machine.linear, len(gate.sensors)
    model, real = [], []
    for case in cases:
        watch(gate, case)
        last = gate.engine.machine.history.last
        start = np.where(np.isfinite(last), last, linear.centre[:sensors])
        given = gate.engine.machine.history.spelling[GIVEN, :sensors]  # of rotations alone
        start = np.where(np.isnan(given), start, given)
        gate.engine.replay(case.truth, case.plan)
        real.append(((_shape(start, case.truth) / linear.spread[:sensors]).ravel(), _latent(gate)))
        watch(gate, case)
        model.append(
            ((_shape(start, _draw(gate, case, rng)) / linear.spread[:sensors]).ravel(), _latent(gate))
        )
    drawn, seen = (Embeddings(*map(np.array, zip(*each, strict=True))) for each in (model, real))
    return drawn, seen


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
    sums = (np.bincount(bins, weight * each) for each in (std**2, squares))
    return Doubt(*(np.sqrt(each[total > 0] / total[total > 0]).tolist() for each in sums))


def measure_fidelity(
    forecasts: Forecasts,
    baselines: Sequence[NDArray[np.float64]],
    cases: Sequence[Case],
    spread: NDArray[np.float64],
    rate_hz: float,
    sampling: Sampling,
) -> Fidelity:
    """`baselines` holds the forecasts of ARX and of holding the last reading. `spread` is each sensor's σ."""
    truth = np.array([case.truth for case in cases])
    present = np.isfinite(truth)
    squares = [np.square((each - truth) / spread) for each in (forecasts.mean, *baselines)]
    # Each sensor counts alike, however often it is read.
    weight = present / np.maximum(present.sum(axis=(0, 1)), 1)
    by_case = [np.nansum(each * weight, axis=(1, 2)) for each in squares]
    bins = np.array_split(np.arange(truth.shape[1]), min(_HORIZON_POINTS, truth.shape[1]))
    by_horizon = (np.array([_mean(_mean(each[:, ticks], (0, 1)), 0) for ticks in bins]) for each in squares)
    covered = np.where(present, np.abs(truth - forecasts.mean) <= HALF_WIDTH_90 * forecasts.std, np.nan)
    inside, scored = np.nansum(covered * weight, axis=(1, 2)), weight.sum(axis=(1, 2))
    # Each sensor is held to the baseline that does better on it, so that one which ARX gets wrong hides nothing.
    linear, hold = (np.nansum(each * weight, axis=1) for each in squares[1:])
    baseline = np.where(linear.sum(axis=0) < hold.sum(axis=0), linear, hold).sum(axis=1)
    sources = np.array([case.window.source for case in cases])
    by_log = {
        str(name): LogFidelity(
            float(np.sqrt(by_case[0][own].sum() / max(baseline[own].sum(), 1e-30))),
            float(inside[own].sum() / scored[own].sum()),
        )
        for name in np.unique(sources)
        for own in [sources == name]
    }
    middling = np.argsort(by_case[0])[len(cases) // 2]
    return Fidelity(
        forecasts=len(cases),
        horizon_s=[float(ticks.mean() + 1) / rate_hz for ticks in bins],
        by_horizon=Errors(*(_listed(np.sqrt(each)) for each in by_horizon)),
        by_sensor=Errors(*(_listed(spread * np.sqrt(_mean(each, (0, 1)))) for each in squares)),
        error_ratio=ratio_of_sums(by_case[0], baseline, sampling).root(),
        coverage=ratio_of_sums(inside, scored, sampling),
        calibration=forecast_calibration(forecasts, truth, sampling),
        doubt=_doubt((forecasts.std / spread)[present], squares[0][present], weight[present]),
        example=Example(
            [_listed(each) for each in truth[middling].T],
            forecasts.mean[middling].T.tolist(),
            forecasts.std[middling].T.tolist(),
        ),
        by_log=by_log,
        coverage_by_sensor=_listed(_mean(covered, (0, 1))),
    )
