"""ROS 2 bags in SQLite. Each file lists its own topics, so `metadata.yaml` is not needed."""

import sqlite3
from contextlib import closing

from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.ros_topics import Span, Topics, read_bag
from softgate.components.logs.readers.ros_types import MessageType
from softgate.components.logs.readers.table import Contents
from softgate.edge.errors import InputError

FORMAT = "ROS 2 bag"


def matches(file: LogFile) -> bool:
    return file.head.startswith(b"SQLite format 3\0")


def read(file: LogFile) -> Contents:
    return read_bag([file], gather)[0]


def gather(file: LogFile, topics: Topics) -> None:
    path = file.path.resolve()
    if (journal := path.with_name(f"{path.name}-wal")).is_file() and journal.stat().st_size:
        raise InputError(
            f"{file.name} was never closed, and its latest messages are in {journal.name}. Stop the recorder, or "
            "repair the bag with `ros2 bag reindex`."
        )
    with file.refusing_damage(FORMAT), _connected(file) as bag:
        tables = {name for (name,) in bag.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if not tables >= {"topics", "messages"}:
            raise InputError(f"{file.name} is an SQLite database, but not a ROS 2 bag. Export it as CSV.")
        definitions = {}
        if "message_definitions" in tables:
            definitions = dict(
                bag.execute("SELECT topic_type, encoded_message_definition FROM message_definitions")
            )
        listed = bag.execute("SELECT id, name, type, serialization_format FROM topics").fetchall()
        sources = {
            key: source
            for key, name, kind, encoding in listed
            if (source := topics.source(name, MessageType(kind, encoding, definitions.get(kind, ""))))
        }
        decoded = [key for key, source in sources.items() if source.decode]
        # The data of an image is not fetched.
        query = (
            f"SELECT topic_id, timestamp, CASE WHEN topic_id IN ({', '.join('?' * len(decoded))}) THEN data END "
            f"FROM messages WHERE topic_id IN ({', '.join('?' * len(sources))}) ORDER BY rowid"
        )
        for key, arrived, data in bag.execute(query, [*decoded, *sources]):
            topics.add(file, sources[key], arrived, data)


def span(file: LogFile) -> Span:
    """Each value has a query of its own, since SQLite then takes it from an index."""
    with _connected(file) as bag:
        values = ("min(timestamp)", "max(timestamp)", "max(rowid)")
        return Span(*(bag.execute(f"SELECT {each} FROM messages").fetchone()[0] or 0 for each in values))


def _connected(file: LogFile) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{file.path.resolve().as_uri()}?mode=ro&immutable=1", uri=True))
