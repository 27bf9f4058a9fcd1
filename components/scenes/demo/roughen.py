"""The faults of real footage, put on a clean film: ragged masks, holes in depth, and cameras that are a little off."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

from softgate.components.scenes.capture.cameras import Camera, Floats, save_cameras
from softgate.components.scenes.capture.description import Scene
from softgate.components.scenes.capture.footage import Footage, load_footage
from softgate.components.scenes.rig import into_robot_frame
from softgate.edge.atomic import write_json

OFF_M, OFF_DEGREES = 0.003, 0.3

# Lengths in the picture are shares of its width.
_RAGGED, _BITE, _SPECK = 0.005, 0.04, 0.015
# Shares of the frames.
_BITTEN, _SPECKLED, _LOST = 0.25, 0.3, 0.02
_HOLES, _EDGE_HOLES, _FLYING = 0.1, 0.4, 0.3
_EDGE_M, _NOISE_M = 0.015, 0.0015


def _waves(shape: tuple[int, ...], length: float, rng: np.random.Generator) -> Floats:
    """Smooth noise of unit variance, with features about `length` times the width across."""
    step = max(length * shape[1], 1.0)
    coarse = rng.normal(size=(int(shape[0] / step) + 2, int(shape[1] / step) + 2))
    field = ndimage.affine_transform(coarse, [1 / step] * 2, output_shape=shape, order=1)
    return field / field.std()


def miscalibrated(camera: Camera, rng: np.random.Generator) -> Camera:
    """Shifted by `OFF_M` and turned by `OFF_DEGREES`, each in a direction of its own."""
    shift, turn = (each / np.linalg.norm(each) for each in rng.normal(size=(2, 3)))
    error = np.eye(4)
    error[:3] = np.c_[Rotation.from_rotvec(OFF_DEGREES * turn, degrees=True).as_matrix(), OFF_M * shift]
    return replace(camera, pose=camera.pose @ error)


def rough_depth(metres: Floats, rng: np.random.Generator) -> Floats:
    """With blotchy noise and holes. At an edge, some pixels are lost and some float between the two surfaces."""
    near, far = ndimage.minimum_filter(metres, 2), ndimage.maximum_filter(metres, 2)
    edge, luck = far - near > _EDGE_M * metres.clip(1), rng.random(metres.shape)
    rough = np.where(edge & (luck > 1 - _FLYING), near + rng.random(metres.shape) * (far - near), metres)
    rough = rough + _NOISE_M * _waves(metres.shape, 0.02, rng)
    blotches = _waves(metres.shape, 0.03, rng)
    return np.where((blotches < np.quantile(blotches, _HOLES)) | (edge & (luck < _EDGE_HOLES)), 0, rough)


def _wobbled(mask: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Its outline wanders, and the whole is a little too fat or too thin."""
    if not mask.any():
        return mask
    inside = np.where(
        mask, ndimage.distance_transform_edt(mask) - 0.5, 0.5 - ndimage.distance_transform_edt(~mask)
    )
    return inside + _RAGGED * mask.shape[1] * (_waves(mask.shape, 0.03, rng) + 0.5 * rng.normal()) > 0


def ragged(mask: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.bool_]:
    """As a segmenter gives an object's: it may also lack a piece, have false specks, or be lost for a frame."""
    rough, (rows, columns) = _wobbled(mask, rng), np.indices(mask.shape)

    def disc(centre: NDArray, radius: float) -> NDArray[np.bool_]:
        return np.hypot(rows - centre[0], columns - centre[1]) < radius * mask.shape[1]

    if mask.any() and rng.random() < _BITTEN:
        rough = rough & ~disc(rng.choice(np.argwhere(mask)), _BITE)
    for _ in range(rng.integers(1, 4) * (rng.random() < _SPECKLED)):
        rough = rough | disc(rng.random(2) * mask.shape, _SPECK)
    return rough & (rng.random() > _LOST)


def roughened(footage: Footage, rng: np.random.Generator) -> Footage:
    thing = np.array([ragged(each, rng) for each in footage.object])
    robot = np.array([_wobbled(each, rng) for each in footage.robot]) & ~thing
    if footage.depth is None:
        return Footage(footage.rgb, thing, robot)
    depth = np.array([rough_depth(each / 1000, rng) for each in footage.depth])
    return Footage(footage.rgb, thing, robot, np.rint(1000 * depth).clip(0, 65535).astype(np.uint16))


def roughen_scene(source: Path, folder: Path, seed: int = 0) -> None:
    """A copy of a demo scene, with the same motions."""
    scene, rng = Scene.open(source), np.random.default_rng(seed)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.npz"))
    cameras = into_robot_frame(scene.cameras, scene.description)
    save_cameras([miscalibrated(each, rng) for each in cameras], folder / "cameras.json")
    description = scene.description.model_dump(mode="json", exclude={"ruler", "anchor"}, exclude_unset=True)
    write_json(folder / "scene.json", description)
    for sequence in scene.sequences:
        frames = len((sequence / "joints.csv").read_text(encoding="utf-8").splitlines()) - 1
        for camera in cameras:
            rough = roughened(load_footage(sequence, camera, frames), rng)
            rough.save(folder / "sequences" / sequence.name / f"{camera.name}.npz")
