"""What every reader returns: named columns, with the means to say where a cell is."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.readers.numerals import BadCell, parse_numbers
from softgate.edge.errors import InputError

_LISTED = 40


@dataclass(frozen=True)
class LogFile:
    """A reader's input."""

    name: str
    """What messages call it."""
    content: bytes

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True)
class Table:
    """A log's data rows. A column is converted only when asked for, so the others may hold anything."""

    file: LogFile
    names: tuple[str, ...]
    columns: tuple[pa.ChunkedArray, ...]
    locate: Callable[[int], str]
    """A data row's place as the user sees it, such as "line 12"."""
    units: dict[str, str] = field(default_factory=dict)
    """What the file says of each column's unit."""
    decimal_mark: Literal[".", ","] | None = None
    """None when the file does not show it."""
    notes: tuple[str, ...] = ()
    """What the reader repaired or assumed."""

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def column(self, name: str) -> pa.ChunkedArray:
        if self.names.count(name) > 1:
            raise InputError(f"{self.file.name}: more than one column is named {name!r}. Rename all but one.")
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
                f"{self.file.name}: column {name!r} holds {column.type} values, not numbers. "
                "Leave it out of the sensors and commands."
            )
        return pc.cast(column, pa.float64(), safe=False).to_numpy()

    def matrix(self, names: Sequence[str]) -> NDArray[np.float64]:
        """Columns as (rows, names)."""
        values = np.empty((len(self), len(names)))
        for index, name in enumerate(names):
            values[:, index] = self.numbers(name)
        return values

    def refusal(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.file.name}, {self.locate(row)}, column {column!r}: {problem}")


def is_numeric(column: pa.ChunkedArray) -> bool:
    kinds = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean
    return pa.types.is_null(column.type) or any(is_kind(column.type) for is_kind in kinds)


def listing(names: Sequence[str]) -> str:
    """Names for a message. Control characters are spelled out, since a terminal would obey them."""
    shown = ", ".join(name if name.isprintable() else repr(name) for name in names[:_LISTED])
    return shown if len(names) <= _LISTED else f"{shown} and {len(names) - _LISTED} more"
