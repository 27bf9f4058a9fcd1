"""The limits of the fault CUSUMs, from how well a healthy robot's residuals happen to match each fault."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from softgate.components.supervisor.units import Units, reach
from softgate.edge.faults import STIFFNESS, Fault
from softgate.edge.monitor.change_cusum import STEP_LIMIT
from softgate.edge.monitor.fault_cusum import FaultLimits

Floats = NDArray[np.float64]

FEWEST_BLOCKS = 8
_FEWEST_BATCHES = 6
# In blocks. Slower variation is a difference between runs or between the folds' models, which the margin covers.
_LONGEST_BATCH = 512
_SHRINKAGE = 0.05
_SIZES = (2.0, 1.0, 0.5, 0.25, 0.125)  # tested severities, in standard deviations of an average block
_SUPPORT = 10.0  # the test of size k needs this many blocks over k², if k is below 1
_FAINTEST = 0.01  # of the limit: less is not worth an alarm
_STANDARD_ERRORS, _DISTURBANCES = 2.0, 3.0
# That a healthy day lies beyond one fault's margin, and that a healthy run lies beyond the run margin.
_CHANCE, _RUN_CHANCE = 2e-6, 1e-3
_CAUTION = (2.5, 1.15)  # on the limit that theory gives, with very short and very long logs
_HALF_CAUTIOUS = 400  # blocks
_MARGIN_OVER_SEEN = 1.25
_SHORTEST_CHANGE = 16  # blocks


class Matches(NamedTuple):
    """Of held-out healthy blocks, each against the centre of the model that it was held out from."""

    sums: Floats
    """(blocks, 2, F + 1)"""
    units: Units
    runs: Units
    """The same, but never days."""
    days: NDArray[np.int64]


def long_run_variance(blocks: Floats) -> Floats:
    """The variance of a long sum, for each block in it: the largest that batch means show, and at least 1."""
    variance, size = np.ones(blocks.shape[1:]), 2
    while (count := len(blocks) // size) >= _FEWEST_BATCHES and size <= _LONGEST_BATCH:
        sums = blocks[: count * size].reshape(count, size, *blocks.shape[1:]).sum(axis=1)
        variance = np.maximum(variance, sums.var(axis=0, ddof=1) / size)
        size *= 2
    return variance


def highest_evidence(increments: Floats) -> Floats:
    walk = np.cumsum(np.minimum(increments, STEP_LIMIT), axis=0)
    return (walk - np.minimum(np.minimum.accumulate(walk, axis=0), 0.0)).max(axis=0)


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


def _dispersion(matched: Floats, energy: Floats) -> Floats:
    """Each block's variance over its energy."""
    return _noise(matched - energy * matched.sum() / energy.sum(), energy) @ [np.ones_like(energy), energy]


def fit_centre(matches: Floats) -> Floats:
    """(F + 1,) from one model's (blocks, 2, F + 1) on the logs that it learned from."""
    centre = np.zeros(matches.shape[2])
    for k in range(len(centre)):
        matched, energy = matches[matches[:, 1, k] > 1e-9, :, k].T
        if len(energy) >= FEWEST_BLOCKS:
            dispersion = _dispersion(matched, energy)
            centre[k] = (matched / dispersion).sum() / (energy / dispersion).sum()
    return centre


def no_fault_tests(precision: Floats, faults: int) -> FaultLimits:
    noise = np.array([np.ones(faults + 1), np.zeros(faults + 1)])
    return FaultLimits(
        precision=precision,
        centre=np.zeros(faults + 1),
        noise=noise,
        scatter=np.ones(faults),
        margin=np.zeros((2, faults)),
        run_margin=np.zeros(faults),
        severity=np.zeros((2 * len(_SIZES), faults)),
        limit=np.ones(faults),
        most=np.ones(faults),
    )


def _own(score: Floats, information: Floats, groups: NDArray[np.int64]) -> Floats:
    """For each block, the severity that is fitted to its group."""
    return (np.bincount(groups, score) / np.maximum(np.bincount(groups, information), 1e-30))[groups]


def _between(
    score: Floats, information: Floats, units: NDArray[np.int64], means: int = 0
) -> tuple[float, float, int]:
    """The variance of a unit's severity beyond its noise, that figure's own error, and its degrees of freedom.

    `means` is the number of group means that have been subtracted from `score`.
    """
    units = np.unique(units, return_inverse=True)[1]
    doubt, freedom = 1 / np.bincount(units, information), max(units.max() + 1 - means, 1)
    squares = np.square(np.bincount(units, score) * doubt) * len(doubt) / freedom
    weights = 1 / (doubt + squares.mean())
    noise = np.average(doubt, weights=weights)
    return np.average(squares, weights=weights) - noise, noise * np.sqrt(0.5 / freedom), freedom


def fit_fault_tests(
    matches: Matches,
    centre: Floats,
    precision: Floats,
    faults: tuple[Fault, ...],
    unseen: Floats,
    blocks_between_alarms: float,
) -> FaultLimits:
    """`unseen` (2, F) is the variance of a fitted severity from another day, and from a tare."""
    limits = no_fault_tests(precision, len(faults))._replace(centre=centre.copy())
    tests = len(_SIZES) * sum(1 + (fault.kind == STIFFNESS) for fault in faults)
    for k in range(len(faults) + 1):
        used = matches.sums[:, 1, k] > 1e-9
        (matched, energy), units = matches.sums[used, :, k].T, matches.units.each[used]
        if len(energy) < FEWEST_BLOCKS:
            continue
        # Each run or day has a severity of its own, about which its blocks scatter.
        dispersion = _dispersion(matched, energy)
        if k == len(faults):  # a model misses by more on logs that it has not seen
            limits.centre[k] += matched.sum() / energy.sum()
        deviation = matched - _own(matched / dispersion, energy / dispersion, units) * energy
        dispersion = _noise(deviation, energy) @ [np.ones_like(energy), energy]
        limits.noise[:, k] = _noise(deviation, energy) * long_run_variance(
            deviation / np.sqrt(dispersion * energy)
        )
        if k == len(faults):
            break
        dispersion = limits.noise[0, k] + limits.noise[1, k] * energy
        score, information, days = matched / dispersion, energy / dispersion, matches.days[used]
        limits.scatter[k] = np.mean(deviation**2 / dispersion / energy)
        between, error, shown = _between(score, information, units)
        apart = reach(shown, matches.units.apart, _CHANCE) ** 2 * max(between - error, 0.0)
        allowed = _STANDARD_ERRORS**2 / information.sum() + _DISTURBANCES**2 * np.cumsum(unseen[:, k])
        limits.margin[:, k] = np.sqrt(apart + allowed)
        in_the_day = score - _own(score, information, days) * information
        between, error, shown = _between(
            in_the_day, information, matches.runs.each[used], len(np.unique(days))
        )
        apart = reach(shown, matches.runs.apart, _RUN_CHANCE) ** 2 * (max(between, 0.0) + error)
        # Days of one run each say nothing of how runs differ.
        limits.run_margin[k] = min(np.sqrt(apart) if shown > 1 else np.inf, limits.margin[0, k])
        sizes = np.array([size for size in _SIZES if size >= 1 or len(energy) >= _SUPPORT / size**2])
        tested = np.maximum(sizes / np.sqrt(information.mean()), _FAINTEST)
        tested = np.r_[tested, -tested] if faults[k].kind == STIFFNESS else tested
        seen = max(
            highest_evidence(
                np.outer(own, tested) - np.outer(information, np.abs(tested) * (np.abs(tested) / 2 + margin))
            ).max()
            for own, margin in ((score, limits.margin[0, k]), (in_the_day, limits.run_margin[k]))
        )
        limits.severity[: len(tested), k] = tested
        caution = np.interp(len(energy) / (len(energy) + _HALF_CAUTIOUS), (0, 1), _CAUTION)
        limits.limit[k] = max(
            caution * np.log1p(blocks_between_alarms * tests * np.mean(sizes**2) / 2),
            _MARGIN_OVER_SEEN * seen,
            _SHORTEST_CHANGE,
        )
        limits.most[k] = min(limits.limit[k] / _SHORTEST_CHANGE, STEP_LIMIT)
    return limits
