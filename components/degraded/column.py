"""Reading a column that labels each row as healthy or worn."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.degraded.kinds import HEALTHY_WORDS
from softgate.components.degraded.settings import Label
from softgate.components.logs.readers.table import Table
from softgate.edge.faults import KINDS

HEALTHY = -1
_PART = r"(?:(?:\s+in\s+|[\s:/_-]+)(.+))?"
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0*")


class RowLabels(NamedTuple):
    labels: list[Label]
    rows: NDArray[np.int64]
    """(rows,) an index into `labels`, or `HEALTHY`"""


def read_labels(
    table: Table, name: str, codes: Mapping[int | str, Label | None], declared: Collection[str]
) -> RowLabels:
    """A cell may spell out a kind that is built in or `declared`. Any other text could be a remark, and is refused."""
    kinds = [*KINDS, *sorted(set(declared) - set(KINDS))]
    column = table.column(name)
    if pa.types.is_nested(column.type):
        raise table.refusal(0, name, "it holds lists, not labels. Name another column in degraded.column.")
    cells = pc.fill_null(column.cast(pa.string()), "").combine_chunks().dictionary_encode()
    cell_at_row, meanings = (
        cells.indices.to_numpy(),
        {_plain(str(code)): means for code, means in codes.items()},
    )
    labels: dict[Label, int] = {}
    indices = []
    for cell, text in enumerate(cells.dictionary.to_pylist()):
        if (plain := _plain(text)) in meanings or plain in HEALTHY_WORDS:
            label = meanings.get(plain)
        elif spelled := _spelled(text.strip(), kinds):
            label = spelled
        else:
            raise table.refusal(
                int(np.argmax(cell_at_row == cell)),
                name,
                f"{text[:60]!r} is not a label. Write healthy, or one of {', '.join(kinds)} with or without a "
                "part after it; or say what the value means in degraded.codes in params.yaml, which may give it "
                "a kind of your own.",
            )
        indices.append(HEALTHY if label is None else labels.setdefault(label, len(labels)))
    return RowLabels(list(labels), np.array(indices)[cell_at_row])


def _spelled(cell: str, kinds: Collection[str]) -> Label | None:
    """The longest kind comes first, so that `leak internal` is not a leak in the part `internal`."""
    for kind in sorted(kinds, key=len, reverse=True):
        words = r"[\s_-]+".join(map(re.escape, re.split(r"[\s_-]+", kind)))
        if found := re.fullmatch(words + _PART, cell, re.IGNORECASE):
            return Label(kind=kind, part=found[1])
    return None


def _plain(cell: str) -> str:
    """One spelling of a code, however a spreadsheet has saved it."""
    cell = cell.strip().casefold()
    return (
        whole[1] if (whole := _WHOLE_NUMBER.fullmatch(cell)) else {"false": "0", "true": "1"}.get(cell, cell)
    )
