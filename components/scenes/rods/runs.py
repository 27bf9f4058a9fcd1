"""What the rod is told of one sequence: every marker in two frames, and the held ones from then on."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal
from scipy.interpolate import CubicSpline, make_interp_spline
from scipy.spatial.transform import Rotation

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.rods.layout import Layout, basis_about, unit

CUES = 9
_SMOOTHING_S, _SPIKE_M = 0.035, 0.01
_SMOOTH_MODES = 3


class Run(NamedTuple):
    """In the rod's frame. It starts at the second of the two frames, and the last three have a row for each step."""

    places: Floats
    """(nodes, 3)"""
    turns: Floats
    """(edges, 4) quaternions, with the scalar last"""
    speeds: Floats
    """(3, nodes, 3) the velocity that the held markers explain, and the smooth and the rough part of the rest"""
    path: Floats
    """(steps + 1, held, 3)"""
    frames: Floats
    """(steps + 1, grips, 4)"""
    cues: Floats
    """(steps + 1, grips, CUES) each grip's direction and place, with which an arm's wrist may roll"""


def bridged(values: Floats) -> Floats:
    """(frames, ...) with each gap in time filled by a straight line."""
    flat, frames = values.reshape(len(values), -1).copy(), np.arange(len(values))
    for column in flat.T:
        if (seen := np.isfinite(column)).any() and not seen.all():
            column[:] = np.interp(frames, frames[seen], column[seen])
    return flat.reshape(values.shape)


def held_path(layout: Layout, tracks: Floats) -> Floats:
    """(frames, held, 3) without gaps, glitches and jitter, which a short grip would turn into a wild swing."""
    own = tracks.copy()
    for k in layout.grips:
        apart = np.linalg.norm(own[:, k + 1] - own[:, k], axis=1)
        if (wrong := np.abs(apart - layout.gaps[k]) > _SPIKE_M + 0.2 * layout.gaps[k]).mean() < 0.5:
            own[wrong, k : k + 2] = np.nan
        edge = bridged(own[:, k + 1] - own[:, k])  # a hidden marker goes with its partner
        own[:, k] = np.where(np.isnan(own[:, k]), own[:, k + 1] - edge, own[:, k])
        own[:, k + 1] = np.where(np.isnan(own[:, k + 1]), own[:, k] + edge, own[:, k + 1])
    path, window = bridged(own[:, layout.held]), 2 * int(_SMOOTHING_S * layout.rate_hz) + 1
    if not 5 <= window <= len(path):
        return path
    usual = ndimage.median_filter(path, (5, 1, 1), mode="nearest")
    return signal.savgol_filter(np.where(np.abs(path - usual) > _SPIKE_M, usual, path), window, 2, axis=0)


def run_of(layout: Layout, tracks: Floats) -> Run:
    """From (frames, markers, 3) in the rod's frame. After the second frame, only the held markers are read."""
    path, start = held_path(layout, tracks), tracks[:2].copy()
    start[:, layout.held] = path[:2]
    steps = np.arange((len(path) - 2) * layout.substeps + 1) / layout.substeps + 1
    if layout.substeps > 1:
        path = np.r_[path[:1], CubicSpline(np.arange(len(path)), path)(steps)]
    path, first = path[1:], layout.held.cumsum()[layout.grips] - 1
    sides, directions, cues = _grips(layout, path[:, first], path[:, first + 1])
    places = _shape(layout, start)
    turns = _quaternions(_sides_along(layout, places, sides[0])[0], unit(np.diff(places, axis=0)))
    frames = np.zeros((len(path), len(first), 4))
    for grip, edge in enumerate(layout.mesh.markers[layout.grips]):
        own = _quaternions(sides[:, grip], directions[:, grip])
        frames[:, grip] = own * np.sign(own[0] @ turns[edge])
    arrays = places, turns, _speeds(layout, start), path, frames, cues
    return Run(*map(np.ascontiguousarray, arrays))


def untwisted(layout: Layout, frames: Floats) -> Layout:
    """The layout with each grip's roll counted from where the rod is least twisted, over (frames, markers, 3)."""
    frames = frames[np.isfinite(frames).all(axis=(1, 2))]
    if len(layout.grips) < 2 or not len(frames):
        return layout
    frames = frames[:: -(-len(frames) // 100)] @ layout.upright.T
    sides = _grips(layout, frames[:, layout.grips], frames[:, layout.grips + 1])[0]
    twists = [
        _sides_along(layout, _shape(layout, x[None]), own)[1] for x, own in zip(frames, sides, strict=True)
    ]
    return replace(layout, turns=layout.turns - np.angle(np.exp(1j * np.array(twists)).mean(axis=0)).cumsum())


def _shape(layout: Layout, start: Floats) -> Floats:
    """The nodes, on a spline through the markers that the last frame shows."""
    seen = np.isfinite(start[-1]).all(axis=1)
    at = layout.along[layout.mesh.markers][seen]
    if len(at) < 3:
        return make_interp_spline(at, start[-1, seen], 1)(layout.along)
    return CubicSpline(at, start[-1, seen], bc_type="natural")(layout.along)


def _speeds(layout: Layout, start: Floats) -> Floats:
    """Two frames give a rough velocity. The material says how far to believe each part of it."""
    v, at = (start[1] - start[0]) * layout.rate_hz, layout.along[layout.mesh.markers]

    def between(chosen: np.ndarray) -> Floats:
        return np.array([np.interp(layout.along, at[chosen], each) for each in v[chosen].T]).T

    carried, seen = between(layout.held), np.isfinite(v).all(axis=1)
    rest, free = between(seen) - carried, np.flatnonzero(layout.mesh.held < 0)
    low, high = max(free[0] - 1, 0), min(free[-1] + 1, len(rest) - 1)
    share = ((layout.along - layout.along[low]) / (layout.along[high] - layout.along[low])).clip(0, 1)[
        :, None
    ]
    ends = share ** layout.held[0] * (1 - share) ** layout.held[-1]
    modes = ends * share ** np.arange(_SMOOTH_MODES) * (layout.mesh.held < 0)[:, None]
    smooth = modes @ np.linalg.lstsq(modes, rest)[0]
    return np.array([carried, smooth, rest - smooth])


def _carried(side: Floats, before: Floats, after: Floats) -> Floats:
    """`side` is square to `before`, and turns with it onto `after` by the shortest way."""
    return (
        side - (before + after) * (np.vecdot(side, after) / (1 + 1e-9 + np.vecdot(before, after)))[..., None]
    )


def _rolled(side: Floats, direction: Floats, angle: Floats) -> Floats:
    return np.cos(angle)[..., None] * side + np.sin(angle)[..., None] * np.cross(direction, side)


def _grips(layout: Layout, first: Floats, second: Floats) -> tuple[Floats, Floats, Floats]:
    """Each grip's x, its z and its cues, from (frames, grips, 3) of its two markers."""
    directions = unit(second - first)
    bases = np.array([basis_about(each) for each in layout.aims]).reshape(-1, 3, 3)
    sides = np.where(
        layout.level[:, None],
        np.cross((0, 0, 1), directions),
        _carried(bases[..., 0], layout.aims, directions),
    )
    a, b = (np.vecdot(directions, bases[..., k]) for k in range(2))
    away = np.moveaxis(np.tanh(3 * (first - layout.homes) / layout.length), 2, 0)
    cues = np.stack([np.ones_like(a), a, b, a * b, a * a, b * b, *away], 2)
    return _rolled(unit(sides), directions, layout.turns), directions, cues


def _sides_along(layout: Layout, places: Floats, wanted: Floats) -> tuple[Floats, Floats]:
    """Each edge's x, twisted evenly to meet the grips' `wanted` ones; and the twist that leads up to each grip."""
    tangents = unit(np.diff(places, axis=0))
    sides = [basis_about(tangents[0])[:, 0]]
    for before, after in pairwise(tangents):
        sides.append(_carried(sides[-1], before, after))
    plain, edges = unit(np.array(sides)), layout.mesh.markers[layout.grips]
    if not len(edges):
        return plain, np.zeros(0)
    sines = np.vecdot(np.cross(plain[edges], wanted), tangents[edges])
    angles = np.unwrap(np.arctan2(sines, np.vecdot(plain[edges], wanted)))
    rolls = np.interp(np.arange(len(plain)), edges, angles)
    return _rolled(plain, tangents, rolls), np.diff(angles, prepend=angles[0])


def _quaternions(sides: Floats, directions: Floats) -> Floats:
    """Each is on the same side of the sphere as the one before."""
    matrices = np.stack([sides, np.cross(directions, sides), directions], 2)
    own = Rotation.from_matrix(matrices + 1e-9 * np.eye(3)).as_quat()
    return own * np.r_[1, np.where(np.vecdot(own[:-1], own[1:]) < 0, -1, 1).cumprod()][:, None]
