"""Calibrated pinhole cameras, with OpenCV's axes: x right, y down, z ahead."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError

Floats = NDArray[np.float64]

is_plain_name = re.compile(r"\w[\w .+-]{0,99}").fullmatch
"""Whether a name can be a file's."""
_MOST_PIXELS = 8192
_HALF_PIXEL = np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])


@dataclass(frozen=True, eq=False)
class Camera:
    name: str
    width: int
    height: int
    intrinsics: Floats
    """(3, 3), with the first pixel's centre at (0, 0). In files it is at (0.5, 0.5), as COLMAP and 3DGS have it."""
    pose: Floats
    """(4, 4) from the camera to the world"""

    @property
    def position(self) -> Floats:
        return self.pose[:3, 3]

    @property
    def focal(self) -> float:
        return float(self.intrinsics.diagonal()[:2].mean())

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """(..., 3) to pixels (..., 2) and depths (...)."""
        seen = (points - self.position) @ self.pose[:3, :3] @ self.intrinsics.T
        return seen[..., :2] / np.maximum(seen[..., 2:], 1e-9), seen[..., 2]

    def pixels(self, points: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]:
        """(..., 3) to rows, columns, and which are in the picture. The others are given as its first pixel."""
        places, depths = self.project(points)
        x, y = np.moveaxis(np.rint(places.clip(-1, 1e5)).astype(np.intp), -1, 0)
        framed = (depths > 0) & (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)
        return y * framed, x * framed, framed

    def rays(self, pixels: NDArray) -> Floats:
        """(..., 2) to world vectors that are one unit of depth long."""
        flat = (pixels - self.intrinsics[:2, 2]) / self.intrinsics.diagonal()[:2]
        return flat @ self.pose[:3, :2].T + self.pose[:3, 2]

    def cropped(self, left: int, top: int, width: int, height: int) -> "Camera":
        intrinsics = self.intrinsics.copy()
        intrinsics[:2, 2] -= left, top
        return replace(self, width=width, height=height, intrinsics=intrinsics)

    def resized(self, width: int, height: int) -> "Camera":
        scale, intrinsics = np.array([width / self.width, height / self.height]), self.intrinsics.copy()
        intrinsics[:2] *= scale[:, None]
        intrinsics[:2, 2] += (scale - 1) / 2
        return replace(self, width=width, height=height, intrinsics=intrinsics)

    def to_json(self) -> dict[str, Any]:
        size = {"name": self.name, "width": self.width, "height": self.height}
        return size | {
            "intrinsics": (self.intrinsics + _HALF_PIXEL).tolist(),
            "camera_to_world": self.pose.tolist(),
        }


def is_rigid(pose: Floats) -> bool:
    if pose.shape != (4, 4) or not np.isfinite(pose).all() or not np.allclose(pose[3], (0, 0, 0, 1)):
        return False
    return (
        np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-3) and np.linalg.det(pose[:3, :3]) > 0
    )


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Correct it.") from error


def load_cameras(path: Path) -> tuple[Camera, ...]:
    return cameras_from(read_json(path), str(path))


def cameras_from(entries: Any, source: str) -> tuple[Camera, ...]:
    if not isinstance(entries, list) or not entries:
        raise InputError(f"{source} must be a list of one or more cameras.")
    cameras = tuple(_camera(entry, f"{source}, camera {k + 1}") for k, entry in enumerate(entries))
    if len({camera.name.casefold() for camera in cameras}) < len(cameras):
        raise InputError(f"{source}: two cameras have one name. Rename one.")
    return cameras


def save_cameras(cameras: Sequence[Camera], path: Path) -> None:
    write_json(path, [camera.to_json() for camera in cameras])


def _camera(entry: Any, place: str) -> Camera:
    try:
        name, size = str(entry["name"]), (entry["width"], entry["height"])
        intrinsics, pose = (np.array(entry[key], np.float64) for key in ("intrinsics", "camera_to_world"))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{place} needs name, width, height, intrinsics and camera_to_world ({type(error).__name__}: {error})."
        ) from None
    if not is_plain_name(name):
        raise InputError(
            f"{place}: the name {name!r} cannot be a file's. Use letters, digits, spaces and . + - _."
        )
    if not all(isinstance(each, int | float) and each in range(1, _MOST_PIXELS + 1) for each in size):
        raise InputError(f"{place}: width and height must be whole numbers from 1 to {_MOST_PIXELS}.")
    usable = (
        intrinsics.shape == (3, 3) and np.isfinite(intrinsics).all() and (intrinsics.diagonal() > 0).all()
    )
    if not usable or intrinsics[[0, 1, 2, 2], [1, 0, 0, 1]].any() or intrinsics[2, 2] != 1:
        raise InputError(
            f"{place}: intrinsics must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx and fy above 0."
        )
    if not is_rigid(pose):
        raise InputError(
            f"{place}: camera_to_world must be 4 rows of 4: a rotation and a position, over 0 0 0 1."
        )
    return Camera(name, int(size[0]), int(size[1]), intrinsics - _HALF_PIXEL, pose)
