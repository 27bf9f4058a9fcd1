"""`softgate scene plan`"""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from softgate.components.scenes.demo import arm
from softgate.components.scenes.splatting.ply import write_ply
from tests.components.scenes.bench import ABOVE_END, Cord, line, model_in
from tests.components.scenes.stage import CAMERAS, cord

PULLED = (0, -0.07), (0, 0.23)
PLAN = ("scene", "plan", "--model", "model", "--seconds", "1")


def write_points(path, points):
    pd.DataFrame(points, columns=list("xyz")).to_csv(path, index=False)


@pytest.fixture
def model(tmp_path):
    """Its joints are slow, and `now` holds one frame."""
    (made := model_in(tmp_path, arm.urdf().replace('velocity="5"', 'velocity="0.3"'))).save(
        tmp_path / "model"
    )
    for camera, shot in zip(CAMERAS, Cord(made).shots(), strict=True):
        shot[None].save(tmp_path / f"now/{camera.name}.npz")
    made.rig.arm.write_joints(ABOVE_END[None], tmp_path / "now/joints.csv")
    write_points(tmp_path / "goal.csv", line(*PULLED))
    write_ply(cord(), tmp_path / "cord.ply")
    return made


def test_a_plan_keeps_to_the_limits_reaches_the_goal_and_can_be_simulated(softgate, model, tmp_path):
    said = json.loads(softgate(*PLAN, "goal.csv", "--start", "now", "--json").out)

    rows, thing = pd.read_csv(tmp_path / "plan.csv").to_numpy(), Cord(model)
    thing.move(*rows[1:])
    np.testing.assert_allclose(rows[0], ABOVE_END, atol=1e-8)
    assert 0.2 < np.abs(np.diff(rows[:, :-1], axis=0)).max() * 10 <= 0.3
    assert model.rig.action(rows).points[..., 2].min() > 0
    assert thing.miss(*PULLED) < 0.015
    assert (said["reached"], said["frames"], said["plan"]) == (True, len(rows), "plan.csv")
    assert (said["before_m"], said["after_m"]) == pytest.approx((0.08, thing.miss(*PULLED)), abs=0.006)
    assert Image.open(tmp_path / "plan.gif").size == (240, 60)
    simulated = softgate("scene", "simulate", "plan.csv", "--model", "model", "--start", "cord.ply")
    assert f"{len(rows)} frames" in simulated.out


def test_a_goal_out_of_reach_is_said_to_be_so_and_gives_no_plan(softgate, model, tmp_path):
    write_points(tmp_path / "goal.csv", line(*PULLED) + np.array([0, 0, 0.3]))  # level, in mid-air
    for name in ("plan.csv", "plan.gif", "plan.old1.gif"):
        (tmp_path / name).write_text(name)

    said = softgate(*PLAN, "goal.csv", "--start", "cord.ply", "--joints", "now/joints.csv", status=1)

    assert "The goal is not reached, so plan.csv was not written. The object starts 31" in said.err
    assert "is now plan.old2.csv" in said.err
    kept = [(tmp_path / f"plan.{end}").read_text() for end in ("old2.csv", "old2.gif", "old1.gif")]
    assert kept == ["plan.csv", "plan.gif", "plan.old1.gif"]
    assert Image.open(tmp_path / "plan.gif").size == (240, 60)
    assert not (tmp_path / "plan.csv").exists()


@pytest.mark.parametrize(("goal", "start"), [("now", "now"), ("cord.ply", "cord.ply")])
def test_pictures_and_splats_are_goals_too(softgate, model, goal, start):
    assert "starts 0 mm from" in softgate(*PLAN, goal, "--start", start, "--joints", "now/joints.csv").out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("goal.csv", "--start", "cord.ply"), "cord.ply has no joints.csv"),
        (("goal.csv", "--start", "absent"), "absent does not exist"),
        (("now/joints.csv", "--start", "now"), "needs the columns x, y and z"),
        (("model", "--start", "now"), "lacks rgb and object and robot"),
        (("absent.csv", "--start", "now"), "absent.csv"),
        (("goal.csv", "--start", "now", "--out", "goal.csv"), "is an input"),
        (("goal.csv", "--start", "now", "--out", "plan.gif"), "not a .csv file"),
        (("goal.csv", "--start", "now", "--preview", "plan.csv"), "not the name of a video"),
        (("goal.csv", "--start", "now", "--tolerance", "20"), "in metres"),
        (("goal.csv", "--start", "now", "--seconds", "nan"), "Give from 0.5 to 10"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(softgate, model, tmp_path, arguments, words):
    before = set(tmp_path.rglob("*"))
    assert words in softgate(*PLAN, *arguments, status=2).err
    assert set(tmp_path.rglob("*")) == before
