"""ROS 2 bags in SQLite. Each file stands alone, so `metadata.yaml` is not needed."""

import sqlite3
from contextlib import closing

from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.ros_messages import MessageType, Topics
from softgate.components.logs.readers.table import Contents
from softgate.edge.errors import InputError

FORMAT = "ROS 2 bag"


def matches(file: LogFile) -> bool:
    return file.head.startswith(b"SQLite format 3\0")


def read(file: LogFile) -> Contents:
    path = file.path.resolve()
    if (journal := path.with_name(f"{path.name}-wal")).is_file() and journal.stat().st_size:
        raise InputError(
            f"{file.name} was never closed, and its latest messages are in {journal.name}. Stop the recorder, or "
            "repair the bag with `ros2 bag reindex`."
        )
    topics, address = Topics(file), f"{path.as_uri()}?mode=ro&immutable=1"
    with file.refusing_damage(FORMAT), closing(sqlite3.connect(address, uri=True)) as bag:
        tables = {name for (name,) in bag.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if not tables >= {"topics", "messages"}:
            raise InputError(f"{file.name} is an SQLite database, but not a ROS 2 bag. Export it as CSV.")
        definitions = {}
        if "message_definitions" in tables:
            definitions = dict(
                bag.execute("SELECT topic_type, encoded_message_definition FROM message_definitions")
            )
        listed = bag.execute("SELECT id, name, type, serialization_format FROM topics").fetchall()
        wanted = topics.wanted([name for _, name, _, _ in listed])
        sources = {
            key: (name, topics.decoder(name, MessageType(kind, encoding, definitions.get(kind, ""))))
            for key, name, kind, encoding in listed
            if name in wanted
        }
        among = ", ".join("?" * len(sources))
        query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({among}) ORDER BY rowid"
        for key, arrived, data in bag.execute(query, list(sources)):
            topics.add(*sources[key], arrived, data)
    return topics.contents()
