"""Where a recording says a thing twice, or in other words than ours, the right one is taken or it is refused."""

import json
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from softgate.components.scenes.demo import arm
from softgate.components.scenes.demo.publisher import Publisher
from softgate.components.scenes.importing.reading.bags import open_bag
from softgate.components.scenes.importing.reading.calibration_files import read_calibration
from softgate.components.scenes.importing.reading.folders import open_folder
from softgate.components.scenes.importing.reading.lens import Lens
from softgate.components.scenes.importing.reading.pictures import read_picture
from softgate.components.scenes.importing.reading.recording import Device, Feed, Recording
from softgate.components.scenes.importing.robot import Robot
from softgate.components.scenes.importing.views import views_of
from softgate.edge.errors import InputError

K, SIZE, BENT = [[100.0, 0, 79.5], [0, 100, 59.5], [0, 0, 1]], (160, 120), [-0.2, 0.1, 0, 0, 0]
TIMES = np.arange(1, 2, 0.02)
COLOUR = Feed("/eye/image_raw", "colour", TIMES, SIZE, "eye", Lens.of(SIZE, K, "", BENT, ""))


def shifted(x):
    return np.eye(4) + np.eye(4, k=3) * x


def joints_of(path, topics, chosen=()):
    with Publisher(path) as bag:
        for time in TIMES:
            for topic, values in topics.items():
                bag.joints(topic, time, values(time))
    with ExitStack() as stack:
        return {name: each.values[-1] for name, each in open_bag([path], stack, chosen).joints.items()}


def follower(time):
    return {"a": round(time, 1), "still": 0.0}


def leader(time):
    return {"a": time + 0.2, "still": time, "trigger": time}


def test_a_leader_arm_is_not_taken_for_the_filmed_one(tmp_path):
    topics = {"/joint_states": follower, "/leader/joint_states": leader}
    assert joints_of(tmp_path / "a", topics) == {"a": 2, "still": 0}
    assert joints_of(tmp_path / "b", topics, ["/leader/joint_states"])["a"] == pytest.approx(2.18)
    with pytest.raises(InputError, match=r"no joint states on /other\. .*/joint_states, /leader"):
        joints_of(tmp_path / "c", topics, ["/other"])
    with pytest.raises(InputError, match="/follower and /leader disagree on the joint a"):
        joints_of(tmp_path / "d", {"/follower": follower, "/leader": leader})


def test_a_publisher_that_repeats_joints_and_fills_in_others_is_no_rival(tmp_path):
    topics = {
        "/joint_states": lambda time: {"a": time - 0.02, "finger": 0.0},
        "/driver/joint_states": lambda time: {"a": time, "finger": time / 100},
    }
    assert joints_of(tmp_path / "bag", topics) == pytest.approx({"a": 1.96, "finger": 0.0198})


def calibration(folder, stored, feed=COLOUR):
    (folder / "eye.yaml").write_text(json.dumps(stored))
    return read_calibration(folder, "eye", feed, "camera_to_robot")


@pytest.mark.parametrize("key", ["dist_coeff", "d", "distCoeffs", "dist", "Distortion"])
def test_the_usual_spellings_of_distortion_are_read(tmp_path, key):
    for matrix in ({"k": K, "camera_name": "eye", "extrinsic_parameters": []}, {}):
        assert calibration(tmp_path, matrix | {key: [[0.3, 0, 0, 0, 0]]}).lens.distortion[0] == 0.3


def test_a_file_with_no_distortion_keeps_the_bags(tmp_path):
    assert calibration(tmp_path, {"K": K}).lens.distortion.tolist() == BENT
    assert not calibration(tmp_path, {"K": K, "D": []}).lens.distortion.any()
    fisheye = replace(COLOUR, lens=Lens.of(SIZE, K, "equidistant", BENT[:4], ""))
    assert calibration(tmp_path, {"K": K}, fisheye).lens.model == "equidistant"


@pytest.mark.parametrize(
    "key",
    ["k1", "distortion_params", "extrinsics", "T", "T_base_cam", "pose", "depth_to_color", "image_size"],
)
def test_a_key_that_only_looks_like_one_of_ours_is_refused(tmp_path, key):
    with pytest.raises(InputError, match=f"the key {key} is not understood"):
        calibration(tmp_path, {"K": K, key: [1]})


def test_two_spellings_that_differ_are_refused(tmp_path):
    with pytest.raises(InputError, match="twice, as D and as dist"):
        calibration(tmp_path, {"K": K, "D": BENT, "dist": [0] * 5})


def view_of(device, folder=None, mounts="", transforms=None):
    robot = Robot(arm.urdf().replace("</robot>", f"{mounts}</robot>").encode(), "", [])
    recording = Recording("run", {"eye": device}, {}, *filter(None, [transforms]))
    return views_of([recording], robot, folder, 160)[0]


def fixed(parent, child, x):
    return (
        f'<link name="{child}"/><joint name="{child}" type="fixed"><parent link="{parent}"/>'
        f'<child link="{child}"/><origin xyz="{x} 0 0"/></joint>'
    )


def with_depth(colour):
    return Device(colour, replace(colour, name="/eye/depth", kind="depth"))


def test_a_rectified_camera_keeps_its_place_in_the_pair(tmp_path):
    lens = replace(Lens.of(SIZE, K, "", (), ""), mount=shifted(0.1))
    device = with_depth(replace(COLOUR, name="/eye/image_rect", lens=lens))
    for stored, x in [
        ({"K": K}, 1.1),
        ({"K": K, "P": np.c_[K, (-12, 0, 0)].tolist()}, 1.12),
        ({"camera_to_robot": shifted(2).tolist()}, 2),
    ]:
        (tmp_path / "eye.yaml").write_text(json.dumps(stored))
        assert view_of(device, tmp_path, fixed("base", "eye", 1)).camera.position[0] == pytest.approx(x)


@pytest.mark.parametrize("published", [False, True])
def test_a_hand_eye_transform_overrules_the_urdfs_mount(tmp_path, published):
    with Publisher(tmp_path / "bag") as bag:
        bag.transform("/tf_static", 1, "world", "base", np.eye(4))
        bag.transform("/tf_static", 1, "world", "eye_link", shifted(0.7))
        if published:
            bag.transform("/tf_static", 1, "base", "eye_link", shifted(0.5))
    with ExitStack() as stack:
        transforms = open_bag([tmp_path / "bag"], stack).transforms
    mounts = fixed("base", "eye_link", 0.5) + fixed("eye_link", "eye", 0.01)
    assert view_of(with_depth(COLOUR), None, mounts, transforms).camera.position[0] == pytest.approx(0.71)


def test_a_folders_depth_with_a_lens_of_its_own_needs_its_pose(tmp_path):
    device = with_depth(replace(COLOUR, frame="", lens=None))
    (tmp_path / "eye.yaml").write_text(json.dumps({"K": K, "camera_to_robot": np.eye(4).tolist()}))
    (tmp_path / "eye_depth.yaml").write_text(json.dumps({"K": K}))
    with pytest.raises(InputError, match="but not the depth's pose"):
        view_of(device, tmp_path)
    (tmp_path / "eye_depth.yaml").write_text(json.dumps({"K": K, "depth_to_color": shifted(0.05).tolist()}))
    row = view_of(device, tmp_path).straightener.depth(np.ones(SIZE[::-1], np.float32))[60]
    assert (row[:4].max(), row[6:].min()) == (0, 1)


@pytest.mark.parametrize("style", ["%.18e", "%.3f rgb/1.png", "%+g"])
def test_listed_times_are_read_in_any_notation(tmp_path, style):
    (tmp_path / "eye/rgb").mkdir(parents=True)
    for k in range(len(times := np.arange(-0.05, 0.3, 0.05).round(2))):
        np.save(tmp_path / f"eye/rgb/{k}.npy", np.zeros((4, 4, 3), np.uint8))
    np.savetxt(tmp_path / "eye/times.txt", times, style, header="seconds")
    np.savetxt(
        log := tmp_path / "joints.csv", np.c_[TIMES - 1, TIMES], "%f", ",", header="time,a", comments=""
    )
    assert open_folder(tmp_path, log).devices["eye"].colour.times == pytest.approx(times)


@pytest.mark.parametrize("unit", [1, 1000])
def test_floating_point_depth_is_read_in_either_unit_whatever_the_background(tmp_path, unit):
    np.save(tmp_path / "0.npy", unit * np.array([[0.75, 0, np.nan, np.inf, 100, 100, 100]]))
    assert read_picture(tmp_path / "0.npy", "depth").tolist() == [[0.75, 0, 0, 0, 0, 0, 0]]
