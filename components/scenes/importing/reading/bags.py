"""A ROS 1 or ROS 2 bag as a recording. It is read through once, and pictures are then fetched as they are wanted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.table import listing
from softgate.components.scenes.importing.reading.joint_topics import choose_topics
from softgate.components.scenes.importing.reading.lens import Lens
from softgate.components.scenes.importing.reading.pictures import Kind, decode, encoding_of
from softgate.components.scenes.importing.reading.recording import (
    Device,
    Feed,
    Pictures,
    Recording,
    Signal,
    Wanted,
)
from softgate.components.scenes.importing.reading.topics import (
    base_of,
    device_of,
    is_rectified,
    kind_of,
    short_names,
)
from softgate.components.scenes.importing.reading.transforms import Transforms
from softgate.edge.errors import InputError

SUFFIXES = (".bag", ".mcap", ".db3")

_TF, _INFO, _JOINTS = "tf2_msgs/msg/TFMessage", "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/JointState"
_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_RUN_NS = 300_000_000


@cache
def _types(old: bool) -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC if old else Stores.ROS2_HUMBLE)
    for name in {_TF, "tf/msg/tfMessage"} - store.types.keys():
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return store


def _stamp(message: Any, arrived: int) -> float:
    """Its header's, unless the publisher left that blank."""
    return (message.header.stamp.sec + message.header.stamp.nanosec / 1e9) or arrived / 1e9


def _is_used(connection: Any, joint_topics: Sequence[str]) -> bool:
    if connection.msgtype == "std_msgs/msg/String":
        return connection.topic.endswith("robot_description")
    if connection.msgtype == _JOINTS and joint_topics:
        return connection.topic in joint_topics
    if connection.msgtype == _JOINTS:  # where it was told to go is not where it went
        return not any(word in connection.topic for word in ("desired", "command", "cmd", "target", "goal"))
    return connection.msgtype in (_TF, "tf/msg/tfMessage", _INFO, *_IMAGES)


class _Bag:
    def __init__(self, parts: Sequence[Path], stack: ExitStack, joint_topics: Sequence[str]) -> None:
        self.name, self._parts = str(parts[0]), list[tuple[Path, Any]]()
        for path in parts:
            with LogFile(str(path), path).refusing_damage("ROS bag"):
                reader: Any = rosbag1.Reader(path) if path.suffix == ".bag" else rosbag2.Reader(path)
                self._parts.append((path, stack.enter_context(reader)))
        offered = {c.topic for _, reader in self._parts for c in reader.connections if c.msgtype == _JOINTS}
        if unknown := [each for each in joint_topics if each not in offered]:
            raise InputError(
                f"{self.name} has no joint states on {unknown[0]}. Give --joints a topic that it has: "
                f"{listing(sorted(offered)) or 'none'}."
            )
        self._joint_topics = joint_topics
        self.arrivals: dict[str, dict[float, int]] = defaultdict(dict)
        """For each topic of pictures, by stamp."""
        self.first: dict[str, Any] = {}
        self.infos: dict[str, Any] = {}
        self.joints: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
        self.transforms, self.urdfs = Transforms(), dict[str, bytes]()
        for connection, arrived, message in self._messages():
            self._take(connection.topic, connection.msgtype, arrived, message)

    def _messages(
        self, topics: Sequence[str] = (), start: int | None = None, stop: int | None = None
    ) -> Iterator[tuple[Any, int, Any]]:
        for path, reader in self._parts:
            store = _types(old := path.suffix == ".bag")
            deserialise = store.deserialize_ros1 if old else store.deserialize_cdr
            used = [
                c
                for c in reader.connections
                if (c.topic in topics if topics else _is_used(c, self._joint_topics))
            ]
            with LogFile(str(path), path).refusing_damage("ROS bag"):
                for connection, arrived, data in reader.messages(used, start, stop) if used else ():
                    yield connection, arrived, deserialise(data, connection.msgtype)

    def _take(self, topic: str, kind: str, arrived: int, message: Any) -> None:
        if kind in _IMAGES:
            self.first.setdefault(topic, message)
            self.arrivals[topic].setdefault(_stamp(message, arrived), arrived)
        elif kind == _INFO:
            self.infos[topic] = message
        elif kind == _JOINTS:
            time = _stamp(message, arrived)
            for name, value in zip(message.name, message.position.tolist(), strict=False):
                self.joints[topic][name].append((time, value))
        elif hasattr(message, "transforms"):
            for each in message.transforms:
                self.transforms.add(each, _stamp(each, arrived), topic.endswith("static"))
        else:
            self.urdfs[topic] = message.data.encode()

    def devices(self) -> dict[str, Device]:
        found: dict[str, dict[Kind, str]] = defaultdict(dict)
        most = max(map(len, self.arrivals.values()), default=0)
        # Of a camera's topics of one kind, a full one comes first, then depth that is aligned, then what is raw.
        for topic in sorted(
            (each for each, own in self.arrivals.items() if len(own) > 2),
            key=lambda t: (
                len(self.arrivals[t]) < most / 4,
                encoding_of(self.first[t]).startswith("mono"),
                not any(word in t for word in ("aligned", "registered", "_to_")),
                t != base_of(t),
                t,
            ),
        ):
            if kind := kind_of(topic, encoding_of(self.first[topic])):
                found[device_of(topic)].setdefault(kind, topic)
        self._merge(found)
        filmed = {device_of(topic) for topic in self.arrivals}
        found |= {device: {} for device in {device_of(topic) for topic in self.infos} - filmed}
        return {
            name: Device(**{kind: self._feed(topic, kind) for kind, topic in found[device].items()})
            for device, name in sorted(short_names(found).items())
        }

    def _merge(self, found: dict[str, dict[Kind, str]]) -> None:
        """A segmenter or a detector publishes under a name of its own, but in its camera's frame."""
        informed = {device_of(topic) for topic in self.infos}
        cameras = {
            self.first[own["colour"]].header.frame_id: own
            for d, own in found.items()
            if d in informed and "colour" in own
        }
        for device in found.keys() - informed:
            frames = {self.first[topic].header.frame_id for topic in found[device].values()}
            if len(frames) == 1 and (frame := frames.pop()) and frame in cameras:
                cameras[frame] |= found.pop(device) | cameras[frame]

    def _feed(self, topic: str, kind: Kind) -> Feed:
        first, lens = self.first[topic], None
        frame, size = (
            first.header.frame_id.lstrip("/"),
            decode(first, kind, f"{self.name}, {topic}").shape[1::-1],
        )
        alike = [
            name
            for name, info in self.infos.items()
            if device_of(name) == device_of(topic) and info.header.frame_id.lstrip("/") == frame
        ]
        sibling = base_of(topic).rpartition("/")[0] + "/camera_info"
        if info := next((each for each in (sibling, *alike) if each in self.infos), None):
            message = self.infos[info]
            frame = frame or message.header.frame_id.lstrip("/")
            if getattr(message, "k" if hasattr(message, "k") else "K").any():  # else it is not calibrated
                lens = Lens.of_camera_info(message, is_rectified(topic), f"{self.name}, {info}")
        return Feed(topic, kind, np.array(sorted(self.arrivals[topic])), (size[0], size[1]), frame, lens)

    def read(self, wanted: Wanted) -> Pictures:
        due = {(feed.name, feed.times[k]): (feed, k) for feed, numbers in wanted.items() for k in numbers}
        arrivals = np.sort([self.arrivals[topic][time] for topic, time in due])
        for run in np.split(arrivals, np.flatnonzero(np.diff(arrivals) > _RUN_NS) + 1) if due else ():
            topics = [feed.name for feed in wanted]
            for connection, arrived, message in self._messages(topics, int(run[0]), int(run[-1]) + 1):
                if found := due.pop((connection.topic, time := _stamp(message, arrived)), None):
                    place = f"{self.name}, {connection.topic} at {time:.3f} s"
                    yield *found, decode(message, found[0].kind, place)
        if due:
            raise InputError(f"{self.name} has an index that lacks some of its pictures. Reindex it.")


def open_bag(parts: Sequence[Path], stack: ExitStack, joint_topics: Sequence[str] = ()) -> Recording:
    """From a ROS 2 bag's folder, or from the files of one bag. They stay open until `stack` closes."""
    bag = _Bag(parts, stack, joint_topics)
    topics = {
        topic: {name: s for name, rows in own.items() if len((s := Signal.of(*np.array(rows).T)).times)}
        for topic, own in bag.joints.items()
    }
    chosen = choose_topics(topics, bag.name)
    joints = {name: topics[topic][name] for name, topic in chosen.items()}
    urdf = bag.urdfs[min(bag.urdfs, key=len)] if bag.urdfs else None
    used = {topic: topic in chosen.values() for topic in topics}
    return Recording(bag.name, bag.devices(), joints, bag.transforms, urdf, bag.read, used)
