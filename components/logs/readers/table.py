"""What every reader returns: tables of named columns, with the means to say where a cell is."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.readers.files import LogFile, check_shape
from softgate.components.logs.readers.numbers import BadCell, is_number, parse_numbers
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
        return self.columns[self.names.index(name)]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column as (rows,), NaN where a cell is blank."""
        column = self.column(name)
        if pa.types.is_string(column.type):
            try:
                return parse_numbers(column, self.decimal_mark)
            except BadCell as bad:
                raise self.refusal(bad.row, name, str(bad)) from None
        if not is_numeric(column):
            raise InputError(
                f"{self.name}: column {name!r} holds {column.type} values, not numbers. "
                "Leave it out of the sensors and commands."
            )
        return pc.cast(column, pa.float64(), safe=False).to_numpy()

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
    if not pa.types.is_string(column.type):
        return is_numeric(column)
    cells = [cell.strip() for cell in column.drop_null()[:1000].to_pylist() if cell.strip()]
    return 2 * sum(map(is_number, cells)) >= len(cells)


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
