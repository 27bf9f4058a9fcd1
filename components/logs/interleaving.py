"""Rows that take turns among several sources, such as markers. Read as one channel, they would be nonsense."""

from collections.abc import Sequence
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from softgate.components.logs.names import words
from softgate.components.logs.readers.layout import is_value
from softgate.components.logs.readers.table import Table, listing
from softgate.edge.errors import InputError

_ROWS, _FEWEST_ROWS, _CHANGING, _TURNS = 2000, 20, 0.8, 5
_SOURCE_WORDS = {"id", "marker", "sensor", "body", "channel", "device", "node"}


def refuse_interleaved(table: Table, labels: Sequence[str]) -> None:
    """A key is text, or a whole number with a telling name, that keeps changing among a few values."""
    for name, whole in zip(table.names, table.columns, strict=True):
        numbered = pa.types.is_integer(whole.type) and _SOURCE_WORDS.issuperset(words(name))
        if name in labels or not (numbered or pa.types.is_string(whole.type)):
            continue
        keys = whole[:_ROWS].drop_null()
        if len(keys) >= _FEWEST_ROWS and _TURNS * len(sources := pc.unique(keys)) <= len(keys):
            cells = keys.to_pylist()
            if sum(a != b for a, b in pairwise(cells)) > _CHANGING * len(cells) and _is_key(cells, numbered):
                among = listing(list(map(str, sources.to_pylist())))
                raise InputError(
                    f"{table.name}: its rows take turns among {among} in the column {name!r}. Give each its own "
                    "columns, or a file of its own."
                )


def _is_key(cells: list, numbered: bool) -> bool:
    return numbered or not is_value(cells[0].strip())
