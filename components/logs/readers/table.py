"""What every reader returns: tables of named columns, with the means to say where a cell is."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.readers.cells import Readings, is_no_reading, is_quantity, parse_readings
from softgate.components.logs.readers.files import LogFile, check_shape
from softgate.components.logs.readers.numbers import MISSING, BadCell, is_number
from softgate.components.logs.settings import DecimalMark
from softgate.edge.errors import InputError

_LISTED = 40


@dataclass(frozen=True)
class Stamps:
    """The time of each row, where the format gives it apart from the columns."""

    source: str
    """For the user, such as "header.stamp"."""
    seconds: NDArray[np.float64]
    """(rows,) from `origin_s`, which keeps the intervals exact."""
    origin_s: float = 0.0

    @classmethod
    def of_nanoseconds(cls, source: str, stamps: NDArray[np.int64]) -> "Stamps":
        return cls(source, (stamps - stamps[0]) / 1e9, int(stamps[0]) / 1e9)


@dataclass(frozen=True)
class Table:
    """Rows that share one clock. A column is converted only when asked for, so the others may hold anything."""

    file: LogFile
    names: tuple[str, ...]
    columns: tuple[pa.ChunkedArray, ...]
    """Text that repeats may be dictionary-encoded here. `column` gives it plain."""
    locate: Callable[[int], str] = lambda row: f"row {row + 1}"
    """A data row's place as the user sees it, such as "line 12"."""
    units: dict[str, str] = field(default_factory=dict)
    """What the file says of each column's unit."""
    decimal_mark: DecimalMark | None = None
    """None when the file does not show it."""
    notes: tuple[str, ...] = ()
    """What the reader repaired or assumed."""
    title: str = ""
    """The topic, sheet, group or section, in a file that may have several."""
    stamps: Stamps | None = None
    trials: tuple[int, ...] = ()
    """The rows, other than the first, at which a new trial begins."""
    named: bool = True
    """False when the file has no header, and the names only count the columns."""
    as_written: Callable[[str], pa.ChunkedArray | None] = lambda name: None
    """A column read again as text, if the file is text."""
    signal: tuple[str, str] | None = None
    """In a long table of one signal, the column of values and the name of that signal."""

    @classmethod
    def of(cls, file: LogFile, columns: Mapping[str, NDArray], **fields: Any) -> "Table":
        """From (rows,) arrays."""
        check_shape(file.name, len(next(iter(columns.values()), ())), len(columns))
        native = (np.ascontiguousarray(each, each.dtype.newbyteorder("=")) for each in columns.values())
        return cls(file, tuple(columns), tuple(pa.chunked_array([each]) for each in native), **fields)

    @property
    def name(self) -> str:
        return self.file.name

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def column(self, name: str) -> pa.ChunkedArray:
        if self.names.count(name) > 1:
            raise InputError(f"{self.name}: more than one column is named {name!r}. Rename all but one.")
        return _plain(self.columns[self.names.index(name)])

    def readings(self, name: str) -> Readings:
        column = self.column(name)
        if pa.types.is_string(column.type):
            try:
                return parse_readings(column, self.decimal_mark)
            except BadCell as bad:
                raise self.refusal(bad.row, name, str(bad)) from None
        if not is_numeric(column):
            raise InputError(
                f"{self.name}: column {name!r} holds {column.type} values, not numbers. "
                "Leave it out of the sensors and commands."
            )
        return Readings(pc.cast(column, pa.float64(), safe=False).to_numpy(), Counter())

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column as (rows,), NaN where a cell has no reading."""
        return self.readings(name).values

    def head(self, rows: int) -> "Table":
        stamps = self.stamps and replace(self.stamps, seconds=self.stamps.seconds[:rows])
        trials = tuple(row for row in self.trials if row < rows)
        return replace(
            self, columns=tuple(each[:rows] for each in self.columns), stamps=stamps, trials=trials
        )

    def with_columns(self, new: Mapping[str, NDArray]) -> "Table":
        """With (rows,) arrays in place of the columns of those names."""
        own = zip(self.names, self.columns, strict=True)
        return replace(
            self, columns=tuple(pa.chunked_array([new[n]]) if n in new else each for n, each in own)
        )

    def matrix(self, names: Sequence[str]) -> NDArray[np.float64]:
        """Columns as (rows, names)."""
        values = np.empty((len(self), len(names)))
        for index, name in enumerate(names):
            values[:, index] = self.numbers(name)
        return values

    def keeping(self, names: Sequence[str]) -> "Table":
        return replace(self, names=tuple(names), columns=tuple(map(self.column, names)))

    def renamed(self, new: Mapping[str, str]) -> "Table":
        units = {new.get(name, name): unit for name, unit in self.units.items()}
        return replace(self, names=tuple(new.get(name, name) for name in self.names), units=units)

    def refusal(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.name}, {self.locate(row)}, column {column!r}: {problem}")


@dataclass(frozen=True)
class Contents:
    """One file: a table for each topic, sheet, section or trial. There may be none."""

    tables: Sequence[Table]
    notes: Sequence[str] = ()
    """What was left out or repaired, beyond what the tables say."""


def is_numeric(column: pa.ChunkedArray) -> bool:
    kinds = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean
    return pa.types.is_null(column.type) or any(is_kind(column.type) for is_kind in kinds)


def holds_numbers(column: pa.ChunkedArray) -> bool:
    """A column of mostly numbers counts, so that its stray text is reported rather than hidden."""
    if not is_text(column):
        return is_numeric(column)
    filled = column.drop_null()
    pieces = (
        filled[start : start + 50].to_pylist() for start in range(0, len(filled), max(len(filled) // 20, 50))
    )
    cells = [cell.strip() for piece in pieces for cell in piece if cell.strip() not in MISSING]
    numbers = sum(bool(is_number(cell) or is_quantity(cell)) for cell in cells)
    return not cells or (numbers > 0 and 2 * numbers >= sum(not is_no_reading(cell) for cell in cells))


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type.value_type if pa.types.is_dictionary(column.type) else column.type)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def numbered_apart(names: Sequence[str]) -> list[str]:
    """For formats in which a name may occur twice: the second becomes "name #2"."""
    seen: Counter[str] = Counter()
    apart = []
    for name in names:
        seen[name] += 1
        apart.append(f"{name} #{seen[name]}" if name and seen[name] > 1 else name)
    return apart


def printable(text: str) -> str:
    """Control characters become spaces, since a terminal would obey them."""
    return (
        text if text.isprintable() else " ".join("".join(c if c.isprintable() else " " for c in text).split())
    )


def listing(names: Sequence[str]) -> str:
    """Names for a message."""
    shown = ", ".join(map(printable, names[:_LISTED]))
    return shown if len(names) <= _LISTED else f"{shown} and {len(names) - _LISTED} more"
