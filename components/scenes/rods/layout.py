"""What is fixed about a rod before its material is fitted: its nodes, its grips, which way is up, and any table."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.cameras import Floats

_LONGEST_STEP_S = 0.0101
_EDGES, _MOST_PIECES = 20, 4
_STEEP, _ASKEW = np.cos(np.radians((30, 20)))
_LYING_M, _LEAST_LYING, _PILED = 0.004, 0.01, 2.0


class Mesh(NamedTuple):
    held: NDArray[np.int64]
    """(nodes,) each one's number among the held markers, or −1"""
    gripped: NDArray[np.int64]
    """(nodes,) the number of the grip that the edge after it is, or −1. A grip is an edge with both ends held."""
    marked: NDArray[np.bool_]
    """(nodes,)"""
    markers: NDArray[np.int64]
    """(markers,) their nodes"""


@dataclass(frozen=True, eq=False)
class Layout:
    """Markers are in order along the rod. The rod's own frame has z up."""

    rate_hz: float
    held: NDArray[np.bool_]
    """(markers,)"""
    gaps: Floats
    """(markers − 1,) in metres"""
    pieces: NDArray[np.int64]
    """(markers − 1,) the edges in each gap"""
    upright: Floats
    """(3, 3) from the recordings' frame to the rod's"""
    floor: float
    """The table's height, or NaN for none."""
    centre: Floats
    """(3,) the markers' mean place"""
    aims: Floats
    """(grips, 3) each one's mean direction"""
    level: NDArray[np.bool_]
    """(grips,) whether it keeps clear of the vertical, so that its roll can be counted from upright"""
    homes: Floats
    """(grips, 3) each one's mean place"""
    turns: Floats
    """(grips,) the roll at which the rod is, on average, not twisted"""

    @classmethod
    def of(
        cls,
        frames: Floats,
        held: NDArray[np.bool_],
        rate_hz: float,
        up: Floats,
        floor: float,
        fine: bool = True,
    ) -> "Layout":
        """From (frames, markers, 3). Unless it is `fine`, the markers are its only nodes."""
        upright = basis_about(up).T
        frames, grips = frames @ upright.T, np.flatnonzero(held[:-1] & held[1:])
        edges = np.diff(frames, axis=1)
        gaps = np.nanquantile(np.linalg.norm(edges, axis=2), 0.7, axis=0)
        pieces = np.rint(gaps / gaps.sum() * _EDGES * fine).clip(1, _MOST_PIECES).astype(np.int64)
        pieces[grips] = 1
        directions = unit(edges[:, grips])
        level = np.nanmean(np.abs(directions[..., 2]) > _STEEP, axis=0) < 0.002
        aims, homes = unit(np.nanmean(directions, axis=0)), np.nanmean(frames[:, grips], axis=0)
        centre = np.nanmean(frames, axis=(0, 1))
        return cls(
            rate_hz, held, gaps, pieces, upright, floor, centre, aims, level, homes, np.zeros(len(grips))
        )

    @cached_property
    def mesh(self) -> Mesh:
        markers = np.r_[0, self.pieces.cumsum()]
        held, gripped = np.full((2, markers[-1] + 1), -1)
        held[markers[self.held]] = np.arange(self.held.sum())
        gripped[markers[self.grips]] = np.arange(len(self.grips))
        return Mesh(held, gripped, np.isin(np.arange(len(held)), markers), markers)

    @cached_property
    def grips(self) -> NDArray[np.intp]:
        """The first marker of each."""
        return np.flatnonzero(self.held[:-1] & self.held[1:])

    @cached_property
    def along(self) -> Floats:
        """(nodes,) in metres from the first"""
        return np.r_[0, np.repeat(self.gaps / self.pieces, self.pieces).cumsum()]

    @property
    def length(self) -> float:
        return float(self.gaps.sum())

    @property
    def substeps(self) -> int:
        """In one frame."""
        return int(np.ceil(1 / self.rate_hz / _LONGEST_STEP_S))


def unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def basis_about(z: Floats) -> Floats:
    """(3, 3) whose columns are x, y and that z."""
    x = unit(np.cross(np.roll(np.eye(3)[np.abs(z).argmax()], -1), z))
    return np.c_[x, np.cross(z, x), z]


def ways_up(frames: Floats, held: NDArray[np.bool_]) -> Floats:
    """(n, 3) candidates: each axis, and the opposite of the rope's mean sag if that is far from them all."""
    sag = unit(np.nanmean(frames[:, ~held], axis=(0, 1)) - np.nanmean(frames[:, held], axis=(0, 1)))
    return np.r_[np.eye(3)[::-1], -np.eye(3), -sag[None][: int(0.5 < np.abs(sag).max() < _ASKEW)]]


def floor_under(heights: Floats) -> float:
    """The height at which markers pile up with none below, as they do on a table. NaN if there is none."""
    heights = heights[np.isfinite(heights)]
    lowest = np.quantile(heights, 0.002)
    lying, above = (np.mean(heights < lowest + k * _LYING_M) for k in (2, 6))
    if lying < _LEAST_LYING or lying < _PILED * (above - lying) / 2:
        return np.nan
    return float(np.median(heights[heights < lowest + 2 * _LYING_M]))
