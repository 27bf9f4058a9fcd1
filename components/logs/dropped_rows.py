"""Follows a copy that has lost single rows here and there, as a second logger's or `dropna`'s has."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LONGEST_DROP, _AGAIN, _CHUNK = 12, 4, 512  # rows: at one place; that must then agree; compared at once
_SKIPS = [skip for rows in range(1, _LONGEST_DROP + 1) for skip in ((0, rows), (rows, 0))]


def rounding_step(own: Floats, other: Floats) -> float:
    """The step in which the coarser of one sensor's two series is written."""
    steps = (np.diff(np.unique(each[np.isfinite(each)])) for each in (own, other))
    return max((float(each.min()) for each in steps if len(each)), default=np.inf)


def _agreeing(own: Floats, other: Floats, slack: Floats, most: int) -> int:
    """How many of their first rows."""
    rows = min(len(own), len(other), most)
    with np.errstate(invalid="ignore"):
        differs = (np.abs(own[:rows] - other[:rows]) > slack).any(axis=1)
    return int(differs.argmax()) if differs.any() else rows


def follow(own: Floats, other: Floats, slack: Floats) -> tuple[int, int, int]:
    """From their first rows: how many rows of each the copy spans, and how many of those are in only one."""
    here = there = dropped = 0
    while True:
        same = _agreeing(own[here:], other[there:], slack, _CHUNK)
        here, there = here + same, there + same
        if same < _CHUNK:
            for ours, theirs in _SKIPS:
                if _agreeing(own[here + ours :], other[there + theirs :], slack, _AGAIN) == _AGAIN:
                    here, there, dropped = here + ours, there + theirs, dropped + ours + theirs
                    break
            else:
                return here, there, dropped
