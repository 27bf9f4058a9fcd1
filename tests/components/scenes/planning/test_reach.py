"""Whatever is asked of the pinch, the joints keep to the URDF and the arm stays above the table."""

from dataclasses import replace

import numpy as np
import pytest

from softgate.components.scenes.capture.description import RobotDescription
from softgate.components.scenes.demo import arm
from softgate.components.scenes.planning.fingers import read_stroke
from softgate.components.scenes.planning.limits import read_limits
from softgate.components.scenes.planning.reach import Reach
from softgate.components.scenes.planning.taking import take_hold
from softgate.components.scenes.planning.world import World
from softgate.edge.errors import InputError
from tests.components.scenes.bench import ABOVE_END, model_in, rig_in

LIMIT = '<limit lower="-3.2" upper="3.2" effort="10" velocity="5"/>'


def test_the_pinch_is_put_where_the_closed_form_puts_it(tmp_path):
    path = np.linspace((0, 0.145, 0.05, 0), (0.1, -0.1, 0.15, 1.0), 20)[np.arange(25).clip(max=19)]

    (angles,) = Reach(rig_in(tmp_path), ABOVE_END).follow(ABOVE_END[:-1], path[None, 1:])

    np.testing.assert_allclose(angles, arm.reach(path[:, :3], path[:, 3]), atol=0.004)
    np.testing.assert_allclose(angles[-1], arm.reach(path[-1:, :3], path[-1:, 3])[0], atol=1e-6)


def test_the_jacobian_matches_finite_differences_with_slides_and_mimics(tmp_path):
    urdf = arm.urdf().replace('"elbow" type="revolute"', '"elbow" type="prismatic"')
    urdf = urdf.replace(
        '<child link="wrist_link"/>',
        '<child link="wrist_link"/><mimic joint="shoulder" multiplier="-0.5" offset="1"/>',
    )
    rig, angles = rig_in(tmp_path, urdf), np.array([0.3, -0.6, 0.1, 0.4])
    posture = Reach(rig, np.r_[angles, 0.05]).posture(angles[None])

    poses = rig.action(np.c_[np.r_[[angles], angles + 1e-6 * np.eye(4)], np.zeros(5)]).poses

    np.testing.assert_allclose(posture.pinch[0], poses[0], atol=1e-12)
    np.testing.assert_allclose(posture.jacobian[0, :, :3], (poses[1:] - poses[0])[:, :3, 3] / 1e-6, atol=1e-5)


def test_wild_paths_break_no_limit_and_stay_above_the_table(tmp_path):
    urdf, (lower, upper) = arm.urdf(), ABOVE_END[:-1] + np.array([[-0.3], [0.2]])
    for low, high in zip(lower, upper, strict=True):
        urdf = urdf.replace(LIMIT, f'<limit lower="{low}" upper="{high}" velocity="0.4"/>', 1)
    rig = rig_in(tmp_path, urdf)
    paths = (
        np.random.default_rng(0).normal((0, 0.1, -0.1, 0), (0.5, 0.5, 0.2, 2), (64, 3, 4)).repeat(25, axis=1)
    )

    angles = Reach(rig, ABOVE_END).follow(ABOVE_END[:-1], paths)

    action = rig.action(np.c_[angles.reshape(-1, 5), np.full(64 * 76, arm.OPEN_M)])
    assert 0 <= (angles - lower).min() < 1e-4
    assert 0 <= (upper - angles).min() < 1e-4
    assert 0.39 < np.abs(np.diff(angles, axis=1)).max() * rig.description.rate_hz <= 0.4
    assert 0 < action.points[..., 2].min() < 0.004


def limits_of(folder, *joints):
    (folder / "robot.urdf").write_text(f"<robot>{''.join(joints)}</robot>")
    return np.ravel(read_limits(folder / "robot.urdf", ["a"])).tolist()


def test_limits_are_read_as_the_specification_has_them(tmp_path):
    a = '<joint name="a" type="revolute"><limit lower="-2" upper="2" velocity="3"/></joint>'
    mimic = '<mimic joint="a" multiplier="-2" offset="1"/>'
    b = f'<joint name="b" type="revolute"><limit upper="2" velocity="4"/>{mimic}</joint>'
    assert limits_of(tmp_path, a, '<joint name="other" type="revolute"/>') == [-2, 2, 3]
    assert limits_of(tmp_path, a, b) == [-0.5, 0.5, 2]
    assert limits_of(tmp_path, a.replace("revolute", "continuous")) == [-np.inf, np.inf, 3]
    assert limits_of(tmp_path, a.replace('"3"', '"0"')) == [-2, 2, 1]
    with pytest.raises(InputError, match=r"'a' cannot be planned for: it may move from 0 to 0"):
        limits_of(tmp_path, '<joint name="a" type="revolute"/>')


def test_a_start_past_a_limit_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"'waist' is at 4, and the URDF allows -3\.2 to 3\.2"):
        Reach(rig_in(tmp_path), np.r_[4, ABOVE_END[1:]])


PLANNED = RobotDescription(gripper_link=arm.GRIPPER_LINK, closed_below=0.035)


@pytest.mark.parametrize("velocity", [0.025, 1])
def test_the_fingers_keep_to_their_limits(tmp_path, velocity):
    model = model_in(tmp_path, arm.lab_urdf().replace('velocity="1"', f'velocity="{velocity}"'))
    rig = replace(model.rig, description=model.rig.description.model_copy(update={"robot": PLANNED}))
    world = World(replace(model, rig=rig), model.start, shut := np.r_[ABOVE_END[:-1], 0])

    opening = take_hold(world, world.started(shut), shut)[:, -1]

    assert (opening.max(), opening[-1]) == pytest.approx((arm.OPEN_M, 0))
    assert 0.9 * min(velocity, 0.125) < np.abs(np.diff(opening)).max() / 2 * 10 <= velocity


def test_the_stroke_of_fingers_that_turn_is_that_of_their_tips(tmp_path):
    """Each is 6 cm long, and carries a pad that stays parallel for the last 2 cm."""
    fingers = "".join(
        f'<link name="{name}"/><joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{name}"/>'
        f'<origin xyz="{x} 0 0"/><axis xyz="0 0 {turn}"/><limit upper="0.5" velocity="2"/>'
        + ('<mimic joint="a"/>' if name != "a" else "")
        + "</joint>"
        for name, parent, x, turn in [
            ("a", "twist_link", 0.08, 1),
            ("a_pad", "a", 0.04, -1),
            ("strut", "twist_link", 0.07, 1),
            ("b", "twist_link", 0.08, -1),
            ("b_pad", "b", 0.04, 1),
        ]
    )
    stroke = read_stroke(rig_in(tmp_path, arm.urdf().replace("</robot>", f"{fingers}</robot>")))
    assert stroke == pytest.approx((2 * 0.04 * np.sin(0.5), 2 * 0.04 * 2), rel=0.05)
    assert read_stroke(rig_in(tmp_path)) == (np.inf, np.inf)
