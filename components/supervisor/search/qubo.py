"""The search as a QUBO for outside solvers, in dimod's format, and their solutions read back.

Each axis of the lattice is a group of binary variables, of which exactly one must be set. A QUBO holds the effects of
settings alone and in pairs, so its energy is a least-squares fit to the true objective, closest among the best points.
A solution is therefore measured again when it is read.
"""

import json
from collections.abc import Mapping
from itertools import combinations, product
from pathlib import Path

import dimod
import numpy as np
import scipy

from softgate.components.supervisor.search.methods import SIZE, random_search
from softgate.components.supervisor.search.problem import AXES, SHAPE, Point, Problem
from softgate.edge.errors import InputError

_RIDGE, _FOCUS = 1e-3, 0.05
GROUPS = [[f"{name}_{index}" for index in range(len(axis))] for name, axis in AXES.items()]


def to_qubo(problem: Problem) -> dimod.BinaryQuadraticModel:
    """It is fitted on a random fifth of the lattice, which holds nearly every pair of settings."""
    points = random_search(problem, SIZE // 5, np.random.default_rng(0))
    ranks = scipy.stats.rankdata(list(map(problem.objective, points))) / len(points)
    chosen = [np.eye(size)[column] for size, column in zip(SHAPE, np.transpose(points), strict=True)]
    pairs = [np.einsum("ni,nj->nij", *two).reshape(len(points), -1) for two in combinations(chosen, 2)]
    terms, focus = np.hstack([*chosen, *pairs]), 1 / (ranks + _FOCUS)
    weighted = terms.T * focus / focus.mean()
    fit = np.linalg.solve(weighted @ terms + _RIDGE * np.eye(terms.shape[1]), weighted @ (ranks - 1)).tolist()
    singles = [name for group in GROUPS for name in group]
    couples = [couple for two in combinations(GROUPS, 2) for couple in product(*two)]
    linear = dict(zip(singles, fit, strict=False))
    quadratic = dict(zip(couples, fit[len(singles) :], strict=True))
    model = dimod.BinaryQuadraticModel(linear, quadratic, 1.0, dimod.BINARY)
    strength = 2 * float(model.maximum_energy_delta())
    for group in GROUPS:
        model.update(dimod.generators.combinations(group, 1, strength))
    return model


def load_samples(path: Path) -> dimod.SampleSet:
    """JSON: a serialised `SampleSet`, or one sample as {variable: 0 or 1}."""
    contents = path.read_bytes()
    try:
        stored = json.loads(contents)
        if "type" in stored:
            return dimod.SampleSet.from_serializable(stored)
        return dimod.SampleSet.from_samples(
            {name: int(on > 0) for name, on in stored.items()}, dimod.BINARY, 0
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a solution ({type(error).__name__}: {error}). It should be JSON: the result of "
            '`SampleSet.to_serializable()`, or one sample such as {"band_0": 1, ...}.'
        ) from error


def _point_of(sample: Mapping[str, int]) -> Point | None:
    chosen = [[index for index, name in enumerate(group) if sample[name] > 0] for group in GROUPS]
    return tuple(each[0] for each in chosen) if all(len(each) == 1 for each in chosen) else None


def read_solution(problem: Problem, samples: dimod.SampleSet) -> Point:
    """The sample that is best by the true objective."""
    if missing := [name for group in GROUPS for name in group if name not in samples.variables]:
        raise InputError(f"The solution has no variable {missing[0]}. Solve the QUBO that Softgate exported.")
    points = {point for sample in samples.samples() if (point := _point_of(sample))}
    if not points:
        raise InputError("No sample sets exactly one variable of each group. Let the solver run for longer.")
    return min(sorted(points), key=problem.objective)
