"""A scene's fixed part, on the table's frame: it turns a sequence's files into what the simulator takes."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

from softgate.components.logs.episodes import held_values
from softgate.components.logs.readers.table import Table, listing
from softgate.components.scenes.capture.cameras import Camera, Floats, cameras_from, is_rigid, read_json
from softgate.components.scenes.capture.description import (
    Description,
    Markers,
    RobotDescription,
    Scene,
    describe,
)
from softgate.components.scenes.capture.footage import Footage, load_footage
from softgate.components.scenes.capture.timing import check_clock
from softgate.components.scenes.kinematics import Arm, read_rows
from softgate.components.scenes.rods.chain import Rope, chain_of
from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError

_COLUMN = re.compile(r"(.+?)(?:\.Position)?(?<!\.Rotation)[._ ]([xyzXYZ])").fullmatch
_FEWEST = 4
_LARGEST_M, _JUMP_M, _LATEST_S = 20.0, 0.05, 1.0

_TRIES, _POINTS, _FLAT_M = 200, 4000, 0.005
_NEAR_OBJECT_M = 0.25

_FINGER_M, _PAD_M = 0.05, 0.008


def marker_columns(names: Sequence[str]) -> dict[str, list[str]]:
    """Each marker's x, y and z among those columns, in order of name."""
    columns = {(found[1], found[2].lower()): name for name in names if (found := _COLUMN(name))}
    whole = sorted({name for name, _ in columns if all((name, axis) in columns for axis in "xyz")})
    return {name: [columns[name, axis] for axis in "xyz"] for name in whole}


def marker_names(path: Path) -> list[str]:
    return list(marker_columns(read_rows(path).names))


def without_dropouts(tracks: Floats) -> Floats:
    """NaN for a marker that lacks a coordinate, or that jumps to the origin, as some systems put a hidden one."""
    size = np.linalg.norm(tracks, axis=2)
    for own in size.T:
        beside = own[ndimage.binary_dilation(own == 0) & (own > 0)]
        if len(beside) and np.median(beside) > _JUMP_M:
            own[own == 0] = np.nan
    return np.where(np.isfinite(size)[..., None], tracks, np.nan)


def _rows_of(path: Path) -> Table:
    """Messages give its whole path, since every sequence's file has the same name."""
    table = read_rows(path)
    return replace(table, file=replace(table.file, name=str(path)))


def read_markers(path: Path, markers: Markers, rate_hz: float, expected: Sequence[str] = ()) -> Floats:
    """(frames, markers, 3) in metres and in order of name. A hidden one is NaN, except in the first frame."""
    table = _rows_of(path)
    names = list(columns := marker_columns(table.names))
    if expected and names != list(expected):
        raise InputError(
            f"{path} has the markers {listing(names)}, and the scene has {listing(expected)}. Rename them."
        )
    if len(names) < _FEWEST or not set(markers.held) < set(names):
        raise InputError(
            f"{path} needs {_FEWEST} markers or more, as columns such as m1.x, m1.y and m1.z, with "
            f"{listing(markers.held)} among them. It has {listing(names) or 'none'}."
        )
    check_clock(table, rate_hz)
    values = markers.metres * table.matrix([column for name in names for column in columns[name]])
    tracks = without_dropouts(values.reshape(len(table), -1, 3))
    seen = np.isfinite(tracks[: round(_LATEST_S * rate_hz) + 1, :, 0])
    for marker in np.flatnonzero(
        ~seen[0]
    ):  # it is taken to have moved with the marker that it turns up beside
        first = seen[:, marker].argmax()
        if not seen[first, marker] or not len(others := np.flatnonzero(seen[0] & seen[first])):
            raise InputError(
                f"{path}: {names[marker]} is hidden in the first frame, and for long after. Start where all are seen."
            )
        beside = others[np.linalg.norm(tracks[first, others] - tracks[first, marker], axis=1).argmin()]
        tracks[0, marker] = tracks[first, marker] + tracks[0, beside] - tracks[first, beside]
    if np.ptp(tracks[0], axis=0).max() > _LARGEST_M:
        raise InputError(
            f"{path}: the markers span over {_LARGEST_M:g} m. For millimetres, set markers.metres to 0.001."
        )
    return tracks


def into_robot_frame(cameras: Sequence[Camera], description: Description) -> list[Camera]:
    """The similarity transform: the ruler gives its scale, and the anchor's camera its rotation and shift."""
    scale = 1.0
    if ruler := description.ruler:
        if not (length := float(np.linalg.norm(np.subtract(*ruler.ends)))):
            raise InputError("scene.json: the ruler's two ends are one point. Correct them.")
        scale = ruler.metres / length
    scaled = [replace(each, pose=each.pose * np.r_[[[1, 1, 1, scale]] * 3, [[1] * 4]]) for each in cameras]
    if (anchor := description.anchor) is None:
        return scaled
    own = next((each for each in scaled if each.name == anchor.camera), None)
    pose = np.array(anchor.camera_to_robot)
    if own is None or not is_rigid(pose):
        raise InputError("scene.json: the anchor needs the name of a camera, and its rigid pose in metres.")
    return moved(scaled, pose @ np.linalg.inv(own.pose))


def moved(cameras: Sequence[Camera], transform: Floats) -> list[Camera]:
    return [replace(each, pose=transform @ each.pose) for each in cameras]


def onto_table(description: Description, cameras: Sequence[Camera], shots: Sequence[Footage]) -> Floats:
    """(4, 4) from the robot's frame. The table is as declared, else as the depth shows it, else the robot's z = 0."""
    point, normal = np.zeros(3), np.array([0.0, 0.0, 1.0])
    if table := description.table:
        point, normal = np.array(table.point), np.array(table.normal)
        if not normal.any():
            raise InputError("scene.json: table.normal is zero. Give the direction that is up.")
    elif any(shot.depth is not None for shot in shots):
        point, normal = _plane(_around_object(cameras, shots))
    normal = normal / np.linalg.norm(normal)
    if cameras and np.mean([(each.position - point) @ normal for each in cameras]) < 0:
        normal = -normal  # a plane has two normals, and the cameras are above the table
    transform = np.eye(4)
    transform[:3, :3] = Rotation.align_vectors([0, 0, 1], normal)[0].as_matrix()
    transform[2, 3] = -point @ normal
    return transform


def _around_object(cameras: Sequence[Camera], shots: Sequence[Footage]) -> Floats:
    """What the cameras see near the object, other than the robot: a wall further off could outvote the table."""
    own, rest = [], []
    for camera, shot in zip(cameras, shots, strict=True):
        if shot.depth is not None:
            pixels = np.argwhere((shot.depth > 0) & ~shot.robot)
            points = camera.position + camera.rays(pixels[:, ::-1]) * shot.depth[*pixels.T, None] / 1000
            own.append(points[shot.object[*pixels.T]])
            rest.append(points[~shot.object[*pixels.T]])
    thing, points = np.concatenate(own), np.concatenate(rest)
    if len(thing):
        reach = np.linalg.norm(thing - thing.mean(axis=0), axis=1)
        points = points[
            np.linalg.norm(points - thing.mean(axis=0), axis=1) < np.median(reach) + _NEAR_OBJECT_M
        ]
    if len(points) < 100:
        raise InputError("The depth maps show too little of the table. Declare it under table in scene.json.")
    return points


def _plane(points: Floats) -> tuple[Floats, Floats]:
    """By RANSAC, and then least squares."""
    rng = np.random.default_rng(0)
    points = points[rng.permutation(len(points))[:_POINTS]]
    a, b, c = points[rng.integers(len(points), size=(3, _TRIES))]
    normals = np.cross(b - a, c - a)
    sizes = np.linalg.norm(normals, axis=1)
    flat = np.abs(points @ normals.T - (a * normals).sum(axis=1)) < _FLAT_M * sizes
    inliers = points[flat[:, flat.sum(axis=0).argmax()]]
    if len(inliers) < 0.3 * len(points):
        raise InputError(
            "The depth maps show no one plane around the object. Check the ruler and the cameras' poses, or declare "
            "the table in scene.json."
        )
    return inliers.mean(axis=0), np.linalg.svd(inliers - inliers.mean(axis=0), full_matrices=False)[2][2]


class Action(NamedTuple):
    """What drives the object. The first axis is frames."""

    poses: Floats
    """(frames, 4, 4) of the pinch"""
    closed: NDArray[np.bool_]
    points: Floats
    """(frames, P, 3) control points: 15 on each finger, or the held markers"""


@dataclass(frozen=True, eq=False)
class Rig:
    """The cameras and the robot in one metric frame, in which the table is z = 0 and gravity is along −z."""

    description: Description
    recorded: Sequence[Camera]
    """At the size of the files."""
    width: int
    """Frames are used at no more than this."""
    from_robot: Floats
    """(4, 4)"""
    urdf: Path
    marker_names: Sequence[str] = ()
    chain: Sequence[int] = ()
    """If the markers lie along a rope, their numbers from one end to the other."""

    @classmethod
    def of(cls, scene: Scene, sequence: Path, width: int) -> "Rig":
        """The table is found in the first frame of `sequence`."""
        cameras = into_robot_frame(scene.cameras, scene.description)
        rig = cls(scene.description, cameras, width, np.eye(4), scene.folder / "robot.urdf")
        shots = [each[0] for each in rig.footage(sequence)]
        transform = onto_table(scene.description, rig.cameras, shots)
        names = () if rig.filmed else marker_names(sequence / "markers.csv")
        return cls(rig.description, moved(cameras, transform), width, transform, rig.urdf, names)

    @property
    def filmed(self) -> bool:
        return self.description.robot is not None

    def with_chain(self, sequences: Sequence[Path]) -> "Rig":
        """With what those sequences show of whether the markers lie along a rope."""
        if (markers := self.description.markers) is None or markers.rope is False:
            return self
        return replace(self, chain=chain_of([self.sightings(each) for each in sequences], bool(markers.rope)))

    @property
    def held(self) -> NDArray[np.intp]:
        """The numbers of the markers that are held."""
        assert self.description.markers
        return np.array([self.marker_names.index(name) for name in self.description.markers.held])

    @property
    def rope(self) -> Rope:
        return Rope(
            self.chain, self.held.tolist(), self.description.rate_hz, self.description.table is not None
        )

    @cached_property
    def cameras(self) -> list[Camera]:
        widths = (min(self.width, each.width) for each in self.recorded)
        return [
            c.resized(w, max(round(c.height * w / c.width), 1))
            for c, w in zip(self.recorded, widths, strict=True)
        ]

    @cached_property
    def arm(self) -> Arm:
        return Arm(self.urdf, self._robot.gripper_link)

    @property
    def _robot(self) -> RobotDescription:
        if self.description.robot is None:
            raise InputError("This scene has markers, and no robot or cameras. That needs a filmed one.")
        return self.description.robot

    def placed(self, points: NDArray) -> Floats:
        """(..., 3) from the robot's frame."""
        return points @ self.from_robot[:3, :3].T + self.from_robot[:3, 3]

    def action(self, joints: Floats) -> Action:
        """From (frames, joints + 1), with the opening last."""
        robot, opening = self._robot, joints[:, -1]
        ahead, across = (
            np.array(each) / np.linalg.norm(each) for each in (robot.pointing, robot.opening_along)
        )
        pinch = np.eye(4)
        pinch[:3] = np.c_[ahead, across, np.cross(ahead, across), robot.pinch]
        poses = self.from_robot @ self.arm.poses(joints[:, :-1]) @ pinch
        grid = np.stack(
            np.meshgrid(np.linspace(-_FINGER_M, 0, 5), (-0.5, 0.5), (-_PAD_M, 0, _PAD_M)), -1
        ).reshape(-1, 3)
        local = grid * np.c_[np.ones(len(joints)), opening, np.ones(len(joints))][:, None]
        return Action(
            poses, opening < robot.closed_below, local @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
        )

    def action_of(self, sequence: Path) -> Action:
        if self.filmed:
            return self.action(self.arm.read_joints(sequence / "joints.csv"))
        return self.holding(self.sightings(sequence))

    def holding(self, tracks: Floats) -> Action:
        """From (frames, markers, 3). A held marker stays put while it is hidden."""
        points = held_values(tracks[:, self.held].reshape(len(tracks), -1)).reshape(len(tracks), -1, 3)
        poses = np.tile(np.eye(4), (len(tracks), 1, 1))
        poses[:, :3, 3] = points.mean(axis=1)
        return Action(poses, np.ones(len(tracks), np.bool_), points)

    def sightings(self, sequence: Path) -> Floats:
        """(frames, markers, 3) with NaN where one is hidden."""
        markers, rate_hz = self.description.markers, self.description.rate_hz
        assert markers
        return self.placed(read_markers(sequence / "markers.csv", markers, rate_hz, self.marker_names))

    def footage(self, sequence: Path) -> list[Footage]:
        frames = len(self.arm.read_joints(sequence / "joints.csv")) if self.filmed else 0
        return [
            load_footage(sequence, camera, frames).resized(used.width, used.height)
            for camera, used in zip(self.recorded, self.cameras, strict=True)
        ]

    def truth(self, sequence: Path, frames: int) -> Floats | None:
        """(frames, particles, 3), for scoring only."""
        if not (path := sequence / "truth.npy").exists():
            return None
        try:
            particles = np.load(path, allow_pickle=False).astype(np.float64)
            if particles.shape[::2] != (frames, 3) or particles.ndim != 3 or not np.isfinite(particles).all():
                raise ValueError(f"its shape is {particles.shape}")
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"{path} must be ({frames}, particles, 3) finite numbers: {error}.") from error
        return self.placed(particles)

    def save(self, folder: Path) -> None:
        stored = {
            "scene": self.description.model_dump(mode="json"),
            "cameras": [each.to_json() for each in self.recorded],
            "width": self.width,
            "markers": list(self.marker_names),
            "from_robot": self.from_robot.tolist(),
        } | ({"chain": list(self.chain)} if self.chain else {})
        write_json(folder / "rig.json", stored)
        if self.filmed:
            (folder / "robot.urdf").write_bytes(self.urdf.read_bytes())

    @classmethod
    def load(cls, folder: Path) -> "Rig":
        stored = read_json(path := folder / "rig.json")
        cameras = cameras_from(stored["cameras"], str(path)) if stored["cameras"] else ()
        transform = np.array(stored["from_robot"])
        description = describe(stored["scene"], path)
        markers = stored["markers"], stored.get("chain", ())
        return cls(description, cameras, stored["width"], transform, folder / "robot.urdf", *markers)


def check_scene(scene: Scene, rig: Rig) -> None:
    """Read every sequence once, so that a bad file is reported before anything is fitted."""
    doubts = []
    for sequence in scene.sequences:
        action = rig.action_of(sequence)
        if not rig.filmed:
            doubts += check_clock(_rows_of(sequence / "markers.csv"), rig.description.rate_hz)[:1]
        rig.truth(sequence, len(action.closed))
        if not rig.filmed and len(action.closed) < 3:
            raise InputError(f"{sequence} has two frames, which only give the start. Remove it.")
        if not action.closed.any():
            raise InputError(
                f"{sequence}: the gripper never closes. Give the opening in metres, or raise robot.closed_below."
            )
        if rig.filmed and not any(each.object[0].any() for each in rig.footage(sequence)):
            raise InputError(
                f"{sequence}: no camera's first frame shows the object. Start where it can be seen."
            )
    if doubts:
        warnings.warn(f"{doubts[0]} Sequences with a doubtful clock: {len(doubts)}.", stacklevel=2)
