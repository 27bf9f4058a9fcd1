"""A simulated rig full of rotations: a table that turns without end, and a gimbal that swings about half a turn."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

RATE_HZ = 25
QUATERNIONS = [[f"{body}.q{axis}" for axis in "xyzw"] for body in ("table", "camera")]
VECTOR = [f"tool.rotvec[{axis}]" for axis in range(3)]


def turntable(seconds, seed, pan_offset=0.0):
    """Every rotation is continuous. The table follows `target_angle`, which the same loop advances."""
    random, rows = np.random.default_rng(seed), round(seconds * RATE_HZ)
    speed, swing = random.uniform([0.5, -1], [3, 1], (rows // 20 + 1, 2)).repeat(20, axis=0)[:rows].T

    def lagged(values, keep):
        return lfilter([0, 1 - keep], [1, -keep], values - values[0]) + values[0]

    def noisy(values):
        return values + random.normal(0, 0.002, values.shape)

    target = random.uniform(-3, 3) + np.cumsum(speed) / RATE_HZ
    table, pan = lagged(target, 0.7), np.pi + 0.6 * lagged(swing, 0.85) + pan_offset
    half, vector = noisy(table) / 2, noisy(pan[:, None] * [0.6, 0.0, 0.8])
    spin = noisy(np.c_[0.6 * np.sin(half), 0 * half, 0.8 * np.sin(half), np.cos(half)])
    camera = Rotation.from_rotvec(noisy(pan[:, None] * [0.0, 0.8, 0.6])).as_quat()
    columns = {"time": np.arange(rows) / RATE_HZ, "target_angle": target, "u": swing}
    columns |= {"table_yaw": noisy(table), "pan_angle": noisy(pan)}
    for names, values in zip([*QUATERNIONS, VECTOR], (spin, camera, vector), strict=True):
        columns |= dict(zip(names, values.T, strict=True))
    return pd.DataFrame(columns)


def respelled(frame, seed):
    """The same motion as a logger might give it: wrapped angles, quaternions of either sign, and short vectors."""
    random, frame = np.random.default_rng(seed), frame.copy()
    angles = ["target_angle", "table_yaw", "pan_angle"]
    frame[angles] = (frame[angles] + np.pi) % (2 * np.pi) - np.pi
    for names in QUATERNIONS:
        frame[names] *= random.choice([-1, 1], (len(frame), 1))
    frame[VECTOR] = Rotation.from_rotvec(frame[VECTOR].to_numpy(copy=True)).as_rotvec()
    return frame
