"""Each camera's calibration, from the bag or from files, and its pictures as a pinhole camera's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from softgate.components.logs.readers.table import listing
from softgate.components.scenes.capture.cameras import Camera, Floats, is_plain_name
from softgate.components.scenes.importing.reading import calibration_files
from softgate.components.scenes.importing.reading.calibration_files import read_calibration
from softgate.components.scenes.importing.reading.lens import Lens, Straightener
from softgate.components.scenes.importing.reading.recording import Feed, Recording
from softgate.components.scenes.importing.reading.transforms import seen_from
from softgate.components.scenes.importing.robot import Robot
from softgate.edge.errors import InputError

_STILL_M = 0.01
_PROBES = np.array([[0, 0, 0, 1], [0.3, 0, 0.7, 1], [-0.3, 0, 0.7, 1]]).T
"""Points in a camera's frame, by whose shifts two poses are compared."""
_LEAVE_OUT = "or name the cameras to use with --camera"


@dataclass(frozen=True, eq=False)
class View:
    camera: Camera
    """In the frame of the robot's base, as the calibration has it."""
    straightener: Straightener
    lens: Lens
    deep: bool
    masked: bool
    """Whether another tool made its masks."""


class Shot(NamedTuple):
    """One camera's pictures of one moment."""

    time: float
    """The colour picture's stamp."""
    rgb: NDArray[np.uint8]
    depth: NDArray[np.float32] | None
    """In metres; 0 where unknown."""
    mask: NDArray[np.bool_] | None


def views_of(recordings: Sequence[Recording], robot: Robot, folder: Path | None, width: int) -> list[View]:
    """`folder` has calibration files, which overrule a bag."""
    names = list(recordings[0].devices)
    if folder and not any(
        (folder / f"{n}{s}").is_file() for n in _files(names) for s in calibration_files.SUFFIXES
    ):
        raise InputError(
            f"{folder} has no camera's calibration. Call the files {listing(_files(names, '.yaml'))}."
        )
    views = []
    for name in names:
        first, *others = (_view(each, name, robot, folder, width) for each in recordings)
        for recording, view in zip(recordings[1:], others, strict=True):
            same = np.allclose(view.lens.intrinsics, first.lens.intrinsics, atol=0.5)
            same &= (view.lens.size, view.deep, view.masked) == (first.lens.size, first.deep, first.masked)
            if not same or _apart(view.camera.pose, first.camera.pose) > _STILL_M:
                raise InputError(
                    f"The camera {name} has {'another pose' if same else 'other topics or another lens'} in "
                    f"{recording.name} than in {recordings[0].name}. A scene has one set-up: leave one of them out."
                )
        views.append(first)
    if len(views) == 1 and not views[0].deep:
        raise InputError(f"The camera {names[0]} has no depth. Without depth, it takes two cameras or more.")
    return views


def _files(names: Sequence[str], suffix: str = "") -> list[str]:
    return [f"{name}{part}{suffix}" for name in names for part in ("", "_depth")]


def _view(recording: Recording, name: str, robot: Robot, folder: Path | None, width: int) -> View:
    (colour, depth, mask), place = recording.devices[name], f"{recording.name}: the camera {name}"
    if not is_plain_name(name):
        raise InputError(f"{place} needs a name of letters, digits, spaces and . + - _. Rename it.")
    if colour is None:
        raise InputError(f"{place} has no colour pictures. Record its colour image topic, {_LEAVE_OUT}.")
    if depth is None and mask is None:
        raise InputError(
            f"{place} has {colour.name} but no depth, by which the object is found. Record its depth topic, give "
            f"its masks with --masks, {_LEAVE_OUT}."
        )
    lens, pose = read_calibration(folder, name, colour, "camera_to_robot")
    if (lens := lens or colour.lens) is None:
        raise InputError(
            f"{place} has no intrinsics. Record a calibrated camera_info beside {colour.name}, or put {name}.yaml "
            "in a folder and give that with --calibration."
        )
    lens, own, offset = lens.fitted(colour.size, place), None, np.eye(4)
    times = colour.times[:: len(colour.times) // 200 + 1]
    edges = _of_urdf(robot, recording, times) | recording.transforms.edges(times)
    if pose is None:
        if (poses := _placed(robot, edges).get(colour.frame)) is None:
            lack = f"TF does not lead from {robot.base!r} to {colour.frame!r}. Record /tf_static and /tf, or give"
            raise InputError(
                f"{place} has no pose. {lack if recording.from_bag else 'Give'} camera_to_robot in {name}.yaml, in "
                "the folder of --calibration."
            )
        pose = _steady(poses, place) @ lens.mount
    if depth:
        own, given = read_calibration(folder, f"{name}_depth", depth, "depth_to_colour")
        aligned, stated = depth.frame == colour.frame, given is not None
        if own and not stated and not depth.frame:
            raise InputError(
                f"{place} has a calibration of its depth, but not the depth's pose. Give depth_to_colour in "
                f"{name}_depth.yaml, or remove that file if the depth is aligned to the colour."
            )
        # Depth that is aligned shares the colour's calibration, and so shares a file that overrules it.
        shared = aligned and colour.lens and depth.lens and _alike(colour.lens, depth.lens)
        own = own or (lens if shared else depth.lens) or (lens if aligned else None)
        if given is None and (aligned or depth.frame in (frames := seen_from(colour.frame, edges))):
            given = np.eye(4) if aligned else frames[depth.frame][-1]
        if own is None or given is None:
            raise InputError(
                f"{place} has depth that is not aligned to its colour, and lacks "
                f"{'the camera_info of ' + depth.name if own is None else 'the TF between the two'}. Record that, or "
                f"give camera_matrix and depth_to_colour in {name}_depth.yaml, in the folder of --calibration."
            )
        own = own.fitted(depth.size, f"{recording.name}: {depth.name}")
        offset = given if stated else np.linalg.inv(lens.mount) @ given @ own.mount
    camera = lens.pinhole(name, pose, width)
    return View(camera, Straightener(camera, lens, own, offset), lens, depth is not None, mask is not None)


def _alike(one: Lens, other: Lens) -> bool:
    return np.array_equal(one.intrinsics, other.intrinsics) and np.array_equal(
        one.distortion, other.distortion
    )


def _of_urdf(robot: Robot, recording: Recording, times: Floats) -> dict[tuple[str, str], Floats]:
    """What robot_state_publisher would have sent."""
    edges = {}
    for link, (parent, _, joint) in robot.mounts.items():
        if joint and not joint.driver:
            edges[parent, link] = joint.origin[None]
        elif joint and joint.driver in recording.joints:
            edges[parent, link] = joint.transforms(recording.joints[joint.driver].at(times))
    return edges


def _placed(robot: Robot, edges: dict[tuple[str, str], Floats]) -> dict[str, Floats]:
    """A frame that TF hangs elsewhere than the URDF does, as a hand-eye calibration may, is where TF has it."""
    drawn = {(mount.parent, link) for link, mount in robot.mounts.items()}
    measured = {edge: poses for edge, poses in edges.items() if edge not in drawn}
    moved = {child for _, child in measured}
    current = measured | {edge: poses for edge, poses in edges.items() if edge[1] not in moved}
    return seen_from(robot.base, edges) | seen_from(robot.base, current)


def _apart(poses: Floats, other: Floats) -> Floats:
    return np.linalg.norm((poses - other) @ _PROBES, axis=-2).max(axis=-1)


def _steady(poses: Floats, place: str) -> Floats:
    """Poses that come from a marker jitter a little."""
    pose = np.eye(4)
    pose[:3] = np.c_[Rotation.from_matrix(poses[:, :3, :3]).mean().as_matrix(), poses[:, :3, 3].mean(axis=0)]
    if (moved := np.quantile(_apart(poses, pose), 0.95)) > _STILL_M:
        raise InputError(
            f"{place} moves by {1000 * moved:.0f} mm against the robot's base, as one on the wrist does. A scene "
            f"needs fixed cameras: fix it, {_LEAVE_OUT}."
        )
    return pose


def read_shots(
    recording: Recording, views: Sequence[View], times: Mapping[str, Floats]
) -> list[list[Shot | None]]:
    """For each view, the pictures whose stamps are nearest its `times`. None where frames were lost."""
    chosen: dict[Feed, NDArray[np.intp]] = {}
    for view in views:
        device, wanted = recording.devices[view.camera.name], times[view.camera.name]
        # The others go with the first. A mask, which may be made of only some pictures, must meet its very own.
        feeds = [feed for feed in (device.mask, device.colour, device.depth) if feed]
        for feed in feeds:
            rows = feed.nearest(wanted)
            most = (0.4 if device.mask and feed is device.colour else 0.75) * feed.period
            chosen[feed] = np.where(np.abs(feed.times[rows] - wanted) <= most, rows, -1)
            wanted = feed.times[rows] if feed is feeds[0] else wanted
    owner = {feed: view for view in views for feed in filter(None, recording.devices[view.camera.name])}
    pictures: dict[Feed | None, dict[int, NDArray]] = defaultdict(dict)
    for feed, row, pixels in recording.read(
        {feed: rows[rows >= 0].tolist() for feed, rows in chosen.items()}
    ):
        if pixels.shape[1::-1] != feed.size:
            raise InputError(
                f"{recording.name}: the pictures of {feed.name} change size. Record at one size."
            )
        pictures[feed][row] = getattr(owner[feed].straightener, feed.kind)(pixels)

    def shot(view: View, k: int) -> Shot | None:
        device = recording.devices[view.camera.name]
        rgb, depth, mask = (pictures[feed].get(chosen[feed][k]) if feed else None for feed in device)
        if rgb is None or device.colour is None or (view.masked and mask is None):
            return None
        if view.deep and depth is None:
            depth = np.zeros(rgb.shape[:2], np.float32)
        return Shot(float(device.colour.times[chosen[device.colour][k]]), rgb, depth, mask)

    return [[shot(view, k) for k in range(len(times[view.camera.name]))] for view in views]
