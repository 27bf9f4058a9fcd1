"""The data rows of a text file as a table, a block at a time. Arrow parses; lines that are no rows are sifted first."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.layout import SPACES, Layout, NoRowsError, is_text, is_value
from softgate.components.logs.readers.limits import check_shape
from softgate.components.logs.readers.numerals import MISSING, SET_MARK, has_grouping_dots, mark_shown
from softgate.components.logs.readers.table import Table
from softgate.components.logs.settings import DecimalMark
from softgate.edge.errors import InputError

Blocks = Callable[[], Iterable[bytes]]
"""Each call starts again at the first data line."""

# A spreadsheet's #N/A or #DIV/0! in the first column does not start a comment.
_COMMENT = re.compile(rb"(?m)^[ \t]*#(?![A-Z/0]+[!?]?(?:[,;\t]|$)).*")
_LINES_AT_ONCE = 50_000
_MOST_GARBLED = 0.05
_TEXT, _GARBLED, _CUT = (
    "lines of text between the rows that are left out",
    "partial or garbled lines that are left out",
    "last lines that were cut short and are left out",
)


def read_rows(file: LogFile, blocks: Blocks, layout: Layout) -> Table:
    check_shape(file.name, 0, len(layout.names))
    try:
        return _Rows(file, blocks, layout).table()
    except (pa.ArrowInvalid, csv.Error) as error:
        raise InputError(
            f"{file.name} cannot be read as a table ({str(error)[:200]}). Check that its quotes are paired."
        ) from error


def read_lines(file: LogFile, lines: Sequence[str], numbers: Sequence[int], layout: Layout) -> Table:
    """For a reader that has picked out the data lines itself. `numbers` are their places, from 1."""

    def blocks() -> Iterator[bytes]:
        for start in range(0, len(lines), _LINES_AT_ONCE):
            yield "\n".join([*lines[start : start + _LINES_AT_ONCE], ""]).encode()

    return replace(read_rows(file, blocks, layout), locate=lambda row: f"line {numbers[row]}")


class _Rows:
    def __init__(self, file: LogFile, blocks: Blocks, layout: Layout) -> None:
        self.file, self.source, self.layout, self.width = file, blocks, layout, len(layout.names)
        self.left_out: Counter[str] = Counter()

    def table(self) -> Table:
        layout, mark = self.layout, self.file.decimal or self.layout.decimal_mark
        columns = self._columns(mark or ".")
        if mark is None and (mark := self._mark_further_down(columns)) == ",":
            columns = self._columns(mark)
        length = _filled_length(columns)
        if self.left_out[_GARBLED] > 2 + _MOST_GARBLED * length:
            raise InputError(
                f"{self.file.name}: {self.left_out[_GARBLED]:,} lines of numbers do not have the usual "
                f"{self.width} cells. Save each kind of line in a file of its own, with a header row."
            )
        named = [index for index, name in enumerate(layout.names) if name]
        return Table(
            self.file,
            names=tuple(layout.names[index] for index in named),
            columns=tuple(columns[index][:length] for index in named),
            locate=self._locate,
            units={name: unit for name, unit in layout.units.items() if unit},
            decimal_mark=mark,
            notes=tuple(f"{what}: {count}" for what, count in self.left_out.items() if count),
            named=layout.named,
        )

    def _columns(self, mark: DecimalMark, as_text: Sequence[int] = ()) -> list[pa.ChunkedArray]:
        """Arrow types each column that it can; the rest stay text, for `Table.numbers` to read or refuse."""
        self.left_out.clear()
        parts, rows = [], 0
        for line, block in self._blocks():
            if (part := self._part(line, block, mark, as_text)) is not None:
                parts.append(part)
                check_shape(self.file.name, rows := rows + len(part), self.width)
        if not parts:
            raise NoRowsError(f"{self.file.name} is empty below its header. Remove it, or record it again.")
        kinds = [{part.column(c).type for part in parts} - {pa.null()} for c in range(self.width)]
        if mixed := [c for c, own in enumerate(kinds) if len(own) > 1 and own != {pa.int64(), pa.float64()}]:
            parts.clear()
            return self._columns(mark, mixed)
        shared = [pa.float64() if len(own) > 1 else next(iter(own), pa.null()) for own in kinds]
        return [
            pa.chunked_array([k for part in parts for k in part.column(c).cast(kind, False).chunks], kind)
            for c, kind in enumerate(shared)
        ]

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        """Each with the number of lines before it."""
        line, before = self.layout.data_line, b""
        for block in self.source():
            if self.layout.delimiter == SPACES:
                block = re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]+", b" ", block))
            if b"#" in block:
                block = _COMMENT.sub(b"", block)
            whole, end, last = block.rpartition(b"\n")
            if last.strip() and self._is_cut(last.decode(), (before + whole)[-(1 << 16) :]):
                self.left_out[_CUT] += 1
                block = whole + end
            yield line, block
            line, before = line + block.count(b"\n"), block[-(1 << 16) :]

    def _is_cut(self, last: str, before: bytes) -> bool:
        """A line with no end is cut if it lacks cells, or its last number lacks digits that all before it have."""
        cells = next(csv.reader([last], delimiter=self.layout.delimiter))
        if len(cells) != self.width or self.layout.padded:
            return len(cells) < self.width and not self.layout.padded
        above = before.decode(errors="replace").splitlines()[-100:]
        ends = [line.rpartition(self.layout.delimiter)[2] for line in above if self.layout.delimiter in line]
        shapes = {_shape(cell) for cell in ends if is_value(cell.strip())}
        if len(ends) < 10 or len(shapes) != 1 or not all(ends) or '"' in last:
            return False
        return _shape(cells[-1]) < shapes.pop()

    def _part(self, line: int, block: bytes, mark: DecimalMark, as_text: Sequence[int]) -> pa.Table | None:
        if block.isspace() or not block:
            return None
        try:
            part = self._parse(block, mark, as_text)
            if not any(_has_words(part.column(index)) for index in self.layout.numeric):
                return part
        except pa.ArrowInvalid:
            pass
        sifted = io.StringIO()
        writer = csv.writer(sifted, delimiter=self.layout.delimiter, lineterminator="\n")
        writer.writerows(cells for _, cells in self._records(line, block))
        return self._parse(sifted.getvalue().encode(), mark, as_text) if sifted.tell() else None

    def _parse(self, block: bytes, mark: DecimalMark, as_text: Sequence[int]) -> pa.Table:
        return arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(
                column_names=list(map(str, range(self.width))), use_threads=False, block_size=len(block) + 1
            ),
            arrow_csv.ParseOptions(delimiter=self.layout.delimiter, newlines_in_values=b'"' in block),
            arrow_csv.ConvertOptions(
                column_types={str(index): pa.string() for index in as_text},
                null_values=MISSING,
                strings_can_be_null=True,
                decimal_point=mark,
            ),
        )

    def _records(self, line: int, block: bytes) -> Iterator[tuple[int, list[str]]]:
        """The rows of a block, each with its line."""
        layout, width = self.layout, self.width
        reader = csv.reader(io.StringIO(block.decode()), delimiter=layout.delimiter)
        for cells in reader:
            if layout.padded and cells:
                yield line + reader.line_num, (cells + [""] * width)[:width]
            elif len(cells) == width:
                if self._is_message([cells[index].strip() for index in layout.numeric]):
                    self.left_out[_TEXT] += 1
                else:
                    yield line + reader.line_num, cells
            elif filled := [cell.strip() for cell in cells if cell.strip()]:
                if is_text(filled[0]) and (0 in layout.numeric or not any(map(is_value, filled))):
                    self.left_out[_TEXT] += 1
                elif len(cells) > width and not "".join(cells[width:]).strip():
                    yield line + reader.line_num, cells[:width]
                elif not layout.named:
                    self.left_out[_GARBLED] += 1
                else:
                    raise InputError(
                        f"{self.file.name}, line {line + reader.line_num}: expected {width} cells but found "
                        f"{len(cells)}. Correct the row, or delete it if it is not data."
                    )

    def _is_message(self, cells: list[str]) -> bool:
        """Under a header, text beside a number is a bad cell, which must be reported. A capture has stray bytes."""
        if not self.layout.named:
            return any(map(is_text, cells))
        return len(cells) > 1 and is_text(cells[0]) and not any(map(is_value, cells))

    def _locate(self, row: int) -> str:
        records = (record for line, block in self._blocks() for record in self._records(line, block))
        return f"line {next(islice(records, row, None))[0]}"

    def _mark_further_down(self, columns: list[pa.ChunkedArray]) -> DecimalMark | None:
        """The decimal mark of a file whose first rows did not show it."""
        cells: list[str] = []
        for column in columns:
            if pa.types.is_string(column.type):
                marked = column.filter(pc.match_substring_regex(column, "[.,]"))
                cells += (cell.strip() for cell in marked[:5000].to_pylist() + marked[-5000:].to_pylist())
        dotted = {
            name: c for name, c in zip(self.layout.names, columns, strict=True) if c.type == pa.float64()
        }
        if not any(map(has_grouping_dots, cells)):
            dotted = {
                name: column for name, column in dotted.items() if _passes_a_thousand(column.to_numpy())
            }
        if (mark := mark_shown(cells)) is None and dotted:
            raise InputError(
                f"{self.file.name}: the dots in {next(iter(dotted))!r} may "
                f"be decimal points or thousands marks. {SET_MARK}"
            )
        return mark


def _passes_a_thousand(values: np.ndarray) -> bool:
    """Whether 999 is next to 1.001, say."""
    pairs = np.sort(np.abs([values[:-1], values[1:]]), axis=0)
    return bool(np.any((pairs[0] >= 1) & (pairs[0] < 2) & (pairs[1] > 500 * pairs[0]) & (pairs[1] % 1 == 0)))


def _shape(cell: str) -> tuple[bool, int]:
    """Whether a number has decimals, and how many; otherwise how many digits."""
    parts = re.split(r"[.,]", cell.strip().lstrip("-"))
    return len(parts) > 1, len(parts[-1])


def _has_words(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) and bool(
        pc.any(pc.match_substring_regex(column, r"[^\d\s.,:/+eETZ'-]|^\D+$")).as_py()
    )


def _filled_length(columns: Sequence[pa.ChunkedArray]) -> int:
    """Spreadsheets pad a table with rows of bare delimiters."""
    length = 0
    for column in columns:
        if column[-1].is_valid:
            return len(column)
        filled = pc.indices_nonzero(column.is_valid())
        length = max(length, filled[-1].as_py() + 1 if len(filled) else 0)
    return length
