"""From topics' messages to a table for each publisher, all on one clock."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.ros_publishers import Publisher
from softgate.components.logs.readers.ros_series import Messages
from softgate.components.logs.readers.ros_stamps import Arrivals, choose_stamps
from softgate.components.logs.readers.table import Table


class Stream(NamedTuple):
    arrivals: Arrivals
    columns: dict[str, NDArray[np.float64]]
    places: NDArray[np.int64]
    """(messages,) each one's part of a bag, or its line."""


def streams_of(topic: Messages, publishers: list[Publisher]) -> list[Stream]:
    shared = topic.name if publishers[1:] else ""
    return [
        Stream(
            Arrivals(title, topic.arrived[rows], topic.stamped[rows], shared),
            {
                new: topic.columns[name][rows] if shared else topic.columns[name]
                for name, new in names.items()
            },
            topic.places[rows],
        )
        for title, rows, names in publishers
    ]


def tables_of(
    file: LogFile,
    streams: Sequence[Stream],
    locate: Callable[[str, NDArray[np.int64], int], str],
    alone: bool = False,
) -> tuple[list[Table], list[str]]:
    """The tables, and notes on their clocks. `locate` is given a stream's title, its places and a row."""
    stamps, notes = choose_stamps([each.arrivals for each in streams], alone)
    tables = [
        Table.of(
            file, columns, title=arrivals.title, stamps=own, locate=partial(locate, arrivals.title, places)
        )
        for (arrivals, columns, places), own in zip(streams, stamps, strict=True)
    ]
    return tables, notes
