"""TF: where one frame lies in another, over time."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from softgate.components.scenes.capture.cameras import Floats

_EVERY_S = 0.1  # enough to tell whether a camera moves


class Transforms:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], list[tuple[float, ...]]] = defaultdict(list)

    def add(self, stamped: Any, time: float, static: bool) -> None:
        rows = self._rows[stamped.header.frame_id.lstrip("/"), stamped.child_frame_id.lstrip("/")]
        t, q = stamped.transform.translation, stamped.transform.rotation
        row = time, t.x, t.y, t.z, q.x, q.y, q.z, q.w
        due = static or not rows or abs(time - rows[-1][0]) >= _EVERY_S
        if due and np.isfinite(row).all() and any(row[4:]):
            rows.append(row)

    def borrow(self, other: "Transforms") -> None:
        """Take what is missing from a recording that caught the latched messages."""
        placed = {child for _, child in self._rows}
        self._rows |= {e: rows for e, rows in other._rows.items() if e[1] not in placed and len(rows) == 1}

    def edges(self, times: Floats) -> dict[tuple[str, str], Floats]:
        """For each parent and child, the (times, 4, 4) poses that were last given."""
        found = {}
        for edge, own in self._rows.items():
            if own:
                rows = np.array(sorted(own, key=lambda row: row[0]))
                rows = rows[(np.searchsorted(rows[:, 0], times, "right") - 1).clip(0)]
                found[edge] = poses = np.tile(np.eye(4), (len(times), 1, 1))
                poses[:, :3, :3], poses[:, :3, 3] = Rotation.from_quat(rows[:, 4:]).as_matrix(), rows[:, 1:4]
        return found


def seen_from(base: str, edges: dict[tuple[str, str], Floats]) -> dict[str, Floats]:
    """The poses of every frame that is joined to `base`, by the fewest steps up or down."""
    poses, frames = {base: np.eye(4)[None]}, [base]
    for frame in frames:
        for (parent, child), pose in edges.items():
            if frame in (parent, child) and (other := child if frame == parent else parent) not in poses:
                poses[other] = poses[frame] @ (pose if frame == parent else np.linalg.inv(pose))
                frames.append(other)
    return poses
