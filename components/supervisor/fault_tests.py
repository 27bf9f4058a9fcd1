"""The limits of the tests for known faults, from how well a healthy robot's residuals happen to match them."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from softgate.components.supervisor.alarm import FEWEST_BLOCKS, highest_evidence, long_run_variance
from softgate.edge.faults import STIFFNESS, Fault
from softgate.edge.suspicion import FaultLimits
from softgate.edge.wear import STEP_LIMIT

Floats = NDArray[np.float64]

_SHRINKAGE = 0.05
_SIZES = (2.0, 1.0, 0.5, 0.25, 0.125)  # tested severities, in standard deviations of an average block
_SUPPORT = 10.0  # the test of size k needs this many blocks over k², if k is below 1
_FAINTEST = 0.01  # of the limit: less is not worth an alarm
_STANDARD_ERRORS = 2.0
_CAUTION = (2.5, 1.15)  # on the limit that theory gives, with very short and very long calibration logs
_HALF_CAUTIOUS = 400  # blocks
_MARGIN_OVER_SEEN = 1.25
_SHORTEST_CHANGE = 8  # blocks


def fit_precision(residuals: Floats) -> Floats:
    """From (frames, S), NaN where there was no reading. Sensors that move together must not count twice."""
    present = np.isfinite(residuals)
    counts, values = np.maximum(present.sum(axis=0), 1), np.where(present, residuals, 0.0).astype(np.float64)
    covariance = values.T @ values / np.sqrt(np.outer(counts, counts))
    own = np.where(counts >= FEWEST_BLOCKS, np.diag(covariance), 1.0).clip(min=0.1)
    return np.linalg.inv((1 - _SHRINKAGE) * (covariance - np.diag(np.diag(covariance))) + np.diag(own))


def _noise(deviation: Floats, energy: Floats) -> Floats:
    """Independent noise grows with the energy, and a bias of the model with its square."""
    noise = np.array([max(np.square(deviation).sum() / energy.sum(), 1e-9), 0.0])
    terms = np.c_[energy, energy**2]
    for _ in range(4):
        variance = terms @ noise
        noise = optimize.nnls(terms / variance[:, None], deviation**2 / variance)[0]
        noise[0] = max(noise[0], 1.0)
    return noise


def fit_fault_tests(
    matches: Floats, precision: Floats, faults: tuple[Fault, ...], blocks_between_alarms: float
) -> FaultLimits:
    """`matches` is (blocks, 2, F + 1), as a replay of healthy logs records it."""
    columns = len(faults) + 1
    centre, noise, margin = (
        np.zeros(columns),
        np.array([np.ones(columns), np.zeros(columns)]),
        np.zeros(len(faults)),
    )
    severity, limit = np.zeros((2 * len(_SIZES), len(faults))), np.ones(len(faults))
    scatter = np.ones(len(faults))
    tests = len(_SIZES) * sum(1 + (fault.kind == STIFFNESS) for fault in faults)
    for k in range(columns):
        matched, energy = matches[matches[:, 1, k] > 1e-9, :, k].T
        if len(energy) < FEWEST_BLOCKS:
            continue
        spread = _noise(matched - energy * matched.sum() / energy.sum(), energy) @ [
            np.ones_like(energy),
            energy,
        ]
        centre[k] = (matched / spread).sum() / (energy / spread).sum()
        deviation = matched - centre[k] * energy
        noise[:, k] = _noise(deviation, energy) * long_run_variance(deviation / np.sqrt(spread * energy))
        if k == len(faults):
            break
        spread = noise[0, k] + noise[1, k] * energy
        score, information = deviation / spread, energy / spread
        scatter[k] = np.mean(deviation * score / energy)
        margin[k] = _STANDARD_ERRORS / np.sqrt(information.sum())
        sizes = np.array([size for size in _SIZES if size >= 1 or len(energy) >= _SUPPORT / size**2])
        tested = np.maximum(sizes / np.sqrt(information.mean()), _FAINTEST)
        tested = np.r_[tested, -tested] if faults[k].kind == STIFFNESS else tested
        steps = np.outer(score, tested) - np.outer(
            information, np.abs(tested) * (np.abs(tested) / 2 + margin[k])
        )
        severity[: len(tested), k] = tested
        caution = np.interp(len(energy) / (len(energy) + _HALF_CAUTIOUS), (0, 1), _CAUTION)
        limit[k] = max(
            caution * np.log1p(blocks_between_alarms * tests * np.mean(sizes**2) / 2),
            _MARGIN_OVER_SEEN * highest_evidence(steps).max(),
            _SHORTEST_CHANGE * STEP_LIMIT,
        )
    return FaultLimits(precision, centre, noise, scatter, margin, severity, limit)
