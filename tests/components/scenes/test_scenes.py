"""The scene format, the mapping and the demo. The demo is filmed, which needs OSMesa: see `make scenes`."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from softgate.components.scenes.capture.description import Scene, Table
from softgate.components.scenes.capture.split import Places
from softgate.components.scenes.demo import arm
from softgate.components.scenes.demo.film import cameras, film
from softgate.components.scenes.demo.objects import OBJECTS
from softgate.components.scenes.demo.write import write_scene
from softgate.components.scenes.evaluate import Card, checks_of
from softgate.components.scenes.kinematics import Arm
from softgate.components.scenes.rig import Rig, check_scene, marker_names, onto_table
from softgate.edge.errors import InputError
from tests.components.logs.rigs import shared

pytestmark = pytest.mark.xdist_group("scenes")


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    write_scene(folder := tmp_path_factory.mktemp("scene"), "rope", sequences=1, frames=12, width=80)
    return folder


def rig_of(folder):
    scene = Scene.open(folder)
    check_scene(scene, rig := Rig.of(scene, scene.sequences[0], 80))
    return rig


def test_the_mapping_recovers_scale_table_and_gravity(filmed):
    rig = rig_of(filmed)
    shift = np.r_[-arm.BASE[:2], 0]  # the frame's origin is under the robot's
    for found, true in zip(rig.cameras, cameras(80), strict=True):
        np.testing.assert_allclose(found.position, true.position + shift, atol=0.002)
        np.testing.assert_allclose(found.pose[:3, :3], true.pose[:3, :3], atol=0.003)
    upside_down = rig.description.model_copy(update={"table": Table(point=(0, 0, 0), normal=(0, 0, -2))})
    np.testing.assert_allclose(onto_table(upside_down, rig.cameras, []), np.eye(4), atol=1e-12)


def test_the_urdfs_gripper_is_where_mujocos_holds_the_rope(filmed):
    rig, sequence = rig_of(filmed), filmed / "sequences/000"
    action = rig.action_of(sequence)
    apart = np.linalg.norm(rig.truth(sequence, 12)[:, 0] - action.poses[:, :3, 3], axis=1)
    assert action.points.shape == (12, 30, 3)
    assert apart[0] > 0.05
    assert apart[4:9].max() < 0.1 * np.linalg.norm(action.poses[8, :3, 3] - action.poses[2, :3, 3])


def test_a_real_arms_urdf_is_read():
    real = Arm(shared("arm/X5.urdf"), "eef_link")
    angles = np.zeros((2, 6))
    angles[1, 0] = 0.7
    at_rest, turned = real.poses(angles)[:, :3, 3]
    assert real.joints == [f"joint{k}" for k in range(1, 7)]
    np.testing.assert_allclose(turned, Rotation.from_euler("z", 0.7).apply(at_rest), atol=1e-6)


def test_folders_of_pictures_read_as_the_packed_frames_do(filmed, tmp_path):
    sequence = shutil.copytree(filmed, tmp_path / "scene") / "sequences/000"
    packed = dict(np.load(sequence / "left.npz"))
    (sequence / "left.npz").unlink()
    for kind, frames in packed.items():
        (sequence / "left" / kind).mkdir(parents=True)
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(sequence / "left" / kind / f"frame{number}.png")
    found = rig_of(tmp_path / "scene").footage(sequence)[1]
    for kind, frames in packed.items():
        np.testing.assert_array_equal(getattr(found, kind), frames)
    half = replace(rig_of(filmed), width=40)
    assert half.footage(sequence)[1].rgb.shape == (12, 30, 40, 3)
    np.testing.assert_allclose(half.cameras[0].intrinsics[:2, 2], (19.5, 14.5))


def edit(name, old, new):
    return lambda folder: (folder / name).write_text((folder / name).read_text().replace(old, new))


def refilm(**changes):
    def spoil(folder):
        frames = dict(np.load(path := folder / "sequences/000/left.npz"))
        np.savez(
            path, **{k: v for k, own in frames.items() if (v := changes.get(k, np.copy)(own)) is not None}
        )

    return spoil


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (edit("scene.json", '"format": 1', '"format": 2'), "has format 2"),
        (edit("scene.json", "rate_hz", "rate"), "at rate: Extra inputs"),
        (edit("scene.json", '"pinch"', '"claw"'), "no link 'claw'.*one of base"),
        (edit("scene.json", '"camera": "front"', '"camera": "back"'), "the anchor needs"),
        (edit("robot.urdf", "</robot>", ""), "cannot be read as a URDF"),
        (edit("sequences/000/joints.csv", "elbow", "knee"), "lacks the columns elbow"),
        (edit("sequences/000/joints.csv", ",0.050000", ",50"), "radians and metres"),
        (edit("sequences/000/joints.csv", ",0.000000\n", ",0.04\n"), "never closes"),
        (refilm(rgb=lambda own: own[1:]), r"left\.npz: rgb has the shape \(11"),
        (refilm(depth=lambda own: own / 1000), "16-bit millimetres"),
        (refilm(robot=lambda own: None), "lacks robot"),
        (
            lambda folder: (folder / "sequences/000/left.npz").write_bytes(b"\x80\x04."),
            "cannot be read as frames",
        ),
    ],
)
def test_a_bad_scene_is_refused_with_its_place(filmed, tmp_path, spoil, message):
    spoil(folder := shutil.copytree(filmed, tmp_path / "scene"))
    assert json.loads((folder / "cameras.json").read_text())
    with pytest.raises(InputError, match=message):
        rig_of(folder)


@pytest.mark.parametrize("name", OBJECTS)
def test_each_demo_object_is_moved_and_partly_hidden(name):
    take = film(name, (5,), 40, 48)
    assert np.linalg.norm(take.truth[-1] - take.truth[0], axis=1).max() > 0.05
    assert take.truth[..., 2].min() > 0
    assert any((each.robot & each.object[0]).any() for each in take.footage)
    if name == "tshirt":  # the sleeve ends up on the body
        touching = (cdist(take.truth[-1], take.truth[-1]) < 0.025) & (
            cdist(take.truth[0], take.truth[0]) > 0.06
        )
        assert touching.any()


def test_the_split_is_seven_to_three_and_new_sequences_move_nothing(tmp_path):
    def present(count):
        return {f"{k * 7919 % 1000:03}": tmp_path / str(k) for k in range(count)}

    def sizes(places, count):
        return [len(places.folders(present(count), part)) for part in ("train", "validation", "sealed")]

    first = Places().with_new(present(30))
    later = first.with_new(present(40))
    assert (sizes(first, 30), sizes(later, 40)) == ([21, 4, 5], [28, 6, 6])
    assert all(later.sequences[digest] == place for digest, place in first.sequences.items())
    edited = {f"x{digest[::-1]}": path for digest, path in present(30).items()}
    assert first.with_new(edited).folders(edited, "sealed") == first.folders(present(30), "sealed")
    rotated = first.rotated().with_new(present(33))
    assert (rotated.seal, sizes(rotated, 33)) == (2, [26, 4, 3])


def card(simulator=5.0, **changes):
    errors = {"standing still": 80.0, "ridge": 10.0, "simulator": simulator}
    methods = {
        name: [{"track_mm": error + k * (name == "ridge")} for k in range(-2, 3)]
        for name, error in errors.items()
    }
    return replace(Card(list("abcde"), methods, [0.95] * 5, [True] * 5, [True] * 5, 200.0), **changes)


@pytest.mark.parametrize(
    ("sealed", "held_back"),
    [
        (card(), {}),
        (card(70.0), {"beats_baselines": "failed"}),
        (card(15.0), {"beats_baselines": "not_enough_data"}),
        (card(stable=[True] * 4 + [False]), {"stable_rollouts": "failed"}),
        (card(caught=[False] * 5), {"missed_grasp_caught": "failed"}),
        (card(trust=[0.0] * 5), {"healthy_trust": "failed"}),
        (None, {"healthy_trust": "not_enough_data"}),
    ],
)
def test_each_check_can_hold_a_model_back(sealed, held_back):
    assert {c.name: c.outcome for c in checks_of(card(), sealed, 20.0) if c.outcome != "passed"} == held_back
    assert checks_of(card(), sealed, 500.0)[-1].outcome == "failed"


def test_a_rigid_bodys_rotation_is_no_marker(tmp_path):
    names = [f"{body}.{axis}" for body in ("hand.Rotation", "hand.Position", "m1") for axis in "XYZ"]
    (path := tmp_path / "markers.csv").write_text(",".join(names) + "\n" + "1,2,3,4,5,6,7,8,9\n" * 3)
    assert marker_names(path) == ["hand", "m1"]
