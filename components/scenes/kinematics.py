"""From joint angles to the gripper's pose, by the URDF."""

from pathlib import Path

import numpy as np

from softgate.components.logs.folders import find_logs
from softgate.components.logs.ingest.streams import open_log
from softgate.components.logs.readers.table import Table, listing
from softgate.components.logs.settings import Hints
from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.urdf import read_chain
from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError

OPENING = "opening"


class Arm:
    def __init__(self, urdf: Path, gripper_link: str) -> None:
        self.chain = read_chain(urdf, gripper_link)
        self.joints = list(dict.fromkeys(each.driver for each in self.chain if each.driver))

    def poses(self, angles: Floats) -> Floats:
        """(frames, joints) to (frames, 4, 4) in the base's frame."""
        poses = np.tile(np.eye(4), (len(angles), 1, 1))
        for joint in self.chain:
            poses @= (
                joint.transforms(angles[:, self.joints.index(joint.driver)]) if joint.driver else joint.origin
            )
        return poses

    def read_joints(self, path: Path, still: bool = False) -> Floats:
        """(frames, joints + 1), with the opening last. With `still`, one frame is enough."""
        table, names = read_rows(path, still), [*self.joints, OPENING]
        if missing := [name for name in names if name not in table.names]:
            raise InputError(f"{path} lacks the columns {listing(missing)}. It has {listing(table.names)}.")
        values = table.matrix(names)
        if len(bad := np.argwhere(~np.isfinite(values))):
            raise table.refusal(bad[0, 0], names[bad[0, 1]], "every frame needs a finite value. Fill it in.")
        if not in_units(values):
            raise InputError(f"{path} has values too large for radians and metres. Convert them.")
        return values

    def write_joints(self, values: Floats, path: Path) -> None:
        """The table that `read_joints` reads."""
        rows = (",".join(f"{value:.9f}" for value in row) for row in values)
        write_text(path, "\n".join([",".join([*self.joints, OPENING]), *rows, ""]))


def in_units(values: Floats) -> bool:
    """Whether (frames, joints + 1), with the opening last, can be radians and metres."""
    return bool(np.abs(values[:, :-1]).max(initial=0.0) <= 4 * np.pi and -0.01 <= values[:, -1].max() < 0.5)


def read_rows(path: Path, still: bool = False) -> Table:
    """In any format that logs may have. Each row is one frame."""
    table = max(open_log(find_logs([path]), Hints()).streams, key=len)
    if len(table) < 2 - still:
        raise InputError(f"{path} has one row. Give one for each frame.")
    return table
