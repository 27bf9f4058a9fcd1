"""Following the fine clusters through the film: the 3-D supervision that the simulator and its baselines share.

An image loss has no gradient where prediction and object do not overlap, and a track has. In each frame, every
sampled pixel of the object pulls the splat that is nearest to it in place and colour. A hidden part has no pixels,
so only its neighbours, the table and the gripper hold it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import linalg
from scipy.spatial import KDTree

from softgate.components.scenes.capture.cameras import Camera, Floats
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.rig import Action
from softgate.components.scenes.simulator.hierarchy import Body, Skin
from softgate.components.scenes.simulator.integrator import turned
from softgate.components.scenes.simulator.materials import rest_lengths
from softgate.components.scenes.splatting.splats import Cloud

_ROUNDS, _PIXELS, _SPLATS = 5, 200, 500
_COLOUR_M = 0.06  # the distance that a wholly different colour counts as
_OUTLIER_M = 0.012
_SPECK_M = 0.02  # a pixel this much further from the splats than most are is a fault of the mask or the depth
# Weights, where a cluster in plain view has about 1.
_STRETCH, _SQUEEZE, _BEND, _STAY, _GRIP, _TABLE = 2.0, 0.15, 0.1, 0.01, 3.0, 3.0
_HIDDEN = 0.3


class Tracks(NamedTuple):
    positions: NDArray[np.float32]
    """(frames, K, 3)"""
    weights: NDArray[np.float32]
    """(frames, K) from 0 to 1: how well each was seen"""


class _View(NamedTuple):
    camera: Camera
    points: Floats
    """(n, 3) on the pixels' rays"""
    colours: Floats
    metrics: Floats
    """(n, 3, 3): without depth, a pixel says nothing along its ray"""
    deep: bool
    allowed: NDArray[np.bool_]


def track(
    body: Body, cloud: Cloud, action: Action, cameras: Sequence[Camera], footage: Sequence[Footage]
) -> Tracks:
    rng, level = np.random.default_rng(0), body.fine
    rows = (cloud.opacities >= min(0.3, float(cloud.opacities.median()))).nonzero()[:_SPLATS, 0]
    skin, colours = Skin.of(cloud.means[rows], level), tint_of(cloud.colours[rows].double().numpy())
    solver, rotations = _Solver(body, skin), torch.eye(3).repeat(len(level.rest), 1, 1)
    positions, weights, tether = [level.rest.double().numpy()] * 2, [], None
    for frame in range(len(action.closed)):
        pinch, before = action.poses[[frame - 1, frame], :3, 3], positions[-1]
        distances = np.linalg.norm(before - pinch[0], axis=1)
        if not frame or not action.closed[frame - 1]:
            tether = None
        elif frame == 1 or not action.closed[frame - 2]:
            near = distances.min() < 0.02 + 1.5 * float(level.spacing[0])
            tether = (int(distances.argmin()), distances.min()) if near else None
        x = guess = before + 0.7 * (before - positions[-2]) * (frame > 1)
        views = list(sampled_views(cameras, [each[frame] for each in footage], x.mean(axis=0), rng))
        for _ in range(_ROUNDS):
            rotations = turned(level, rotations, torch.tensor(x, dtype=torch.float32))
            points = skin.move(torch.tensor(x, dtype=torch.float32), rotations)[0].double().numpy()
            metrics, pulls = pulls_on_splats(views, points, colours, len(x))
            x = solver.solve(x, guess, metrics, pulls, (*tether, pinch[1]) if tether else None)
        positions.append(x)
        weights.append(_HIDDEN + (1 - _HIDDEN) * np.tanh(solver.weights.T @ metrics.trace(axis1=1, axis2=2)))
    # Pixels lie on the surface and splats a little under it. The first frame shows by how much.
    found = np.array(positions[2:]) - (positions[2] - positions[0]) * (0, 0, 1)
    return Tracks(found.astype(np.float32), np.array(weights, np.float32))


def tint_of(colours: Floats) -> Floats:
    """Shading changes brightness, so that counts for little."""
    brightness = colours.max(axis=1, keepdims=True)
    return _COLOUR_M * np.c_[colours / (brightness + 0.1), 0.3 * brightness]


def sampled_views(
    cameras: Sequence[Camera], shots: Sequence[Footage], centre: Floats, rng: np.random.Generator
) -> Iterator[_View]:
    for camera, shot in zip(cameras, shots, strict=True):
        pixels = np.argwhere(shot.trimmed().object)
        pixels = pixels[rng.permutation(len(pixels))[:_PIXELS]]
        depths = np.zeros(len(pixels)) if shot.depth is None else shot.depths_at(pixels)
        # Some things give no depth at all, and a camera may lose a frame of it.
        if deep := bool(np.count_nonzero(depths) > len(depths) / 2):
            pixels, depths = pixels[depths > 0], depths[depths > 0]
        if len(pixels):
            rays, metrics = camera.rays(pixels[:, ::-1]), np.tile(np.eye(3), (len(pixels), 1, 1))
            if not deep:
                depths[:] = camera.project(centre)[1]
                metrics -= rays[:, :, None] * rays[:, None] / np.square(rays).sum(axis=1)[:, None, None]
            points, colours = camera.position + depths[:, None] * rays, tint_of(shot.rgb[*pixels.T] / 255)
            yield _View(camera, points, colours, metrics, deep, shot.object | shot.robot)


def pulls_on_splats(
    views: Sequence[_View], points: Floats, colours: Floats, clusters: int
) -> tuple[Floats, Floats]:
    """For each splat, the (3, 3) sum of its pixels' weights, and the (3,) sum of their pulls."""
    metrics, pulls = np.zeros((len(points), 3, 3)), np.zeros_like(points)
    solid = KDTree(np.c_[points, colours], compact_nodes=False, balanced_tree=False)
    share = clusters / max(sum(len(view.points) for view in views), 1)
    for view in views:
        targets, own, tree, flat = view.points, view.metrics, solid, points
        if not view.deep:  # compare them on the plane on which the pixels were put
            places = view.camera.project(points)[0]
            flat = view.camera.position + view.camera.rays(places) * view.camera.project(targets[0])[1]
            tree = KDTree(np.c_[flat, colours])
        apart, splats = tree.query(np.c_[targets, view.colours])
        # A splat that shows where there is neither object nor robot is drawn back to the nearest pixel.
        y, x, framed = view.camera.pixels(points)
        strays = np.flatnonzero(framed & ~view.allowed[y, x])
        weights = share / (1 + apart / _OUTLIER_M) / (1 + (apart / (_SPECK_M + 3 * np.median(apart))) ** 4)
        if len(strays):
            misses, pixels = KDTree(np.c_[targets, view.colours]).query(np.c_[flat[strays], colours[strays]])
            splats = np.r_[splats, strays]
            targets, own = np.r_[targets, targets[pixels]], np.r_[own, own[pixels]]
            weights = np.r_[weights, 0.3 * clusters / len(points) / (1 + misses / _OUTLIER_M)]
        own = weights[:, None, None] * own
        np.add.at(metrics, splats, own)
        np.add.at(pulls, splats, (own * (targets - points[splats])[:, None]).sum(axis=2))
    return metrics, pulls


class _Solver:
    """One Gauss-Newton step for the clusters' positions."""

    def __init__(self, body: Body, skin: Skin) -> None:
        level, self.weights = body.fine, skin.weights.double().numpy()
        self.edges, self.lengths = level.edges.numpy(), rest_lengths(level, level.edges).double().numpy()
        self.floor, count = body.floor.double().numpy(), len(level.rest)
        bend = np.zeros((count, count))
        np.put_along_axis(bend, level.ring.numpy(), level.bend.numpy(), axis=1)
        self.bend = _BEND * bend.T @ bend
        self.steady = np.kron(self.bend + _STAY * np.eye(count), np.eye(3)).reshape(count, 3, count, 3)

    def solve(self, x: Floats, guess: Floats, metrics: Floats, pulls: Floats, tether: tuple | None) -> Floats:
        count, matrix = len(x), self.steady.copy()
        for a in range(3):
            for b in range(3):
                if (seen := np.flatnonzero(metrics[:, a, b])).size:
                    matrix[:, a, :, b] += (self.weights[seen].T * metrics[seen, a, b]) @ self.weights[seen]
        force = self.weights.T @ pulls - self.bend @ x + _STAY * (guess - x)

        one, other = self.edges.T
        offsets = x[other] - x[one]
        lengths = np.linalg.norm(offsets, axis=1) + 1e-9
        along, stiffness = offsets / lengths[:, None], np.where(lengths > self.lengths, _STRETCH, _SQUEEZE)
        blocks = stiffness[:, None, None] * along[:, :, None] * along[:, None]
        tension, own = (stiffness * (lengths - self.lengths))[:, None] * along, np.zeros((count, 3, 3))
        for here, there, sign in ((one, other, 1), (other, one, -1)):
            matrix[here, :, there] -= blocks
            np.add.at(own, here, blocks)
            np.add.at(force, here, sign * tension)

        below = (self.floor - x[:, 2]).clip(0)
        own[:, 2, 2] += _TABLE * (below > 0)
        force[:, 2] += _TABLE * below
        if tether:
            node, length, pinch = tether
            away = np.linalg.norm(x[node] - pinch) + 1e-9
            toward = (pinch - x[node]) / away
            own[node] += _GRIP * np.outer(toward, toward)
            force[node] += _GRIP * (away - length) * toward
        matrix[np.arange(count), :, np.arange(count)] += own
        factor = linalg.cho_factor(matrix.reshape(3 * count, -1), check_finite=False)
        return x + linalg.cho_solve(factor, force.ravel(), check_finite=False).reshape(-1, 3)
