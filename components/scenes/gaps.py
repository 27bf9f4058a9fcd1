"""How far what is seen lies from what was predicted, in metres."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from softgate.components.scenes.cameras import Camera, Floats
from softgate.components.scenes.footage import Footage
from softgate.components.scenes.splatting.rendering import render
from softgate.components.scenes.splatting.splats import Cloud
from softgate.components.scenes.takes import Motion, Take

_ALL_WRONG_M = 1.0


def silhouette_gap(cloud: Cloud, camera: Camera, shot: Footage) -> float:
    """The mean distance from each silhouette to the other. The robot may hide either. NaN if neither shows."""
    predicted = render(cloud, camera).alpha.numpy() > 0.5
    pairs = ((shot.object, predicted), (predicted & ~shot.robot, shot.object | shot.robot))
    if not (pixels := sum(int(own.sum()) for own, _ in pairs)):
        return np.nan
    distance = abs(float(camera.project(cloud.means.mean(0).numpy())[1]))
    return min(
        sum(_total_distance(own, other) for own, other in pairs) / pixels * distance / camera.focal,
        _ALL_WRONG_M,
    )


def _total_distance(own: NDArray[np.bool_], other: NDArray[np.bool_]) -> float:
    return float(KDTree(np.argwhere(other)).query(np.argwhere(own & ~other))[0].sum())


def gaps_along(take: Take, motion: Motion, left_behind: bool = False) -> Floats:
    """(frames, cameras), or (frames, 1) with markers.

    With `left_behind`, the object is seen where it started in every frame, as if the gripper had missed it.
    """
    if not take.splats:
        positions, seen = take.tracks.positions[: 1 if left_behind else None], take.tracks.weights.copy()
        seen[:, np.asarray(take.driven)] = 0
        total, count = (
            (np.linalg.norm(motion.positions.numpy() - positions, axis=2) * seen).sum(axis=1),
            seen.sum(axis=1),
        )
        return (total / np.where(count > 0, count, np.nan))[:, None]
    gaps = np.empty((len(take), len(take.footage)))
    for frame, now in enumerate(zip(*motion, strict=True)):
        cloud = take.skin.carry(take.cloud, *now)
        for view, (camera, footage) in enumerate(zip(take.rig.cameras, take.footage, strict=True)):
            shot = footage[frame]
            shot = Footage(shot.rgb, footage.object[0] & ~shot.robot, shot.robot) if left_behind else shot
            gaps[frame, view] = silhouette_gap(cloud, camera, shot)
    return gaps
