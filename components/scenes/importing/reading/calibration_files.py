"""A camera's calibration in YAML, as ROS's camera_calibration or OpenCV's FileStorage writes it."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ruamel.yaml import YAML, YAMLError

from softgate.components.scenes.capture.cameras import Floats, is_rigid
from softgate.components.scenes.importing.reading.lens import Lens
from softgate.components.scenes.importing.reading.recording import Feed
from softgate.components.scenes.importing.reading.topics import is_rectified
from softgate.edge.errors import InputError

SUFFIXES = (".yaml", ".yml", ".json")
_MATRIX = ("camera_matrix", "cameraMatrix", "K")
_DISTORTION = ("distortion_coefficients", "dist_coeffs", "distCoeffs", "D")


class Calibration(NamedTuple):
    """Either may be left to the bag."""

    lens: Lens | None = None
    pose: Floats | None = None


def read_calibration(folder: Path | None, name: str, feed: Feed, pose_key: str) -> Calibration:
    """From `folder/name.yaml`, if there is one."""
    paths = (folder / f"{name}{suffix}" for suffix in SUFFIXES) if folder else ()
    if (path := next((each for each in paths if each.is_file()), None)) is None:
        return Calibration()
    try:
        text = re.sub(r"(?m)^%YAML.*$|!!opencv-matrix", "", path.read_text(encoding="utf-8"))
        stored = dict(YAML(typ="safe", pure=True).load(text))
        lens, pose = _lens(stored, feed, str(path)), _numbers(stored, pose_key)
    except (YAMLError, ValueError, TypeError, KeyError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} cannot be read as a calibration ({cause}). Correct it.") from error
    if pose is not None and (pose.size != 16 or not is_rigid(pose := pose.reshape(4, 4))):
        raise InputError(f"{path}: {pose_key} must be 4 rows of 4: a rotation and a position, over 0 0 0 1.")
    if lens is None and pose is None:
        raise InputError(f"{path} has neither camera_matrix nor {pose_key}. Give one or both.")
    return Calibration(lens, pose)


def _numbers(stored: dict[str, Any], *keys: str) -> Floats | None:
    if (value := next((stored[key] for key in keys if key in stored), None)) is None:
        return None
    return np.array(value["data"] if isinstance(value, dict) else value, np.float64).ravel()


def _lens(stored: dict[str, Any], feed: Feed, place: str) -> Lens | None:
    if (matrix := _numbers(stored, *_MATRIX)) is None:
        return None
    size = int(stored.get("image_width", feed.size[0])), int(stored.get("image_height", feed.size[1]))
    if not feed.files and is_rectified(feed.name):
        projection = _numbers(stored, "projection_matrix")
        return Lens.of(size, matrix if projection is None else projection.reshape(3, 4)[:, :3], "", (), place)
    model = str(stored.get("distortion_model", "equidistant" if stored.get("fisheye_model") else ""))
    distortion = _numbers(stored, *_DISTORTION)
    return Lens.of(size, matrix, model, () if distortion is None else distortion.tolist(), place)
