"""A camera's calibration in YAML, as ROS's camera_calibration or OpenCV's FileStorage writes it."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ruamel.yaml import YAML, YAMLError

from softgate.components.scenes.capture.cameras import Floats, is_rigid
from softgate.components.scenes.importing.reading.lens import Lens, mount_of
from softgate.components.scenes.importing.reading.recording import Feed
from softgate.components.scenes.importing.reading.topics import is_rectified
from softgate.edge.errors import InputError

SUFFIXES = (".yaml", ".yml", ".json")
_MATRIX, _DISTORTION = "camera_matrix", "distortion_coefficients"

# Keys are matched as `_plain` leaves them.
_SPELLINGS = {
    _MATRIX: r"cameramatrix|intrinsicmatrix|intrinsics|mtx|k",
    _DISTORTION: r"dist(ortion)?(coeff?s?|coefficients?)?|d",
    "distortion_model": r"dist(ortion)?model",
    "fisheye_model": r"fisheye(model)?",
    "image_width": r"(image)?width",
    "image_height": r"(image)?height",
    "projection_matrix": r"projectionmatrix|p",
    "rectification_matrix": r"rectificationmatrix|r",
    "camera_to_robot": r"cam(era)?(to|2)robot",
    "depth_to_colour": r"depth(to|2)(colour|rgb)",
}
_LIKE_MATRIX = r"intrinsic|matrix|focal|^[fc][xy]$"
_LIKE_DISTORTION = r"dist(?!ance)|coef|radial|tangential|^[kpd]\d$|^kc$"
_LIKE_SIZE = r"^(image|img)?(size|shape)$|resolution|^(img|im)?[wh]$|^(img|im)(width|height)$"
_LIKE_POSE = (
    r"extrinsics?$|extrinsicmatrix|pose|transform|rotation|translation|position|orientation|quaternion|handeye"
    r"|^(t|rt|[rt]vec|xyz|rpy)$|(cam|camera|depth|colour|rgb)(to|2|from|in)?(robot|base|world|colour|rgb|depth)$"
    r"|(robot|base|world)(to|2|from|t)?cam"
)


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
        stored = _understood(dict(YAML(typ="safe", pure=True).load(text)), pose_key, path)
        lens, pose = _lens(stored, feed, str(path)), _numbers(stored, pose_key)
    except (YAMLError, ValueError, TypeError, KeyError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} cannot be read as a calibration ({cause}). Correct it.") from error
    if pose is not None and (pose.size != 16 or not is_rigid(pose := pose.reshape(4, 4))):
        raise InputError(f"{path}: {pose_key} must be 4 rows of 4: a rotation and a position, over 0 0 0 1.")
    if lens is None and pose is None:
        raise InputError(f"{path} has neither camera_matrix nor {pose_key}. Give one or both.")
    return Calibration(lens, pose)


def _plain(key: object) -> str:
    return re.sub(r"[^a-z0-9]", "", str(key).lower()).replace("color", "colour")


def _understood(stored: dict[Any, Any], pose_key: str, path: Path) -> dict[str, Any]:
    """By our names. Other keys are passed over, unless one seems to give what the file otherwise lacks."""
    keys: dict[str, Any] = {}
    for key in stored:
        for name, spellings in _SPELLINGS.items():
            if re.fullmatch(spellings, _plain(key)) and stored[keys.setdefault(name, key)] != stored[key]:
                raise InputError(f"{path} gives {name} twice, as {keys[name]} and as {key}. Remove one.")
    used = [key for name, key in keys.items() if name == pose_key or "_to_" not in name]
    alike = {
        pose_key: _LIKE_POSE,
        _DISTORTION: _LIKE_DISTORTION,
        _MATRIX: _LIKE_MATRIX,
        "image_width": _LIKE_SIZE,
    }
    for name, pattern in alike.items():
        for key in stored if name not in keys else ():
            if key not in used and re.search(pattern, _plain(key)):
                wanted = "image_width and image_height" if name == "image_width" else name
                raise InputError(f"{path}: the key {key} is not understood. Give {wanted}, or remove it.")
    return {name: stored[key] for name, key in keys.items()}


def _numbers(stored: dict[str, Any], key: str) -> Floats | None:
    if (value := stored.get(key)) is None:
        return None
    return np.array(value["data"] if isinstance(value, dict) else value, np.float64).ravel()


def _lens(stored: dict[str, Any], feed: Feed, place: str) -> Lens | None:
    """What the file lacks is taken from the bag's."""
    matrix, distortion, known = _numbers(stored, _MATRIX), _numbers(stored, _DISTORTION), feed.lens
    size = int(stored.get("image_width", feed.size[0])), int(stored.get("image_height", feed.size[1]))
    rectified, projection = not feed.files and is_rectified(feed.name), _numbers(stored, "projection_matrix")
    if rectified and projection is not None:
        matrix = projection.reshape(3, 4)[:, :3].ravel()
    if matrix is None:
        if distortion is None:
            return None
        if known is None:
            raise InputError(f"{place} has a distortion but no camera_matrix. Give both.")
        matrix, size = known.intrinsics, known.size
    elif matrix.size != 9 or matrix[[3, 6, 7]].any():
        raise InputError(f"{place}: camera_matrix must be the 3 rows fx 0 cx, 0 fy cy and 0 0 1.")
    if rectified:
        lens, mount = Lens.of(size, matrix, "", (), place), known.mount if known else np.eye(4)
        if projection is None:
            return replace(lens, mount=mount)
        turn = _numbers(stored, "rectification_matrix")
        own = mount_of(mount[:3, :3].T if turn is None else turn, projection.reshape(3, 4))
        # A camera that was calibrated by itself knows nothing of the pair that it is in.
        return replace(lens, mount=mount if np.allclose(own[:3, 3], 0) and mount[:3, 3].any() else own)
    model = str(stored.get("distortion_model", "equidistant" if stored.get("fisheye_model") else ""))
    if known and distortion is None:
        distortion = known.distortion
    terms = [] if distortion is None else distortion.tolist()
    if known and not model and "fisheye_model" not in stored and len(terms) == len(known.distortion):
        model = known.model
    return Lens.of(size, matrix, model, terms, place)
