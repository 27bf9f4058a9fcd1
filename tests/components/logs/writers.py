"""Logs in each binary format, written by other people's libraries."""

import copy
import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from nptdms import ChannelObject, TdmsWriter
from rosbags.rosbag1 import Writer as Ros1Writer
from rosbags.rosbag2 import Writer as Ros2Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.formats import read_file

AWKWARD = Path(__file__).parent / "awkward"
EPOCH_NS = 1_700_000_000 * 10**9


@cache
def _store(ros1):
    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)


class Bag:
    """Messages as (topic, arrival in ns, message, node)."""

    def __init__(self, ros1=False):
        self.ros1, self.messages = ros1, []
        self.store = _store(ros1)

    def make(self, kind, **fields):
        return self.store.types[kind.replace("/", "/msg/")](**fields)

    def header(self, seconds, frame=""):
        sec, nanosec = divmod(round(seconds * 1e9), 10**9)
        stamp = self.make("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
        return self.make("std_msgs/Header", stamp=stamp, frame_id=frame, **({"seq": 0} if self.ros1 else {}))

    def add(self, topic, seconds, message, node=None):
        self.messages.append((topic, EPOCH_NS + round(seconds * 1e9), message, node))

    def add_value(self, topic, seconds, value):
        self.add(topic, seconds, self.make("std_msgs/Float64", data=float(value)))

    def add_pressure(self, topic, seconds, stamp, value, frame="", node=None):
        fields = {"header": self.header(stamp, frame), "fluid_pressure": float(value), "variance": 0.0}
        self.add(topic, seconds, self.make("sensor_msgs/FluidPressure", **fields), node)

    def add_joints(self, seconds, stamp, **angles):
        fields = {"name": [*angles], "position": np.array([*angles.values()], float)}
        fields |= {"header": self.header(stamp), "velocity": np.array([]), "effort": np.array([])}
        self.add("/joint_states", seconds, self.make("sensor_msgs/JointState", **fields))

    def between(self, start, stop):
        """The messages that arrived from one second up to another, as a part of a split bag holds them."""
        part = copy.copy(self)
        part.messages = [each for each in self.messages if start <= (each[1] - EPOCH_NS) / 1e9 < stop]
        return part

    def define(self, kind, text):
        self.store.register(get_types_from_msg(text, kind.replace("/", "/msg/")))

    def save_file(self, path):
        """One file, in the storage that its name ends with."""
        if path.suffix != ".db3":
            return self.save(path) if self.ros1 else self.save_mcap(path)
        with TemporaryDirectory(dir=path.parent) as folder:
            return next(self.save(Path(folder, "bag")).glob("*.db3")).rename(path)

    def _sorted(self):
        serialize = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        for topic, arrived, message, node in sorted(self.messages, key=lambda each: each[1]):
            yield topic, node, arrived, message.__msgtype__, bytes(serialize(message, message.__msgtype__))

    def save(self, path, compression=None):
        """A ROS 1 bag, or a folder with a db3 file."""
        writer, connections = Ros1Writer(path) if self.ros1 else Ros2Writer(path, version=8), {}
        if compression:
            writer.set_compression(*compression)
        with writer:
            for topic, node, arrived, kind, data in self._sorted():
                if (topic, node) not in connections:
                    caller = {"callerid": node} if node else {}
                    connections[topic, node] = writer.add_connection(
                        topic, kind, typestore=self.store, **caller
                    )
                writer.write(connections[topic, node], arrived, data)
        return path

    def save_mcap(self, path, compression="ZSTD", chunk_size=1 << 20):
        with path.open("wb") as file:
            writer, channels = McapWriter(file, chunk_size, CompressionType[compression]), {}
            writer.start()
            for topic, node, arrived, kind, data in self._sorted():
                if (topic, node) not in channels:
                    text = self.store.generate_msgdef(kind, ros_version=2)[0]
                    schema = writer.register_schema(kind, "ros2msg", text.encode())
                    channels[topic, node] = writer.register_channel(
                        topic, "cdr", schema, {"callerid": node} if node else {}
                    )
                writer.add_message(channels[topic, node], arrived, data, arrived)
            writer.finish()
        return path


def tables_in(path, *patterns):
    """A file's tables by title, and its notes as one text."""
    contents = read_file(LogFile(path.name, path, patterns=patterns))[1]
    return {table.title: table for table in contents.tables}, "\n".join(contents.notes)


def values_in(tables):
    return {name: table.numbers(name).tolist() for table in tables.values() for name in table.names}


def seconds_of(table):
    """From the epoch at which these bags start."""
    return table.stamps.origin_s - EPOCH_NS / 1e9 + table.stamps.seconds


def json_mcap(path, messages, encoding="json"):
    with path.open("wb") as file:
        writer = McapWriter(file)
        writer.start()
        channel = writer.register_channel("/rig", encoding, 0)
        for k, message in enumerate(messages):
            writer.add_message(channel, EPOCH_NS + k * 10**7, json.dumps(message).encode(), 0)
        writer.finish()
    return path


def tdms(path, groups, segments=1):
    """`groups` maps each group to its channels: values, or (values, properties)."""
    with TdmsWriter(path) as writer:
        for k in range(segments):
            channels = [
                ChannelObject(group, name, np.array_split(values, segments)[k], properties)
                for group, own in groups.items()
                for name, each in own.items()
                for values, properties in [each if isinstance(each, tuple) else (each, {})]
            ]
            writer.write_segment(channels)
    return path


def mat73(path, variables):
    """As MATLAB lays out a v7.3 file: a dict is a struct, a list a cell array and a tuple a struct array."""

    def references(items):
        return np.array([[put(refs, str(len(refs)), each).ref] for each in items], h5py.ref_dtype)

    def put(parent, name, value):
        if isinstance(value, dict | tuple):
            node, kind = parent.create_group(name), "struct"
            for key in value if isinstance(value, dict) else value[0]:
                if isinstance(value, dict):
                    put(node, key, value[key])
                else:
                    node[key] = references([each[key] for each in value])
        elif isinstance(value, list):
            node, kind = parent.create_dataset(name, data=references(value)), "cell"
        elif isinstance(value, str):
            node, kind = parent.create_dataset(name, data=np.array([[ord(c)] for c in value], "u2")), "char"
        else:
            node, kind = parent.create_dataset(name, data=np.reshape(value, (len(value), -1)).T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as root:
        refs = root.create_group("#refs#")
        for name, value in variables.items():
            put(root, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path
