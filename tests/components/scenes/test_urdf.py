import numpy as np
import pytest

from softgate.components.scenes.kinematics import Arm
from softgate.edge import InputError

QUARTER = np.pi / 2


def joint(name, kind, parent, child, inside=""):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>{inside}</joint>'
    )


@pytest.fixture
def arm(tmp_path):
    def of(*joints):
        """The tip is 1 m along the y of link b."""
        links = "".join(f'<link name="{name}"/>' for name in ("base", "a", "b", "c", "d", "tip"))
        tip = joint("end", "fixed", "b", "tip", '<origin xyz="0 1 0"/><axis xyz="0 0 0"/>')
        (tmp_path / "robot.urdf").write_text(f'<robot name="r">{links}{"".join(joints)}{tip}</robot>')
        return Arm(tmp_path / "robot.urdf", "tip")

    return of


def tip(arm, *values):
    return pytest.approx(arm.poses(np.array([values], float))[0, :3, 3], abs=1e-12)


def test_a_joint_without_an_axis_turns_about_x_or_slides_along_it(arm):
    assert tip(arm(joint("j", "revolute", "base", "b")), QUARTER) == [0, 0, 1]
    assert tip(arm(joint("j", "prismatic", "base", "b")), 0.5) == [0.5, 1, 0]


def test_an_axis_is_a_direction_in_the_joints_own_frame(arm):
    turned = f'<origin xyz="0 0 2" rpy="{QUARTER} 0 {QUARTER}"/><axis xyz="5 0 0"/>'
    assert tip(arm(joint("j", "prismatic", "base", "b", turned)), 0.5) == [0, 0.5, 3]


def test_a_mimic_joint_follows_its_driver_and_is_not_logged(arm):
    up = '<axis xyz="0 0 1"/>'
    follower = joint(
        "f", "continuous", "a", "b", f'{up}<mimic joint="j" multiplier="-2" offset="{QUARTER}"/>'
    )
    linkage = arm(joint("j", "revolute", "base", "a", up), follower)
    assert linkage.joints == ["j"]
    assert tip(linkage, 0) == [-1, 0, 0]
    assert tip(linkage, QUARTER) == [0, 1, 0]


def test_the_driver_may_be_on_another_branch_and_a_mimic_itself(arm):
    linkage = arm(
        joint("motor", "revolute", "base", "c"),
        joint("gear", "revolute", "base", "d", '<mimic joint="motor" multiplier="2" offset="1"/>'),
        joint("rack", "prismatic", "base", "b", '<mimic joint="gear" multiplier="0.1" offset="5"/>'),
    )
    assert linkage.joints == ["motor"]
    assert tip(linkage, 3) == [5.7, 1, 0]


@pytest.mark.parametrize("kind", ["planar", "floating"])
def test_only_the_grippers_own_chain_must_have_simple_joints(arm, kind):
    assert arm(joint("j", "revolute", "base", "b"), joint("cart", kind, "base", "c")).joints == ["j"]
    with pytest.raises(InputError, match=f"joint 'cart' cannot be used: it is '{kind}'"):
        arm(joint("cart", kind, "base", "b"))


@pytest.mark.parametrize(
    ("joints", "cause"),
    [
        ([joint("j", "revolute", "base", "b", '<axis xyz="0 0 0"/>')], "axis is zero"),
        ([joint("j", "revolute", "base", "b", '<origin xyz="0 1"/>')], "xyz of its origin is '0 1'"),
        ([joint("j", "revolute", "base", "b", '<origin xyz="0 ${l} 0"/>')], "cannot be used.*{l}"),
        ([joint("j", "revolute", "base", "b", '<mimic joint="nobody"/>')], "mimics 'nobody'"),
        ([joint("j", "revolute", "base", "b", '<mimic joint="end"/>')], "mimics 'end'"),
        ([joint("j", "revolute", "bsae", "b")], "'bsae' is no link"),
        ([joint("j", "revolute", "tip", "b")], "closes a loop"),
        (['<xacro:arm xmlns:xacro="http://ros.org/wiki/xacro"/>'], "holds xacro"),
    ],
)
def test_a_chain_that_cannot_be_followed_is_refused_with_the_cause(arm, joints, cause):
    with pytest.raises(InputError, match=cause):
        arm(*joints)
