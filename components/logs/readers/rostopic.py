"""What `rostopic echo -p` prints: one topic, with the arrival time first."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from softgate.components.logs.readers import csv, text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.ros_messages import Arrivals, choose_stamps
from softgate.components.logs.readers.table import Contents

FORMAT = "rostopic CSV"

_ARRIVAL, _STAMP = "%time", "field.header.stamp"


def matches(file: LogFile) -> bool:
    return any(line.startswith(f"{_ARRIVAL},field") for line in text.opening(file)[:5])


def read(file: LogFile) -> Contents:
    table = csv.read_table(file)
    times = [table.column(name) for name in (_ARRIVAL, _STAMP) if name in table.names]
    if not times or any(column.type != pa.int64() or column.null_count for column in times):
        return Contents([table])  # saved again by a spreadsheet: the time column is read as in any other text
    arrived = times[0].to_numpy()
    stamped = times[1].to_numpy() if times[1:] else np.zeros_like(arrived)
    (stamps,), notes = choose_stamps([Arrivals("the topic", arrived, stamped)], alone=True)
    names = [name for name in table.names if name != _ARRIVAL and not name.startswith("field.header.")]
    return Contents([replace(table.keeping(names), stamps=stamps)], notes)
