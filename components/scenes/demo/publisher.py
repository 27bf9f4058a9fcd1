"""Writing the messages that a robot and its cameras publish to a bag, with no ROS installed."""

import io
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from softgate.components.scenes.capture.cameras import Floats

_TF = "tf2_msgs/msg/TFMessage"


class Publisher:
    """A ROS 1 bag if `path` ends in .bag, and else a ROS 2 bag's folder. Times are in seconds."""

    def __init__(self, path: Path, storage: str = "MCAP") -> None:
        self._old = path.suffix == ".bag"
        self._store = get_typestore(Stores.ROS1_NOETIC if self._old else Stores.ROS2_HUMBLE)
        if _TF not in self._store.types:
            self._store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", _TF))
        self._writer: Any = (
            rosbag1.Writer(path)
            if self._old
            else rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        )
        self._connections: dict[str, Any] = {}
        self.late = 0.0
        """How long after its stamp a message reaches the recorder."""

    def __enter__(self) -> Self:
        self._writer.open()
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()

    def _new(self, kind: str, *fields: Any) -> Any:
        return self._store.types[kind.replace("/", "/msg/")](*fields)

    def _header(self, time: float, frame: str) -> Any:
        stamp = self._new("builtin_interfaces/Time", *divmod(round(time * 1e9), 10**9))
        return self._new("std_msgs/Header", *[0] * self._old, stamp, frame)

    def _send(self, topic: str, time: float, kind: str, *fields: object) -> None:
        message = self._new(kind, *fields)
        name, store = message.__msgtype__, self._store
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, name, typestore=store)
        data = (store.serialize_ros1 if self._old else store.serialize_cdr)(message, name)
        self._writer.write(self._connections[topic], round((time + self.late) * 1e9), data)

    def text(self, topic: str, time: float, text: str) -> None:
        self._send(topic, time, "std_msgs/String", text)

    def joints(self, topic: str, time: float, values: Mapping[str, float]) -> None:
        fields = list(values), np.array(list(values.values()), float), np.zeros(0), np.zeros(0)
        self._send(topic, time, "sensor_msgs/JointState", self._header(time, ""), *fields)

    def transform(self, topic: str, time: float, parent: str, child: str, pose: Floats) -> None:
        shift = self._new("geometry_msgs/Vector3", *pose[:3, 3])
        turn = self._new("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
        fields = self._header(time, parent), child, self._new("geometry_msgs/Transform", shift, turn)
        self._send(topic, time, "tf2_msgs/TFMessage", [self._new("geometry_msgs/TransformStamped", *fields)])

    def camera_info(
        self,
        topic: str,
        time: float,
        frame: str,
        size: tuple[int, int],
        intrinsics: Floats,
        model: str = "plumb_bob",
        distortion: Sequence[float] = (),
    ) -> None:
        """`size` is the width and the height."""
        matrices = intrinsics.ravel(), np.eye(3).ravel(), np.c_[intrinsics, np.zeros(3)].ravel()
        whole = self._new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        fields = size[1], size[0], model, np.array(distortion, float), *matrices, 0, 0, whole
        self._send(topic, time, "sensor_msgs/CameraInfo", self._header(time, frame), *fields)

    def picture(self, topic: str, time: float, frame: str, pixels: NDArray, encoding: str) -> None:
        """A topic that ends in /compressed or /compressedDepth is packed as image_transport does it."""
        header, (height, width) = self._header(time, frame), pixels.shape[:2]
        if not (transport := topic.rpartition("/")[2]).startswith("compressed"):
            data = np.frombuffer(pixels.tobytes(), np.uint8)
            fields = height, width, encoding, int(pixels.dtype.byteorder == ">"), len(data) // height, data
            self._send(topic, time, "sensor_msgs/Image", header, *fields)
            return
        packed = io.BytesIO()
        if transport == "compressed":
            form = f"{encoding}; jpeg compressed bgr8"
            Image.fromarray(pixels).save(packed, "JPEG", quality=90)
        else:
            form, scale, offset = f"{encoding}; compressedDepth png", 10100.0, -1009.0
            if encoding == "32FC1":  # stored as inverse depth
                pixels = np.nan_to_num(scale / pixels + offset).astype(np.uint16)
            picture = io.BytesIO()
            Image.fromarray(pixels).save(picture, "PNG", compress_level=1)
            packed.write(struct.pack("<iff", 0, scale, offset) + picture.getvalue())
        data = np.frombuffer(packed.getvalue(), np.uint8)
        self._send(topic, time, "sensor_msgs/CompressedImage", header, form, data)
