"""Encodings, lenses and topics, against values worked out by hand."""

from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

from softgate.components.scenes.capture.cameras import Camera
from softgate.components.scenes.demo.publisher import Publisher
from softgate.components.scenes.importing.reading.bags import open_bag
from softgate.components.scenes.importing.reading.calibration_files import read_calibration
from softgate.components.scenes.importing.reading.lens import Lens, Straightener
from softgate.components.scenes.importing.reading.pictures import decode
from softgate.components.scenes.importing.reading.recording import Feed
from softgate.components.scenes.importing.reading.topics import device_of, kind_of, short_names
from softgate.edge.errors import InputError

K = np.array([[100.0, 0, 79.5], [0, 100, 59.5], [0, 0, 1]])
SIZE, ORANGE = (160, 120), (200, 100, 50)


def tiled(cell, dtype=np.uint8):
    cell = np.atleast_3d(np.array(cell, dtype))
    return np.tile(cell, (8 // cell.shape[0], 8 // cell.shape[1], 1)).squeeze().astype(dtype)


@pytest.mark.parametrize(("name", "storage"), [("old.bag", ""), ("new", "MCAP"), ("new", "SQLITE3")])
def test_each_encoding_gives_the_same_colour_or_depth(tmp_path, name, storage):
    colours = {
        "rgb8": tiled([[ORANGE]]),
        "bgr8": tiled([[ORANGE[::-1]]]),
        "bgra8": tiled([[(50, 100, 200, 255)]]),
        "rgb16": tiled([[256 * np.array(ORANGE)]], ">u2"),
        "bayer_rggb8": tiled([[200, 100], [100, 50]]),
        "bayer_grbg8": tiled([[100, 200], [50, 100]]),
        "yuv422": tiled([[(91, 123), (175, 123)]]),
        "yuv422_yuy2": tiled([[(123, 91), (123, 175)]]),
    }
    metres = tiled([[0.75, np.nan]], np.float32)
    depths = {"16UC1": tiled([[750, 0]], np.uint16), "32FC1": metres}
    topics = {f"/{key}/color/image_raw": (pixels, key) for key, pixels in colours.items()}
    topics["/jpeg/color/image_raw/compressed"] = colours["rgb8"], "rgb8"
    for key, pixels in depths.items():
        topics[f"/raw{key}/depth/image"] = topics[f"/png{key}/depth/image/compressedDepth"] = pixels, key
    with Publisher(tmp_path / name, storage) as bag:
        bag.late = 0.2
        for time in (5.0, 5.1, 5.2):
            for topic, (pixels, encoding) in topics.items():
                bag.picture(topic, time, "eye", pixels, encoding)
    with ExitStack() as stack:
        recording = open_bag([tmp_path / name], stack)
        feeds = [feed for device in recording.devices.values() for feed in device if feed]
        pictures = list(recording.read({feed: [1] for feed in feeds}))
    assert {feed.name for feed, _, _ in pictures} == topics.keys()
    for feed, _, pixels in pictures:
        assert feed.times == pytest.approx([5.0, 5.1, 5.2])
        if feed.kind == "colour":
            assert pixels[4, 4].tolist() == pytest.approx(ORANGE, abs=3), feed.name
        else:
            assert pixels[4, 4:6] == pytest.approx([0.75, 0], abs=1e-4), feed.name


def test_padded_rows_are_read_and_an_unknown_encoding_is_named():
    fields = {"height": 2, "width": 1, "is_bigendian": 0, "data": np.uint8([1, 2, 3, 0, 4, 5, 6, 0])}
    assert decode(SimpleNamespace(encoding="rgb8", **fields), "colour", "").tolist() == [
        [[1, 2, 3]],
        [[4, 5, 6]],
    ]
    with pytest.raises(InputError, match=r"/eye cannot be read as colour.*'nv24'"):
        decode(SimpleNamespace(encoding="nv24", **fields), "colour", "/eye")


@pytest.mark.parametrize(
    ("model", "terms", "bent"),
    [
        ("plumb_bob", (-0.2, 0, 0, 0.01, 0), 0.5 * (1 - 0.2 * 0.25) + 0.01 * 0.75),
        ("rational_polynomial", (0.1, 0, 0, 0, 0, 0.4, 0, 0), 0.5 * 1.025 / 1.1),
        ("equidistant", (0.1, 0, 0, 0), np.arctan(0.5) * (1 + 0.1 * np.arctan(0.5) ** 2)),
    ],
)
def test_a_ray_is_looked_up_where_the_lens_bends_it(model, terms, bent):
    view = Camera("", *SIZE, np.array([[100.0, 0, 80], [0, 100, 60], [0, 0, 1]]), np.eye(4))
    columns, rows = Lens.of(SIZE, K, model, terms, "").sources(view)
    assert (columns[60, 130], rows[60, 130]) == pytest.approx((79.5 + 100 * bent, 59.5), abs=1e-3)


def test_the_centre_of_a_ros_picture_is_the_centre_of_ours_at_any_size():
    lens = Lens.of(SIZE, K, "plumb_bob", (), "")
    assert lens.pinhole("eye", np.eye(4), 80).to_json()["intrinsics"] == [[50, 0, 40], [0, 50, 30], [0, 0, 1]]
    assert lens.fitted((320, 240), "").intrinsics[:2, 2].tolist() == [159.5, 119.5]
    with pytest.raises(InputError, match="160×90, and its calibration is for 160×120"):
        lens.fitted((160, 90), "")


def test_depth_from_beside_lands_on_the_colour_and_leaves_a_shadow():
    lens, offset = Lens.of(SIZE, K, "", (), ""), np.eye(4)
    offset[0, 3] = 0.05
    metres = np.ones(SIZE[::-1], np.float32)
    metres[:, 60:80] = 0.5
    row = Straightener(lens.pinhole("", np.eye(4), 160), lens, lens, offset).depth(metres)[60]
    assert np.flatnonzero(row == 0.5).tolist() == list(range(70, 90))
    assert not row[66:69].any()
    assert (row[10:64] == 1).all()
    assert (row[90:] == 1).all()


ROS_YAML = """image_width: 160
image_height: 120
camera_matrix: {rows: 3, cols: 3, data: [100, 0, 79.5, 0, 100, 59.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.2, 0, 0, 0, 0]}
"""
OPENCV_YAML = """%YAML:1.0
---
camera_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 1.0000000000000000e+02, 0., 7.95e+01, 0., 100.,
       59.5, 0., 0., 1. ]
dist_coeffs: !!opencv-matrix
   rows: 5
   cols: 1
   dt: d
   data: [ -2.0e-01, 0., 0., 0., 0. ]
"""


@pytest.mark.parametrize("text", [ROS_YAML, OPENCV_YAML], ids=["ros", "opencv"])
def test_calibration_files_are_read(tmp_path, text):
    (tmp_path / "eye.yaml").write_text(text)
    lens, pose = read_calibration(
        tmp_path, "eye", Feed("/eye/image_raw", "colour", np.arange(3), SIZE), "pose"
    )
    assert (lens.intrinsics == K).all()
    assert (lens.size, lens.distortion.tolist(), pose) == (SIZE, [-0.2, 0, 0, 0, 0], None)


@pytest.mark.parametrize(
    ("topic", "encoding", "device", "kind"),
    [
        ("/camera/d435/color/image_raw/compressed", "rgb8", "/camera/d435", "colour"),
        ("/camera/d435/aligned_depth_to_color/image_raw", "16UC1", "/camera/d435", "depth"),
        ("/camera/d435/infra1/image_rect_raw", "16UC1", "/camera/d435", None),
        ("/k4a/depth_to_rgb/image_raw", "32FC1", "/k4a", "depth"),
        ("/k4a/rgb_to_depth/image_raw", "bgra8", "/k4a", None),
        ("/kinect2/qhd/image_depth_rect", "16UC1", "/kinect2/qhd", "depth"),
        ("/zed/zed_node/depth/depth_registered", "32FC1", "/zed/zed_node", "depth"),
        ("/oak/stereo/image_raw", "16UC1", "/oak", "depth"),
        ("/depth_cam/rgb/image_raw", "bgr8", "/depth_cam", "colour"),
        ("/top/object_mask", "mono8", "/top", "mask"),
    ],
)
def test_the_usual_drivers_topics_are_understood(topic, encoding, device, kind):
    assert (device_of(topic), kind_of(topic, encoding)) == (device, kind)


def test_cameras_are_called_by_what_tells_them_apart():
    assert list(short_names(["/rig/top/camera", "/rig/side/camera"]).values()) == ["top", "side"]
    assert short_names(["/camera/camera"]) == {"/camera/camera": "camera"}


def test_a_segmenters_masks_go_to_the_camera_whose_frame_they_have(tmp_path):
    with Publisher(tmp_path / "bag") as bag:
        for time in (1, 2, 3):
            bag.camera_info("/top/color/camera_info", time, "eye", (8, 8), K)
            for topic in ("/top/color/image_raw", "/top/robot_mask", "/sam/mask", "/tags/image"):
                bag.picture(topic, time, "eye", tiled([[ORANGE]]), "rgb8")
    with ExitStack() as stack:
        ((name, device),) = open_bag([tmp_path / "bag"], stack).devices.items()
    assert (name, device.colour.name, device.mask.name) == ("top", "/top/color/image_raw", "/sam/mask")
