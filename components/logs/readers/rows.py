"""Reading the rows of delimited text, a block at a time, once its layout is known."""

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

from softgate.components.logs.readers.cells import is_no_reading
from softgate.components.logs.readers.files import LEAVE_OUT, LogFile, check_shape
from softgate.components.logs.readers.layout import (
    SPACES,
    Layout,
    NoRowsError,
    as_named,
    is_text,
    is_value,
    split_cells,
)
from softgate.components.logs.readers.numbers import (
    MISSING,
    SET_MARK,
    has_grouping_dots,
    mark_shown,
)
from softgate.components.logs.readers.table import Table
from softgate.components.logs.settings import DecimalMark
from softgate.edge.errors import InputError

Blocks = Callable[[], Iterable[bytes]]
"""Each call starts again at the first data line."""

# A spreadsheet's #N/A or #DIV/0! in the first column does not start a comment.
_COMMENT = re.compile(rb"(?m)^[ \t]*#(?![A-Z/0]+[!?]?(?:[,;\t]|$)).*")
_MOST_HEADERS = 2000  # in a block
_REPEATED = pa.dictionary(pa.int16(), pa.string())
_COMPACTED_BYTES = 32 << 20  # of a file
_LINES_AT_ONCE = 50_000
_MOST_GARBLED = 0.05
_TEXT = "lines of text between the rows that are left out"
_GARBLED = "partial or garbled lines that are left out"
_HEADERS = "later headers with other columns, which are followed"
_CUT = "last lines that were cut short and are left out"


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
    """Reads the data rows a block at a time. Arrow parses them, after lines that are not rows are filtered out."""

    def __init__(self, file: LogFile, blocks: Blocks, layout: Layout) -> None:
        self.file, self.source, self.first, self.names = file, blocks, layout, list(layout.names)
        self.layout, self.width, self.places = layout, len(layout.names), list[int]()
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

        def as_written(name: str) -> pa.ChunkedArray | None:
            at = [self.names.index(name)] if name in self.names else []
            return self._columns(mark or ".", at)[at[0]][:length] if at else None

        named = [index for index, name in enumerate(self.names) if name]
        return Table(
            self.file,
            names=tuple(self.names[index] for index in named),
            columns=tuple(columns[index][:length] for index in named),
            locate=self._locate,
            units={name: unit for name, unit in layout.units.items() if unit},
            decimal_mark=mark,
            notes=tuple(f"{what}: {count}" for what, count in self.left_out.items() if count),
            named=layout.named,
            as_written=as_written,
        )

    def _columns(self, mark: DecimalMark, as_text: Sequence[int] = ()) -> list[pa.ChunkedArray]:
        """Arrow types each column that it can; the rest stay text, for `Table.numbers` to read or refuse."""
        self.left_out.clear()
        parts: list[dict[int, pa.ChunkedArray]] = []
        lengths, is_large = list[int](), self.file.path.stat().st_size > _COMPACTED_BYTES
        for line, block in self._blocks():
            if not block:
                continue
            own = [at for at, column in enumerate(self.places) if column in as_text]
            if (part := self._part(line, block, mark, own)) is not None:
                columns = (
                    _compact(each, at not in self.layout.numeric) if is_large else each
                    for at, each in enumerate(part.columns)
                )
                parts.append({c: each for c, each in zip(self.places, columns, strict=True) if self.names[c]})
                lengths.append(len(part))
                check_shape(self.file.name, sum(lengths), len(self.names))
        if not parts:
            raise NoRowsError(f"{self.file.name} is empty below its header. {LEAVE_OUT}")
        kinds = [_shared({part[c].type for part in parts if c in part}) for c in range(len(self.names))]
        if mixed := [c for c, kind in enumerate(kinds) if kind is None]:
            parts.clear()
            return self._columns(mark, [*as_text, *mixed])

        def chunks(c: int, kind: pa.DataType) -> Iterator[pa.Array]:
            for part, length in zip(parts, lengths, strict=True):
                column = part.pop(c, None)
                if column is None or pa.types.is_null(column.type):
                    yield pa.nulls(length, kind)
                else:
                    yield from column.cast(kind, False).chunks

        return [pa.chunked_array(list(chunks(c, kind)), kind) for c, kind in enumerate(kinds)]

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        """Each with the number of lines before it. `layout` and `places` are those of the header above it."""
        self._follow(self.first)
        line, before = self.layout.data_line, b""
        for whole_block in self.source():
            if self.layout.delimiter == SPACES:
                whole_block = re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]+", b" ", whole_block))
            if b"#" in whole_block:
                whole_block = _COMMENT.sub(lambda found: found[0] * bool(self._header(found[0])), whole_block)
            for block in self._sections(whole_block):
                whole, end, last = block.rpartition(b"\n")
                if last.strip() and self._is_cut(last.decode(), (before + whole)[-(1 << 16) :]):
                    self.left_out[_CUT] += 1
                    block = whole + end
                yield line, block
                line, before = line + block.count(b"\n"), block[-(1 << 16) :]

    def _sections(self, block: bytes) -> Iterator[bytes]:
        """A logger that appends to a file writes its header again, and the columns may have changed by then."""
        start, names = (
            0,
            tuple(filter(None, self.first.names)) * bool(self.first.named and self.first.numeric),
        )
        sought = {name.encode().lower() for name in names[:3] if _has_letters(block, name.encode())}
        marks = [re.escape(name) + rb'(?=[\s",;|])' for name in sought]
        lowered = block.lower() if marks else b""
        places = [
            found.start() for mark in marks for found in islice(re.finditer(mark, lowered), _MOST_HEADERS)
        ]
        for first in sorted({block.rfind(b"\n", 0, place) + 1 for place in places}):
            stop = block.find(b"\n", first)
            if stop > 0 and (names := self._header(block[first:stop])):
                yield block[start:first]
                start, before = stop, self.places
                self._follow(replace(self.first, names=names))
                self.left_out[_TEXT if self.places == before else _HEADERS] += 1
        yield block[start:]

    def _header(self, line: bytes) -> tuple[str, ...]:
        """The names in a line, if it is a header: all text, and with some of the first header's names."""
        names = [
            as_named(cell) for cell in split_cells(line.decode().lstrip("#\ufeff "), self.first.delimiter)
        ]
        known = len(
            {name.casefold() for name in names if name} & {name.casefold() for name in self.first.names}
        )
        if (
            not self.first.named
            or any(map(is_value, names))
            or known < (1 if len(names) == self.width else 2)
        ):
            return ()
        return tuple(names + [""] * (len(self.first.names) - len(names)) * (not self.first.names[-1]))

    def _follow(self, layout: Layout) -> None:
        self.places = []
        for name in layout.names:
            free = (
                c
                for c, known in enumerate(self.names)
                if c not in self.places and known.casefold() == name.casefold()
            )
            self.places.append(next(free, len(self.names)) if layout is not self.first else len(self.places))
            self.names += [name] * (self.places[-1] == len(self.names))
        numeric = tuple(at for at, c in enumerate(self.places) if c in self.first.numeric)
        self.layout, self.width = replace(layout, numeric=numeric), len(layout.names)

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
                        f"{len(cells)}. Correct the row, or begin it with # if it is not data."
                    )

    def _is_message(self, cells: list[str]) -> bool:
        """Under a header, text beside a number is a bad cell, which must be reported. A capture has stray bytes."""
        if not self.layout.named:
            return any(is_text(cell) and not is_no_reading(cell) for cell in cells) or all(
                map(is_text, cells)
            )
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
        dotted = {name: c for name, c in zip(self.names, columns, strict=True) if c.type == pa.float64()}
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


def _has_letters(block: bytes, name: bytes) -> bool:
    """Each of the name's, in either case. Among numbers, this is twenty times as quick as seeking the name."""
    return all(small in block or big in block for small, big in zip(name.lower(), name.upper(), strict=True))


def _compact(column: pa.ChunkedArray, of_text: bool) -> pa.ChunkedArray:
    """A long table repeats a few names or numbers in every row."""
    if of_text and pa.types.is_string(column.type):
        encoded = column.dictionary_encode()
        return encoded.cast(_REPEATED) if len(encoded.chunk(0).dictionary) < 1 << 12 else column
    if column.type == pa.int64() and column.null_count < len(column):
        low, high = pc.min_max(column).as_py().values()
        return column.cast(pa.int16()) if -(1 << 15) <= low <= high < 1 << 15 else column
    return column


def _shared(kinds: set[pa.DataType]) -> pa.DataType | None:
    """The type for a column whose blocks have these; None if they must be read again as text."""
    kinds = kinds - {pa.null()} or {pa.null()}
    for family in (
        [pa.int16(), pa.int64(), pa.float64()],
        [_REPEATED, pa.string()],
        [pa.timestamp(unit, "UTC") for unit in ("s", "ns")],
    ):
        if kinds <= set(family):
            return max(kinds, key=family.index)
    return next(iter(kinds)) if len(kinds) == 1 else None


def _passes_a_thousand(values: np.ndarray) -> bool:
    """Whether 999 is next to 1.001, say."""
    pairs = np.sort(np.abs([values[:-1], values[1:]]), axis=0)
    pairs = pairs[:, np.isfinite(pairs[1])]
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
