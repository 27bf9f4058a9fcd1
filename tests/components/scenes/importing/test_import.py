"""A short bag of the demo, imported as it is, as folders, and with the faults that labs make."""

import json
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1
from scipy.spatial.transform import Rotation

from softgate.components.scenes.capture.description import Scene
from softgate.components.scenes.demo import arm, bag
from softgate.components.scenes.demo.film import cameras
from softgate.components.scenes.demo.publisher import Publisher
from softgate.components.scenes.importing.conversion import Request, import_scene
from softgate.components.scenes.importing.reading.bags import open_bag
from softgate.components.scenes.importing.reading.lens import Straightener
from softgate.components.scenes.importing.takes import Developer
from softgate.components.scenes.rig import Rig, check_scene
from softgate.edge.errors import InputError
from softgate.pipelines.cli import main

WIDTH, FRAMES = 160, 30
TRUE = {each.name: each for each in cameras(WIDTH)}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    bag.record_bag(folder / "run.bag", "rope", 1, 3, FRAMES, WIDTH, folder / "truth")
    return folder


def true_pose(name):
    return TRUE[name].pose - np.outer((*arm.BASE, 0), (0, 0, 0, 1))


def miss_mm(camera, lab):
    """How far from its place the camera puts the rope."""
    points = np.load(lab / "truth" / "000.npy").reshape(-1, 3)
    move = camera.pose @ np.linalg.inv(true_pose(camera.name))
    return 1000 * np.linalg.norm(points @ move[:3, :3].T + move[:3, 3] - points, axis=1).mean()


def copy_of(lab, path, wanted):
    """With the messages whose topic and time are `wanted`."""
    with rosbag1.Reader(lab / "run.bag") as old, rosbag1.Writer(path) as new:
        own = {
            c.id: new.add_connection(c.topic, c.msgtype, msgdef=c.msgdef.data, md5sum=c.digest)
            for c in old.connections
        }
        for connection, time, data in old.messages():
            if wanted(connection.topic, time / 1e9 - bag.EPOCH_S):
                new.write(own[connection.id], time, data)
    return path


def test_a_split_bag_becomes_a_scene_that_shows_the_rope_where_it_is(lab, tmp_path, capsys):
    (parts := tmp_path / "parts").mkdir()
    copy_of(lab, parts / "run_0.bag", lambda _, time: time < 0.7)
    copy_of(
        lab,
        parts / "run_1.bag",
        lambda topic, time: time >= 0.7 and not ("right" in topic and 1 < time < 1.2),
    )
    with pytest.raises(SystemExit, match="0"):
        main(["scene", "import", str(parts), "--out", str(tmp_path / "scene"), "--meshes", str(lab)])
    assert "with 1 of 1 motions" in capsys.readouterr().out
    scene = Scene.open(tmp_path / "scene")
    check_scene(scene, rig := Rig.of(scene, (sequence := scene.sequences[0]), WIDTH))
    assert scene.description.rate_hz == 20
    assert scene.description.table.point[2] == pytest.approx(-arm.BASE[2], abs=0.001)
    assert max(miss_mm(each, lab) for each in scene.cameras) < 1.5
    start = (
        json.loads((scene.folder / "import.json").read_text())["sequences"]["000"]["start_s"] - bag.EPOCH_S
    )
    action, truth = rig.action_of(sequence), rig.placed(np.load(lab / "truth" / "000.npy"))
    frames = np.rint(20 * start + np.arange(len(action.closed))).astype(int).clip(0, FRAMES - 1)
    assert abs(frames[grasp := action.closed.argmax()] - 3) <= 1
    assert np.linalg.norm(action.poses[grasp, :3, 3] - truth[0, 0]) < 0.01
    for camera, footage in zip(rig.cameras, rig.footage(sequence), strict=True):
        y, x, _ = camera.pixels(truth[frames])
        shown = np.arange(len(frames))[:, None], y, x
        assert (footage.object | footage.robot)[shown].mean() > 0.9
        assert footage.object[shown].mean() > 0.4
        assert footage.object.mean() < 0.03
    assert 2 <= footage.robot.all(axis=(1, 2)).sum() <= 5  # the frames that the last camera lost
    assert (tmp_path / "scene.import.html").read_text().count("data:image/jpeg") == 24


def test_folders_with_late_stamps_and_another_tools_masks(lab, tmp_path):
    run, device = tmp_path / "runs" / "a<b>", bag.devices(WIDTH)[0]
    for folder in (
        run / "front/rgb",
        run / "front/depth",
        tmp_path / "masks/front",
        tmp_path / "calibration",
    ):
        folder.mkdir(parents=True)
    with ExitStack() as stack:
        recording = open_bag([lab / "run.bag"], stack)
        colour, depth, _ = recording.devices["front"]
        for feed, k, pixels in recording.read(dict.fromkeys((colour, depth), range(len(colour.times)))):
            name = f"{round(1e6 * (feed.times[k] + 0.04))}.png"
            if feed is depth:
                Image.fromarray(np.rint(1000 * pixels).astype(np.uint16)).save(run / "front/depth" / name)
                continue
            Image.fromarray(pixels).save(run / "front/rgb" / name)
            red = (pixels[..., 0] > 180) & (pixels[..., 1] < 70) & (pixels[..., 2] < 70)
            Image.fromarray(red.astype(np.uint8)).save(tmp_path / "masks/front" / f"frame{k}.png")
    joints = recording.joints
    rows = np.array([joints["waist"].times, *(each.values for each in joints.values())]).T
    np.savetxt(run / "joints.csv", rows, "%.6f", ",", header=",".join(["time", *joints]), comments="")
    calibration = {
        "camera_matrix": TRUE["front"].intrinsics.tolist(),
        "dist_coeffs": device.distortion,
        "camera_to_robot": true_pose("front").tolist(),
    }
    (tmp_path / "calibration/front.yaml").write_text(json.dumps(calibration))
    (urdf := tmp_path / "arm.urdf").write_text(arm.lab_urdf())
    request = Request(
        [run.parent], tmp_path / "scene", urdf, lab, tmp_path / "calibration", tmp_path / "masks"
    )
    (camera,) = import_scene(request).cameras
    assert camera.fit.delay == pytest.approx(0.04, abs=0.003)
    assert miss_mm(camera.fit.camera, lab) < 2.2  # half a pixel
    with np.load(request.out / "sequences/000/front.npz") as footage:
        assert np.median(footage["rgb"][footage["object"]], axis=0)[1:].max() < 70
    assert "a&lt;b&gt;" in request.page.read_text()
    assert "a<b>" not in request.page.read_text()


def test_cameras_without_depth_go_by_masks_of_every_other_picture(lab, tmp_path):
    path = copy_of(lab, tmp_path / "run.bag", lambda topic, _: "depth" not in topic)
    with ExitStack() as stack:
        recording = open_bag([path], stack)
        names = {device.colour: name for name, device in recording.devices.items()}
        for feed, k, pixels in recording.read({feed: range(0, len(feed.times), 2) for feed in names}):
            (folder := tmp_path / "masks" / names[feed]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.ptp(pixels, axis=2) > 80).save(folder / f"{feed.times[k]:.6f}.png")
    import_scene(Request([path], tmp_path / "scene", meshes=lab, masks=tmp_path / "masks"))
    scene = Scene.open(tmp_path / "scene")
    check_scene(scene, rig := Rig.of(scene, scene.sequences[0], WIDTH))
    assert scene.description.rate_hz == pytest.approx(10, abs=0.1)
    for footage in rig.footage(scene.sequences[0]):
        assert footage.depth is None
        assert np.ptp(footage.rgb[footage.object], axis=1).mean() > 100


@pytest.mark.parametrize(
    ("turn", "shift"),
    [((0, 0, 0), (0.04, 0, 0)), ((0, 6, 0), (0, 0, 0)), ((-69.3, 69.3, -69.3), (0, 0, 0))],
    ids=["shifted", "turned", "not the optical frame"],
)
def test_a_wrong_pose_is_named_and_shown(lab, tmp_path, turn, shift):
    error = np.eye(4)
    error[:3] = np.c_[Rotation.from_rotvec(turn, degrees=True).as_matrix(), shift]
    (tmp_path / "left.yaml").write_text(f"camera_to_robot: {(true_pose('left') @ error).tolist()}")
    request = Request([lab / "run.bag"], tmp_path / "scene", calibration=tmp_path, cameras=["front", "left"])
    with pytest.raises(InputError, match=r"^The pose of the camera left is wrong") as refusal:
        import_scene(request)
    assert "front" not in str(refusal.value)
    assert "Camera left: wrong pose" in request.page.read_text()
    assert not request.out.exists()


@pytest.mark.parametrize(
    ("lacking", "message"),
    [
        ("/joint_states", "has no joint states. Record /joint_states"),
        (
            "/tf_static",
            "camera front has no pose. TF does not lead from 'base' to 'front_color_optical_frame'",
        ),
        ("/robot_description", "has no /robot_description topic"),
        ("/left/color/camera_info", "camera left has no intrinsics"),
        ("/left/depth/camera_info", "lacks the camera_info of /left/depth/image_rect_raw/compressedDepth"),
        ("/right/depth_registered/image_raw", "camera right has /right/rgb/image_raw but no depth"),
        ("/right/rgb/image_raw", "camera right has no colour pictures"),
    ],
)
def test_a_missing_topic_is_named(lab, tmp_path, lacking, message):
    path = copy_of(lab, tmp_path / "run.bag", lambda topic, time: topic != lacking and time < 0)
    with pytest.raises(InputError, match=message):
        import_scene(Request([path], tmp_path / "scene", meshes=lab))
    assert list(tmp_path.iterdir()) == [path]


def test_an_unknown_joint_is_named(lab, tmp_path):
    (urdf := tmp_path / "arm.urdf").write_text(arm.lab_urdf().replace('name="elbow"', 'name="elbow_1"'))
    with pytest.raises(
        InputError, match=r"lacks the joint elbow_1 .* It has elbow, which the URDF does not know"
    ):
        import_scene(Request([lab / "run.bag"], tmp_path / "scene", urdf, lab))


@pytest.mark.parametrize("topic", ["/tf", "/tf_static"])
def test_a_moving_camera_is_refused(lab, tmp_path, topic):
    """It is on a tripod that is carried off, or on the wrist."""
    shutil.copytree(lab / "demo_arm", tmp_path / "demo_arm")
    with Publisher(tmp_path / "run") as run:
        run.text("/robot_description", 1, arm.lab_urdf())
        run.transform("/tf_static", 1, "twist_link" if topic == "/tf_static" else "tripod", "eye", np.eye(4))
        for time in np.arange(1, 3, 0.1):
            run.transform("/tf", time, "base", "tripod", np.eye(4) + np.eye(4, k=3) * time / 10)
            run.joints("/joint_states", time, dict.fromkeys((*arm.JOINTS, arm.FINGER), time / 100))
            run.camera_info("/eye/color/camera_info", time, "eye", (8, 8), np.eye(3))
            run.picture("/eye/color/image", time, "eye", np.zeros((8, 8, 3), np.uint8), "rgb8")
            run.picture("/eye/depth/image", time, "eye", np.ones((8, 8), np.float32), "32FC1")
    with pytest.raises(InputError, match=r"the camera eye moves by \d+ mm .* needs fixed cameras"):
        import_scene(Request([tmp_path / "run"], tmp_path / "scene"))


def test_a_camera_whose_masks_flicker_is_enough(lab, tmp_path):
    """The left one's are small, and from JPEG."""
    said = []
    found = import_scene(
        Request([lab / "run.bag"], tmp_path / "scene", meshes=lab, cameras=["left"]), said.append
    )
    assert len(found.kept) == 1
    assert found.kept[0].start_s < bag.EPOCH_S + 0.1
    assert said[0] == "The joints are from /joint_states."


def test_an_object_that_moves_before_the_grasp_is_left_out(lab, tmp_path, monkeypatch):
    made = Developer._footage

    def sliding(*arguments):
        footage = made(*arguments)
        for k in range(len(footage.rgb)):
            for pictures in (footage.rgb, footage.object, footage.depth):
                pictures[k] = np.roll(pictures[k], 4 * k, axis=1)
        return footage

    monkeypatch.setattr(Developer, "_footage", sliding)
    with pytest.raises(InputError, match="not at rest"):
        import_scene(Request([lab / "run.bag"], tmp_path / "scene", meshes=lab, cameras=["left"]))


def test_blank_depth_is_refused(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(Straightener, "depth", lambda _, metres: 0 * metres)
    with pytest.raises(InputError, match="depth of the camera front is blank"):
        import_scene(Request([lab / "run.bag"], tmp_path / "scene", meshes=lab, cameras=["front"]))
