"""PX4's ULog: a table for each topic. A column is named `topic.field`, or `topic_1.field` for a second instance."""

import io
from contextlib import redirect_stdout

import numpy as np

from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.table import Contents, Stamps, Table

FORMAT = "ULog file"


def matches(file: LogFile) -> bool:
    return file.head.startswith(b"ULog\x01\x12\x35")


def read(file: LogFile) -> Contents:
    from pyulog import ULog

    tables = []
    # The library prints its warnings, which would spoil `inspect --json`.
    with file.refusing_damage(FORMAT), file.path.open("rb") as source, redirect_stdout(io.StringIO()):
        log = ULog(source)
        for topic in log.data_list:
            title = f"{topic.name}_{topic.multi_id}" if topic.multi_id else topic.name
            fields = [each.field_name for each in topic.field_data if each.type_str != "char"]
            columns = {
                f"{title}.{name}": topic.data[name]
                for name in fields
                if not name.rpartition(".")[2].startswith(("timestamp", "_padding"))
            }
            stamps = Stamps.of_nanoseconds("timestamp", 1000 * topic.data["timestamp"].astype(np.int64))
            tables.append(Table.of(file, columns, title=title, stamps=stamps))
    notes = ["parts of the file are damaged, and are left out"] * bool(log.file_corruption)
    if log.dropouts:
        notes.append(f"times that the logger fell behind and lost messages: {len(log.dropouts)}")
    return Contents(tables, notes)
