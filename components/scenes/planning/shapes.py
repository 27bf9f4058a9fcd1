"""Goal shapes, and how far the object is from one.

Both are taken as equally many points, spread evenly, which are paired so that they move least: the earth mover's
distance. Nearest neighbours would miss a rope that has slid along itself. The pairs' offsets are averaged over small
patches, which cancels the chance of where the points fell.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from softgate.components.logs.readers.table import listing
from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.footage import Footage, load_footage
from softgate.components.scenes.kinematics import read_rows
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.rig import Rig
from softgate.components.scenes.simulator.hierarchy import Body, Skin, cluster
from softgate.components.scenes.simulator.integrator import State
from softgate.components.scenes.splatting.ply import read_ply
from softgate.components.scenes.splatting.reconstruction import farthest_points, reconstruct
from softgate.components.scenes.splatting.splats import Splats
from softgate.edge.errors import InputError

POINTS, PATCHES = 96, 16
_FEWEST, _FURTHEST_M, _DEEPEST_M, _SOLID = 8, 20.0, 0.02, 0.3
_FINER = 8  # times the points that are picked from
_CROWD_M = 0.015  # a point counts for less, the more others lie about this near


@dataclass(frozen=True, eq=False)
class Goal:
    """A shape that the object should take. It does not say which part goes where, so a rope's ends may swap."""

    points: Floats
    """(n, 3) in metres, on the table's frame."""

    @classmethod
    def of_points(cls, model: SceneModel, points: ArrayLike) -> "Goal":
        """A goal from points.

        Args:
            model: from `SceneModel.load`.
            points: (n, 3) in metres, in the robot's base frame, spread over the whole object at 2 cm or less.

        Returns:
            The goal.

        Raises:
            InputError: the points are too few, not finite, not in metres, or under the table.
        """
        values = np.array(points, np.float64)
        if values.shape[1:] != (3,) or not np.isfinite(values).all():
            raise InputError(f"The goal must be finite points, as (n, 3). Its shape is {values.shape}.")
        return cls._of(model.rig.placed(values))

    @classmethod
    def of_pictures(cls, model: SceneModel, shots: Sequence[Footage]) -> "Goal":
        """A goal from pictures of the object, laid as it should be and all in view.

        Args:
            model: from `SceneModel.load`.
            shots: one frame from each camera, in the order of `cameras.json`.

        Returns:
            The goal.

        Raises:
            ValueError: there is not one picture for each camera.
            InputError: the pictures do not locate the object.
        """
        return cls._of(solid_points(splats_in(model, shots)))

    @classmethod
    def read(cls, model: SceneModel, path: Path | str) -> "Goal":
        """Read a goal.

        Args:
            model: from `SceneModel.load`.
            path: a sequence's folder, whose last frame is taken; splats on the table's frame, as `.ply`; or a table
                with the columns x, y and z, as for `of_points`.

        Returns:
            The goal.

        Raises:
            InputError: it cannot be read, or holds no shape.
        """
        path = Path(path)
        try:
            if path.is_dir():
                return cls.of_pictures(model, [each[-1] for each in read_pictures(model.rig, path)])
            if path.suffix.lower() == ".ply":
                return cls._of(solid_points(read_ply(path)))
            if not set("xyz") <= set((table := read_rows(path, still=True)).names):
                raise InputError(f"A goal needs the columns x, y and z. It has {listing(table.names)}.")
            return cls.of_points(model, table.matrix(list("xyz")))
        except InputError as error:
            raise InputError(str(error) if path.name in str(error) else f"{path}: {error}") from None

    @classmethod
    def _of(cls, points: Floats) -> "Goal":
        if (count := len(np.unique(points, axis=0))) < _FEWEST:
            raise InputError(
                f"The goal has {count} distinct points. Spread {_FEWEST} or more over the object."
            )
        if np.abs(points).max() > _FURTHEST_M:
            raise InputError(f"The goal lies over {_FURTHEST_M:g} m from the robot. Give it in metres.")
        if (depth := -np.quantile(points[:, 2], 0.05)) > _DEEPEST_M:
            raise InputError(
                f"The goal lies {depth:.3f} m under the table. Give points in the robot's base frame, and splats in "
                "the table's."
            )
        return cls(_even(points))


def read_pictures(rig: Rig, folder: Path) -> list[Footage]:
    """Each camera's frames, as few as one. It needs no joints."""
    first = folder / rig.recorded[0].name
    try:
        with np.load(first.with_name(f"{first.name}.npz"), allow_pickle=False) as stored:
            frames = len(stored["object"])
    except Exception:  # if the file is there and damaged, `load_footage` says so
        frames = sum(each.suffix.lower() in (".png", ".jpg", ".jpeg") for each in (first / "rgb").glob("*"))
    return [load_footage(folder, camera, frames) for camera in rig.recorded]


def checked_shots(rig: Rig, shots: Sequence[Footage]) -> list[Footage]:
    """At the model's size."""
    if len(shots) != len(rig.cameras):
        raise ValueError(f"there are {len(shots)} pictures, for the cameras {[c.name for c in rig.cameras]}")
    return [shot[None].resized(c.width, c.height)[0] for shot, c in zip(shots, rig.cameras, strict=True)]


def read_start(model: SceneModel, path: Path | str | None) -> Splats:
    """From the first frame in a folder, or from a `.ply` file. Without either, it is the model's own."""
    if path is None:
        assert model.start
        return model.start
    if not (path := Path(path)).is_dir():
        return read_ply(path)
    shots = [each[0] for each in read_pictures(model.rig, path)]
    try:
        return splats_in(model, shots)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def splats_in(model: SceneModel, shots: Sequence[Footage]) -> Splats:
    return reconstruct(
        model.rig.cameras, checked_shots(model.rig, shots), model.splats.count, model.splats.steps
    )


def solid_points(splats: Splats) -> Floats:
    opacities = splats.logits.sigmoid()
    return splats.means[opacities >= opacities.median().clamp(max=_SOLID)].double().numpy()


def _even(points: Floats) -> Floats:
    """(POINTS, 3), each for an equal share of the object, however densely or from how many sides a part was seen."""
    points = points[farthest_points(points, min(len(points), _FINER * POINTS))]
    totals = np.cumsum(1 / np.exp(-0.5 * cdist(points, points, "sqeuclidean") / _CROWD_M**2).sum(axis=1))
    count = 4 * _FINER * POINTS
    return _halved(points[totals.searchsorted((np.arange(count) + 0.5) / count * totals[-1])], POINTS)


def _halved(points: Floats, count: int) -> Floats:
    """The means of `count` equal groups, by cutting across the longest direction again and again."""
    if count == 1:
        return points.mean(axis=0, keepdims=True)
    centred = points - points.mean(axis=0)
    order = np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1], kind="stable")
    one, other = np.split(points[order], [len(points) * (count // 2) // count])
    return np.r_[_halved(one, count // 2), _halved(other, count - count // 2)]


class Outline:
    """The points of an object that are compared with a goal."""

    def __init__(self, splats: Splats, body: Body) -> None:
        points = _even(solid_points(splats))
        self._skin, self._size = Skin.of(torch.tensor(points), body.fine), len(body.floor)
        members = cluster(points, np.ones(POINTS), PATCHES) == np.arange(PATCHES)[:, None]
        self.shares = members.mean(axis=1)
        """(PATCHES,) of the object"""
        self._means = members / members.sum(axis=1, keepdims=True).clip(1)

    def points(self, state: State) -> Floats:
        """(copies, POINTS, 3)"""
        x, rotations = (each.unflatten(0, (-1, self._size)) for each in (state.x, state.rotations))
        return self._skin.move(x, rotations)[0].double().numpy()

    def offsets(self, points: Floats, goal: Goal) -> Floats:
        """(..., POINTS, 3) to (..., PATCHES, 3): how each patch must move."""
        target = goal.points - goal.points.mean(axis=0)  # a shift changes no pairing, and slows the search
        pairs = [
            linear_sum_assignment(cdist(own - own.mean(axis=0), target, "sqeuclidean"))[1]
            for own in points.reshape(-1, POINTS, 3)
        ]
        return self._means @ (goal.points[np.array(pairs)].reshape(points.shape) - points)

    def distances(self, offsets: Floats) -> Floats:
        """(...) in metres: the mean over the object."""
        return np.linalg.norm(offsets, axis=-1) @ self.shares
