"""A demo scene on disk, in the format that a user's would have."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from softgate.components.scenes.capture.cameras import Floats, save_cameras
from softgate.components.scenes.demo import arm
from softgate.components.scenes.demo.film import RATE_HZ, cameras, film
from softgate.components.scenes.demo.objects import OBJECTS
from softgate.edge.atomic import write_json, write_text

SEQUENCES, FRAMES, WIDTH = 30, 60, 160

# Structure from motion knows neither scale nor up, so the cameras are given in such a frame.
_SCALE, _TURN, _SHIFT = 2.3, Rotation.from_rotvec((2.0, -0.7, 0.4)), np.array([0.3, -1.0, 0.6])
_RULER = np.array([[0.2, -0.1, 0.0], [0.2, 0.2, 0.0]])


def _scrambled(points: Floats) -> Floats:
    return _SCALE * _TURN.apply(points) + _SHIFT


def write_sequence(
    folder: Path,
    name: str,
    seed: int,
    number: int,
    frames: int = FRAMES,
    width: int = WIDTH,
    slip_at: float = np.inf,
) -> None:
    take = film(name, (seed, list(OBJECTS).index(name), number), frames, width, slip_at)
    rows = (",".join(f"{value:.6f}" for value in row) for row in take.joints)
    write_text(folder / "joints.csv", "\n".join([",".join([*arm.JOINTS, "opening"]), *rows, ""]))
    for camera, footage in zip(cameras(width), take.footage, strict=True):
        footage.save(folder / f"{camera.name}.npz")
    np.save(folder / "truth.npy", (take.truth - arm.BASE).astype(np.float32))


def write_scene(
    folder: Path,
    name: str,
    sequences: int = SEQUENCES,
    seed: int = 0,
    frames: int = FRAMES,
    width: int = WIDTH,
) -> None:
    true = cameras(width)
    poses = [
        np.r_[np.c_[_TURN.as_matrix() @ c.pose[:3, :3], _scrambled(c.position)], c.pose[3:]] for c in true
    ]
    anchor = true[0].pose.copy()
    anchor[:3, 3] -= arm.BASE
    save_cameras(
        [replace(c, pose=pose) for c, pose in zip(true, poses, strict=True)], folder / "cameras.json"
    )
    write_text(folder / "robot.urdf", arm.urdf())
    description = {
        "format": 1,
        "rate_hz": RATE_HZ,
        "simulated": True,
        "robot": {"gripper_link": arm.GRIPPER_LINK, "closed_below": arm.OPEN_M / 2},
        "ruler": {
            "ends": _scrambled(_RULER).tolist(),
            "metres": float(np.linalg.norm(_RULER[1] - _RULER[0])),
        },
        "anchor": {"camera": true[0].name, "camera_to_robot": anchor.tolist()},
    }
    write_json(folder / "scene.json", description)
    write = partial(write_sequence, frames=frames, width=width)
    with ProcessPoolExecutor(
        min(os.cpu_count() or 1, sequences), multiprocessing.get_context("spawn")
    ) as pool:
        jobs = [pool.submit(write, folder / "sequences" / f"{k:03}", name, seed, k) for k in range(sequences)]
        for job in jobs:
            job.result()
