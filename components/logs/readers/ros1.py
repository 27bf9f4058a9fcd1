"""ROS 1 bags, through rosbags."""

from functools import partial

from softgate.components.logs.readers.files import LogFile, unpacking
from softgate.components.logs.readers.ros_topics import Span, Topics, read_bag
from softgate.components.logs.readers.ros_types import MessageType
from softgate.components.logs.readers.table import Contents
from softgate.edge.errors import InputError

FORMAT = "ROS 1 bag"


def matches(file: LogFile) -> bool:
    return file.head.startswith(b"#ROSBAG")


def read(file: LogFile) -> Contents:
    return read_bag([file], gather)[0]


def gather(file: LogFile, topics: Topics) -> None:
    from rosbags.rosbag1.reader import Reader, decompressors

    if b"index_pos=" + bytes(8) in file.head[:256]:
        raise InputError(
            f"{file.name} is a ROS 1 bag that was never closed. Repair it with `rosbag reindex`."
        )
    methods = {function: method for method, function in decompressors.items()}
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
        sources = {}
        for each in bag.connections:
            kind = MessageType(each.msgtype, "ros1", each.msgdef.data)
            source = topics.source(each.topic, kind, getattr(each.ext, "callerid", None))
            if source and source.decode:
                sources[each.id] = source
            elif source:
                topics.skip(source, each.msgcount)
        if connections := [each for each in bag.connections if each.id in sources]:
            for connection, arrived, data in bag.messages(connections):
                topics.add(file, sources[connection.id], arrived, data)


def span(file: LogFile) -> Span:
    """From the list of chunks at the file's end. Opening the bag would read every message's index too."""
    from rosbags.rosbag1.reader import Header, Reader, RecordType

    bag = Reader(file.path)
    with file.path.open("rb") as bag.bio:
        bag.bio.readline()
        header = Header.read(bag.bio, RecordType.BAGHEADER)
        if not (index := header.get_uint64("index_pos")):
            raise ValueError("the bag has no index")
        bag.bio.seek(index)
        for _ in range(header.get_uint32("conn_count")):
            bag.read_connection()
        chunks = [bag.read_chunk_info() for _ in range(header.get_uint32("chunk_count"))]
    return Span(
        min((each.start_time for each in chunks), default=0),
        max((each.end_time for each in chunks), default=0),
        sum(sum(each.connection_counts.values()) for each in chunks),
    )
