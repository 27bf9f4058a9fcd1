"""`scene simulate` starts from what `scene plan` does."""

import numpy as np
import pytest

from softgate.components.scenes.demo import arm
from tests.components.scenes.bench import ABOVE_END, Cord, model_in
from tests.components.scenes.stage import CAMERAS


@pytest.mark.slow
def test_one_frame_is_enough_to_start_from(softgate, tmp_path):
    (model := model_in(tmp_path, arm.urdf())).save(tmp_path / "model")
    for camera, shot in zip(CAMERAS, Cord(model).shots(), strict=True):
        shot[None].save(tmp_path / f"now/{camera.name}.npz")
    model.rig.arm.write_joints(np.array([ABOVE_END] * 2), tmp_path / "joints.csv")
    assert "2 frames" in softgate("scene", "simulate", "joints.csv", "--model", "model", "--start", "now").out
