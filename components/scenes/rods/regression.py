"""Ridge regression with a penalty for each block of inputs, chosen on sequences that are left out."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import linalg

from softgate.components.scenes.capture.cameras import Floats

_FOLDS, _MOST_ROWS = 5, 8000


class Rows(NamedTuple):
    """Of one sequence."""

    inputs: Floats
    targets: Floats
    """NaN where one was not seen."""
    weights: Floats


def ridge(sequences: Sequence[Rows], blocks: Sequence[int], penalties: Sequence[Sequence[float]]) -> Floats:
    """(inputs, targets) slopes. `blocks` are the blocks' widths, and each has its `penalties` to choose from.

    The choice is by the mean absolute error. Neighbouring sequences may overlap, so they are left out together.
    """
    stride = -(-sum(len(each.inputs) for each in sequences) // _MOST_ROWS)
    edges = np.linspace(0, len(sequences), min(_FOLDS, len(sequences)) + 1, dtype=int)
    folds = [
        Rows(*(np.concatenate([part[::stride] for part in own]) for own in zip(*sequences[a:b], strict=True)))
        for a, b in pairwise(edges)
    ]
    total = sum(each.weights.sum() for each in folds)
    weighted = [each.inputs.T * each.weights / total for each in folds]
    grams = np.array([left @ each.inputs for left, each in zip(weighted, folds, strict=True)])
    moments = np.array(
        [left @ np.nan_to_num(each.targets) for left, each in zip(weighted, folds, strict=True)]
    )
    gram, moment = grams.sum(axis=0), moments.sum(axis=0)

    def slopes(chosen: Sequence[float], left: Floats, right: Floats) -> Floats:
        return linalg.cho_solve(linalg.cho_factor(left + np.diag(np.repeat(chosen, blocks))), right)

    def miss(chosen: Sequence[float]) -> float:
        return sum(
            np.nansum(np.abs(each.inputs @ slopes(chosen, gram - own, moment - other) - each.targets))
            for each, own, other in zip(folds, grams, moments, strict=True)
        )

    return slopes(min(product(*penalties), key=miss), gram, moment)
