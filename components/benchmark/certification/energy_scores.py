"""The energy score of the teacher, the student and the Gaussian ARX model, on the same forecasts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from softgate.components.benchmark.arx import Arx
from softgate.components.benchmark.cases import Case, draw_from, gate_forecasts
from softgate.components.dynamics.networks.teacher import Teacher
from softgate.edge.runtime.gate import Gate


class EnergyScores(NamedTuple):
    """One score for each case, in standard deviations. Lower is better."""

    teacher: NDArray[np.float64]
    student: NDArray[np.float64]
    arx: NDArray[np.float64]


def energy_score(draws: NDArray[np.float64], truth: NDArray[np.float64]) -> NDArray[np.float64]:
    """E|X - y| - ½ E|X - X'|, without bias, from draws (draws, cases, S) over the sensors that `truth` has."""
    misses = np.where(np.isfinite(truth), draws - truth, 0.0)
    between = np.array([pdist(misses[:, case]).mean() for case in range(len(truth))])
    return np.linalg.norm(misses, axis=-1).mean(axis=0) - 0.5 * between


def energy_scores(
    gate: Gate,
    teacher: Teacher,
    arx: Arx,
    arx_covariance: NDArray[np.float64],
    cases: Sequence[Case],
    draws: int,
    seed: int,
) -> EnergyScores:
    """Score each case's last row."""
    rng = np.random.default_rng(seed)
    truth = np.array([case.truth[-1] for case in cases])
    spread = teacher.linear.spread[: truth.shape[1]]
    mean, std, freedom, correlation = (each[:, -1] for each in gate_forecasts(gate, cases))
    noise = rng.multivariate_normal(
        np.zeros(len(spread)), arx_covariance / np.outer(spread, spread), (draws, len(cases)), method="eigh"
    )
    samples = (
        teacher.sample_last_rows(
            [case.window for case in cases], np.isfinite(truth), len(cases[0].truth), draws, seed
        ),
        mean + draw_from(std, freedom, correlation, rng.standard_normal((draws, *mean.shape))),
        arx.forecast(cases)[:, -1] + spread * noise,
    )
    return EnergyScores(*(energy_score(each / spread, truth / spread) for each in samples))
