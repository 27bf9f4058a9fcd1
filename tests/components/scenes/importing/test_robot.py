"""Shapes, grippers and cuts, on small URDFs whose answers are known."""

import numpy as np
import pytest
import trimesh

from softgate.components.scenes.capture.cameras import Camera
from softgate.components.scenes.importing.cutting import cut_up
from softgate.components.scenes.importing.drawing import Figure
from softgate.components.scenes.importing.gripper import Gripper, find_hand
from softgate.components.scenes.importing.reading.recording import Device, Feed, Recording, Signal
from softgate.components.scenes.importing.robot import Robot
from softgate.edge.errors import InputError

TIMES = np.arange(0, 20, 0.01)


def link(name, shape="", at="0 0 0"):
    visual = f'<visual><origin xyz="{at}"/><geometry>{shape}</geometry></visual>' if shape else ""
    return f'<link name="{name}">{visual}</link>'


def joint(parent, child, kind, at="0 0 0", axis="1 0 0", more=""):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{child}" type="{kind}">{ends}<origin xyz="{at}"/><axis xyz="{axis}"/>{more}</joint>'


def robot(*parts, folders=()):
    arm = link("base") + link("slide") + joint("base", "slide", "prismatic")
    return Robot(f"<robot>{arm}{''.join(parts)}</robot>".encode(), "arm.urdf", folders)


def recording(**knots):
    """Each joint runs straight between (time, value) pairs."""
    joints = {name: Signal(TIMES, np.interp(TIMES, *np.transpose(own))) for name, own in knots.items()}
    return Recording("bag", {"eye": Device(Feed("/eye", "colour", np.arange(0, 20, 1 / 60), (8, 8)))}, joints)


def hand(kind, axis, name="", jaws=(1, -1)):
    """Fingers 10 cm long and 1 cm thick along z, whose inner faces meet when the joint is at zero."""
    finger = '<box size="0.02 0.01 0.1"/>'
    parts = link(f"{name}palm") + joint("slide", f"{name}palm", "revolute", "0 0 0.5")
    for side in (1, -1):
        own = f"{name}{'jaw' if side == 1 else 'other'}"
        mimic = f'<mimic joint="{name}jaw" multiplier="-1"/>' * (side == -1)
        parts += link(own, finger, f"0 {0.005 * side} 0.05")
        parts += joint(f"{name}palm", own, kind if side in jaws else "fixed", "0 0 0.05", axis, mimic)
    return parts


STILL = [(0, 0.0)]


@pytest.mark.parametrize(
    ("parts", "value", "opening"),
    [
        (hand("prismatic", "0 1 0"), 0.02, 0.04),
        (hand("revolute", "-1 0 0"), 0.3, 2 * 0.1 * np.sin(0.3)),
        (hand("revolute", "-1 0 0", jaws=(1,)), 0.3, 0.1 * np.sin(0.3)),
        (hand("prismatic", "0 1 0") + hand("prismatic", "0 1 0", "idle_"), 0.02, 0.04),
    ],
    ids=["sliding", "turning", "one jaw", "two hands"],
)
def test_the_gripper_is_worked_out_from_its_fingers(parts, value, opening):
    arm, logged = robot(parts), recording(slide=STILL, palm=STILL, jaw=[(0, value), (1, 0)], idle_jaw=STILL)
    gripper = Gripper(arm, find_hand(arm, [logged]), [logged])
    assert (gripper.hand, gripper.arm, gripper.joints) == ("palm", ["slide", "palm"], ["jaw"])
    assert np.r_[gripper.pointing, gripper.across].tolist() == [0, 0, 1, 0, 1, 0]
    assert gripper.pinch == pytest.approx([0, 0, 0.142])
    assert gripper.opening(logged.joints, np.array([0.0, 2.0])) == pytest.approx([opening, 0], abs=1e-6)


def test_an_arm_with_no_fingers_needs_its_link_named_and_is_cut_at_pauses():
    arm = robot(link("tool", '<sphere radius="0.02"/>'), joint("slide", "tool", "fixed", "0 0 0.1"))
    logged = recording(slide=[(2, 0), (5, 0.3), (9, 0.3), (11, 0)])
    with pytest.raises(InputError, match=r"no fingers. With --gripper.*base, slide, tool"):
        find_hand(arm, [logged])
    cutting = cut_up([logged], Gripper(arm, "tool", [logged]))
    assert cutting.always_held
    assert np.array([cut[1:] for cut in cutting.cuts]) == pytest.approx(
        np.array([(1.75, 2, 5.5), (8.75, 9, 11.5)]), abs=0.05
    )


def test_each_grasp_of_a_thick_object_is_a_sequence_from_the_approach():
    held, wide = 0.024, 0.04
    jaw = [(1, 0), (1.5, wide), (4, wide), (4.4, held), (8, held), (8.4, wide), (14, wide), (14.4, held)]
    logged = recording(slide=[(3, 0), (4, 0.16)], palm=STILL, jaw=jaw)
    cutting = cut_up([logged], Gripper(robot(hand("prismatic", "0 1 0")), "palm", [logged]))
    assert (cutting.rate_hz, cutting.closed_below) == (30, pytest.approx(0.056))
    assert np.array([cut[1:] for cut in cutting.cuts]) == pytest.approx(
        np.array([(3.5, 4.3, 8.6), (12.3, 14.3, 19.98)]), abs=0.03
    )


@pytest.mark.parametrize(
    "address",
    ["package://arm/meshes/part.stl", "file:///opt/ros/share/arm/meshes/part.stl", "../meshes/part.dae"],
)
def test_a_mesh_is_found_scaled_and_drawn_at_its_depth(tmp_path, address):
    (meshes := tmp_path / "arm" / "meshes").mkdir(parents=True)
    (folder := tmp_path / "arm" / "urdf").mkdir()
    trimesh.creation.box((0.1, 0.2, 0.2)).export(meshes / "part.stl")
    in_millimetres = trimesh.exchange.dae.export_collada(trimesh.creation.box((100, 200, 200))).decode()
    (meshes / "part.dae").write_text(
        in_millimetres.replace("<up_axis>", '<unit name="mm" meter="0.001"/><up_axis>')
    )
    part = link("part", f'<mesh filename="{address}" scale="2 1 1"/>') + joint(
        "slide", "part", "fixed", "0 0 1.1"
    )
    table = link("table", '<box size="2 2 0.1"/>') + joint("base", "table", "fixed", "0 0 2")
    figure = Figure(robot(part, table, folders=[folder]), ["slide"])
    camera = Camera("", 80, 60, np.array([[100.0, 0, 39.5], [0, 100, 29.5], [0, 0, 1]]), np.eye(4))
    (poses,) = figure.poses(recording(slide=[(0, 0.05)]).joints, np.zeros(1))
    wanted = np.full((60, 80), np.inf)
    wanted[20:40, 35:55] = 1
    assert figure.draw(poses, camera).depth == pytest.approx(wanted)


def test_a_missing_mesh_is_named_unless_a_collision_shape_stands_in():
    part = link("part", '<mesh filename="package://nowhere/part.stl"/>') + joint("slide", "part", "fixed")
    with pytest.raises(InputError, match=r"link 'part' has the mesh package://nowhere/part.stl.*--meshes"):
        Figure(robot(part), ["slide"])
    rod = '</visual><collision><geometry><cylinder radius="0.1" length="0.5"/></geometry></collision>'
    vertices = robot(part.replace("</visual>", rod)).shapes["part"].vertices
    assert np.ptp(vertices, axis=0) == pytest.approx([0.2, 0.2, 0.5])
