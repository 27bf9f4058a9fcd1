"""ROS 1 bags, through rosbags."""

from functools import partial

from softgate.components.logs.readers.files import LogFile, unpacking
from softgate.components.logs.readers.ros_messages import MessageType, Topics
from softgate.components.logs.readers.table import Contents
from softgate.edge.errors import InputError

FORMAT = "ROS 1 bag"


def matches(file: LogFile) -> bool:
    return file.head.startswith(b"#ROSBAG")


def read(file: LogFile) -> Contents:
    from rosbags.rosbag1.reader import Reader, decompressors

    if b"index_pos=" + bytes(8) in file.head[:256]:
        raise InputError(
            f"{file.name} is a ROS 1 bag that was never closed. Repair it with `rosbag reindex`."
        )
    topics, methods = Topics(file), {function: method for method, function in decompressors.items()}
    with file.refusing_damage(FORMAT), Reader(file.path) as bag:
        seen: set[int] = set()

        def unpack(position: int, method: str, data: bytes) -> bytes:
            """Chunks that overlap in time are unpacked more than once, but counted once."""
            stream = unpacking(method, data)
            chunk = stream.read(-1) if position in seen else file.allowance.chunk(stream)
            seen.add(position)
            return chunk

        for position, chunk in bag.chunks.items():
            bounded = partial(unpack, position, methods[chunk.decompressor])
            bag.chunks[position] = chunk._replace(decompressor=bounded)
        wanted = topics.wanted({each.topic for each in bag.connections})
        connections = [each for each in bag.connections if each.topic in wanted]
        decoders = {
            each.id: topics.decoder(each.topic, MessageType(each.msgtype, "ros1", each.msgdef.data))
            for each in connections
        }
        for connection, arrived, data in bag.messages(connections):
            topics.add(connection.topic, decoders[connection.id], arrived, data)
    return topics.contents()
