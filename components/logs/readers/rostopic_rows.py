"""Reads `rostopic echo -p` message by message, for files in which a column does not always hold the same signal."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LogFile, check_shape
from softgate.components.logs.readers.layout import split_cells
from softgate.components.logs.readers.ros_messages import FRAME_FIELDS, NAME_LISTS, Item, is_identifier
from softgate.components.logs.readers.ros_series import Sender, Series
from softgate.components.logs.readers.rostopic_header import Header, Misfit
from softgate.edge.errors import InputError

ARRIVAL, STAMP = "%time", "field.header.stamp"

is_bookkeeping = re.compile(r"%time|.*\.header\..*|.*\.(?:stamp|seq|id0?|\w+_id)").fullmatch
"""Whether a column holds stamps, counts of messages or ids, and no signal."""

_FRAMES = ("field.header.frame_id", *(f"field.{name}" for name in FRAME_FIELDS))
_CUT = "last lines that were cut short and are left out"
_TEXT = "lines of text between the rows that are left out"
_UNNAMED = "rows whose second array is left out, since it may be the velocity or the effort"
_WORDS = "cells of text among numbers, which count as missing"


def names_a_source(column: str) -> bool:
    """Whether its cells say which frame, joint or marker the numbers beside them belong to."""
    field = column.rpartition(".")[2].rstrip("0123456789")
    return field in (*FRAME_FIELDS, *NAME_LISTS) or bool(is_identifier(field))


class _Body(NamedTuple):
    """Where a message, or one of its transforms, lies in a row. Numbers are the places of cells."""

    name: str
    pair: Sequence[int]
    """A transform's two frames."""
    stamp: int | None
    values: Sequence[tuple[str, int]]
    """Each with the end of its name."""
    frames: Sequence[int] = ()
    labels: Sequence[int] = ()
    items: Sequence[tuple[str, str, Sequence[int]]] = ()
    """A place in an array, the array, and what labels it."""


def _bodies(header: Header, columns: Sequence[str], length: int) -> list[_Body]:
    at = {name: index for index, name in enumerate(columns) if name}

    def values(prefix: str, then: str = ".") -> list[tuple[str, int]]:
        signals = (name for name in at if not is_bookkeeping(name) and not names_a_source(name))
        return [(name.removeprefix(prefix), at[name]) for name in signals if name.startswith(prefix + then)]

    if transforms := next((each for each in header.varying if ".child_frame_id" in each.fields), None):
        return [
            _Body(
                transforms.name,
                [at[name] for name in (f"{item}.header.frame_id", f"{item}.child_frame_id") if name in at],
                at.get(f"{item}.header.stamp"),
                values(item),
            )
            for item in (f"{transforms.name}{index}" for index in range(length))
        ]
    frames = [at[name] for name in _FRAMES if name in at]
    labels = [at[name] for name in at if is_identifier(name.removeprefix("field."))]
    return [
        _Body("field", (), at.get(STAMP), values("field", ""), frames, labels, [*_items(header, at, length)])
    ]


def _items(header: Header, at: dict[str, int], length: int) -> Iterator[tuple[str, str, Sequence[int]]]:
    if listed := header.name_list:
        # The innermost arrays that are as long as the list, so that a trajectory's points are not taken for joints.
        found = {match[1]: None for name in at if (match := re.fullmatch(r"(.*[A-Za-z_])0(?:\.\D*)?", name))}
        places = {name[: match.end()] for name in at for match in re.finditer(r"\d+(?=\.|$)", name)}
        for array in (each for each in found if not any(other.startswith(f"{each}0.") for other in found)):
            if array != listed.name and f"{array}{length - 1}" in places and f"{array}{length}" not in places:
                yield from ((f"{array}{k}", array, [at[f"{listed.name}{k}"]]) for k in range(length))
        return
    for each in (each for each in header.arrays if each.identifiers and ".layout." not in each.name):
        for place in (f"{each.name}{k}" for k in range(length if each in header.varying else each.length)):
            yield place, each.name, [at[place + field] for field in each.identifiers]


def _joined(cells: Sequence[str], places: Sequence[int]) -> str:
    return ".".join(filter(None, (cells[place].strip("/") for place in places)))


class Rows:
    """A file's messages, in a series for each pair of frames, or else in one."""

    def __init__(self, file: LogFile) -> None:
        self.series: dict[str, Series] = {}
        self._file, self._header = file, Header(())
        self._layouts: dict[tuple[int, int], tuple[list[_Body], bool]] = {}
        self._left_out: Counter[str] = Counter()
        self._words: Counter[str] = Counter()
        self._values, line, above = 0, 0, ""
        for block in text.blocks(file):
            *rows, unended = block.decode().split("\n")
            for above in rows:
                self._take(line := line + 1, above)
            if unended.strip() and self._is_whole(unended, above):
                self._take(line + 1, unended)
            elif unended.strip():
                self._left_out[_CUT] += 1

    def _is_whole(self, last: str, above: str) -> bool:
        """A line with no end is whole if others have had its shape, and its last number reaches its decimals."""
        cells = split_cells(last, ",")
        decimals = "." in cells[-1].rstrip(".") or "." not in above.rpartition(",")[2]
        return bool(cells[-1]) and decimals and self._header.shape(cells) in self._layouts

    def notes(self, columns: Sequence[str]) -> list[str]:
        self._left_out[_WORDS] = sum(self._words[name] for name in columns)
        return [f"{what}: {count}" for what, count in self._left_out.items() if count]

    def _take(self, line: int, row: str) -> None:
        if row.startswith(f"{ARRIVAL},"):
            self._header, self._layouts = Header(split_cells(row, ",")), {}
        elif row[:1].isdigit() and self._header.names:
            cells = split_cells(row.rstrip(",") if row.endswith(",,") else row, ",")
            try:
                self._add(line, cells)
            except Misfit:
                raise InputError(
                    f"{self._file.name}, line {line}: the row has {len(cells)} cells and the header "
                    f"{len(self._header.names)}, and it is unclear which array changed its length. Give the bag "
                    "itself, which says so."
                ) from None
            except (InvalidOperation, OverflowError, ValueError):
                raise InputError(
                    f"{self._file.name}, line {line}: a time is not in nanoseconds. Export the topic again, or "
                    "give the bag itself."
                ) from None
            check_shape(self._file.name, self._values // len(cells), len(cells))
        elif row.strip():
            self._left_out[_TEXT] += 1

    def _add(self, line: int, cells: list[str]) -> None:
        if cells[1:] == [""]:  # a message whose only array is empty
            return
        if (layout := self._layouts.get(shape := self._header.shape(cells))) is None:
            columns, length = self._header.columns(*shape)
            layout = self._layouts[shape] = _bodies(self._header, columns, length), not all(columns)
        self._left_out[_UNNAMED] += layout[1]
        for body in layout[0]:
            name = f"{body.name}.{_joined(cells, body.pair)}" if body.pair else body.name
            values = {}
            for end, place in body.values:
                try:
                    values[name + end] = float(cells[place])
                except ValueError:
                    self._words[name + end] += bool(cells[place])
            if values:
                if name not in self.series:
                    self.series[name] = Series(name, ".")
                self.series[name].add(
                    int(Decimal(cells[0])),
                    0 if body.stamp is None else int(Decimal(cells[body.stamp] or 0)),
                    line,
                    Sender("", _joined(cells, body.frames), _joined(cells, body.labels)),
                    values,
                    (
                        Item(place, array, label)
                        for place, array, own in body.items
                        if (label := _joined(cells, own))
                    ),
                )
                self._values += len(values)
