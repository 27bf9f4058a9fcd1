"""A scene's fixed part, on the table's frame: it turns a sequence's files into what the simulator takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.cameras import Camera, Floats, cameras_from, read_json
from softgate.components.scenes.footage import Footage, load_footage
from softgate.components.scenes.kinematics import Arm
from softgate.components.scenes.mapping import into_robot_frame, moved, onto_table
from softgate.components.scenes.markers import marker_names, read_markers
from softgate.components.scenes.scene import Description, Robot, Scene, describe
from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError

_FINGER_M, _PAD_M = 0.05, 0.008


class Action(NamedTuple):
    """What drives the object. The first axis is frames."""

    poses: Floats
    """(frames, 4, 4) of the pinch"""
    closed: NDArray[np.bool_]
    points: Floats
    """(frames, P, 3) control points: 15 on each finger, or the held markers"""


@dataclass(frozen=True, eq=False)
class Rig:
    description: Description
    recorded: Sequence[Camera]
    """At the size of the files."""
    width: int
    """Frames are used at no more than this."""
    from_robot: Floats
    """(4, 4)"""
    urdf: Path
    marker_names: Sequence[str] = ()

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
    def _robot(self) -> Robot:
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
        tracks, held = self.markers(sequence)
        poses = np.tile(np.eye(4), (len(tracks), 1, 1))
        poses[:, :3, 3] = tracks[:, held].mean(axis=1)
        return Action(poses, np.ones(len(tracks), np.bool_), tracks[:, held])

    def markers(self, sequence: Path) -> tuple[Floats, NDArray[np.intp]]:
        """(frames, markers, 3) with NaN where one is hidden, and which are held."""
        assert self.description.markers
        tracks, held = read_markers(sequence / "markers.csv", self.description.markers, self.marker_names)
        return self.placed(tracks), held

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
        }
        write_json(folder / "rig.json", stored)
        if self.filmed:
            (folder / "robot.urdf").write_bytes(self.urdf.read_bytes())

    @classmethod
    def load(cls, folder: Path) -> "Rig":
        stored = read_json(path := folder / "rig.json")
        cameras = cameras_from(stored["cameras"], str(path)) if stored["cameras"] else ()
        transform = np.array(stored["from_robot"])
        return cls(
            describe(stored["scene"], path),
            cameras,
            stored["width"],
            transform,
            folder / "robot.urdf",
            stored["markers"],
        )
