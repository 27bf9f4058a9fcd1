"""From joint angles to the gripper's pose, by the URDF."""

import io
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
import torch

from softgate.components.logs.folders import find_logs
from softgate.components.logs.ingest.streams import open_log
from softgate.components.logs.readers.table import Table, listing
from softgate.components.logs.settings import Hints
from softgate.components.scenes.capture.cameras import Floats
from softgate.edge.errors import InputError, SoftgateError

OPENING = "opening"


class Arm:
    def __init__(self, urdf: Path, gripper_link: str) -> None:
        try:
            from pytorch_kinematics import SerialChain, build_chain_from_urdf
        except ImportError as error:
            raise SoftgateError(
                "Filmed scenes need the scenes extra: pip install '.[scenes]' in a clone."
            ) from error
        try:
            with redirect_stderr(io.StringIO()):  # it remarks on every tag that it does not know
                whole = build_chain_from_urdf(urdf.read_bytes())
        except Exception as error:  # its parser raises plain exceptions
            raise InputError(f"{urdf} cannot be read as a URDF ({error}). Expand any xacro first.") from error
        if gripper_link not in (links := whole.get_link_names()):
            raise InputError(
                f"{urdf} has no link {gripper_link!r}. Set robot.gripper_link to one of {listing(links)}."
            )
        self._chain = SerialChain(whole.to(dtype=torch.float64), gripper_link, dtype=torch.float64)
        self.joints: list[str] = self._chain.get_joint_parameter_names()

    def poses(self, angles: Floats) -> Floats:
        """(frames, joints) to (frames, 4, 4) in the base's frame."""
        return self._chain.forward_kinematics(torch.tensor(angles)).get_matrix().numpy()

    def read_joints(self, path: Path) -> Floats:
        """(frames, joints + 1), with the opening last."""
        table, names = read_rows(path), [*self.joints, OPENING]
        if missing := [name for name in names if name not in table.names]:
            raise InputError(f"{path} lacks the columns {listing(missing)}. It has {listing(table.names)}.")
        values = table.matrix(names)
        if len(bad := np.argwhere(~np.isfinite(values))):
            raise table.refusal(bad[0, 0], names[bad[0, 1]], "every frame needs a finite value. Fill it in.")
        if np.abs(values[:, :-1]).max(initial=0.0) > 4 * np.pi or not -0.01 <= values[:, -1].max() < 0.5:
            raise InputError(f"{path} has values too large for radians and metres. Convert them.")
        return values


def read_rows(path: Path) -> Table:
    """In any format that logs may have. Each row is one frame."""
    table = max(open_log(find_logs([path]), Hints()).streams, key=len)
    if len(table) < 2:
        raise InputError(f"{path} has one row. Give one for each frame.")
    return table
