"""Whether markers lie along a rope, and in which order. Their names and columns say nothing of that."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.cameras import Floats

_MOST_FRAMES = 1500
_MOST_SLACK = 0.5  # of a link's length, between its shortest and its longest
_MOST_BESIDE = 0.45
_FAR_ALONG, _APART = 2.5, 1.5  # in links


class Rope(NamedTuple):
    """What is known of a rope before it is fitted."""

    chain: Sequence[int]
    held: Sequence[int]
    rate_hz: float
    table: bool = False
    """Whether z is known to be up, with a table at z = 0."""


def chain_of(recordings: Sequence[Floats], insist: bool = False) -> tuple[int, ...]:
    """The markers of (frames, markers, 3) recordings from one end to the other.

    There are none if they do not form a rope, unless you `insist`.
    """
    frames = np.concatenate(recordings)
    frames = frames[:: -(-len(frames) // _MOST_FRAMES)]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        rows = [
            np.nanquantile(np.linalg.norm(frames - frames[:, [k]], axis=2), (0.05, 0.95), axis=0)
            for k in range(frames.shape[1])
        ]
    near, far = np.nan_to_num(np.stack(rows, 1), nan=1e3)
    order = min(
        (_untangled(_greedy(far, k), far) for k in _ends(far)), key=lambda o: far[o[:-1], o[1:]].sum()
    )
    order = order if order[0] < order[-1] else order[::-1]
    links = far[order[:-1], order[1:]]
    along = np.r_[0, links.cumsum()]
    usual = np.sqrt(np.mean(links**2))
    firm = (links - near[order[:-1], order[1:]] < _MOST_SLACK * np.maximum(links, usual)).all()
    # On a sheet, most markers stay beside one that is far off along any path through them all. In a loop, a few do.
    beside = (np.abs(along - along[:, None]) > _FAR_ALONG * usual) & (
        far[np.ix_(order, order)] < _APART * usual
    )
    thin = beside.any(axis=1).mean() < _MOST_BESIDE
    return tuple(order.tolist()) if insist or (firm and thin and links.min() > 0) else ()


def _ends(distances: Floats) -> NDArray[np.intp]:
    """Likely ones: their second neighbour is furthest off, or they are furthest from all."""
    return np.unique(np.r_[np.sort(distances)[:, 2].argsort()[-4:], distances.sum(axis=1).argsort()[-4:]])


def _greedy(distances: Floats, first: int) -> NDArray[np.intp]:
    order = [first]
    while len(order) < len(distances):
        left = np.setdiff1d(np.arange(len(distances)), order)
        order.append(left[distances[order[-1], left].argmin()])
    return np.array(order)


def _untangled(order: NDArray[np.intp], distances: Floats) -> NDArray[np.intp]:
    """Reverse stretches of the path while that shortens it. A marker at no distance from any closes it to a loop."""
    padded, loop = np.pad(distances, (0, 1)), np.r_[len(order), order]
    while True:
        after = np.roll(loop, -1)
        links = padded[loop, after]
        gains = np.triu(links[:, None] + links - padded[np.ix_(loop, loop)] - padded[np.ix_(after, after)], 2)
        one, other = np.unravel_index(gains.argmax(), gains.shape)
        if gains[one, other] < 1e-9:
            return loop[1:]
        loop[one + 1 : other + 1] = loop[other:one:-1].copy()
