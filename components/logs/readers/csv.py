"""Delimited text, with or without a header: CSV and its kin, such as PlotJuggler's exports and serial captures."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from softgate.components.logs.column_names import is_time_name
from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LogFile, check_shape
from softgate.components.logs.readers.numbers import (
    MISSING,
    SET_MARK,
    has_grouping_dots,
    is_number,
    mark_shown,
)
from softgate.components.logs.readers.table import Contents, Table, holds_numbers
from softgate.components.logs.settings import DecimalMark
from softgate.edge.errors import InputError

SPACES = " "
"""The delimiter of a file whose cells are separated by runs of white space."""

_DELIMITERS = ("\t", ";", "|", ",", SPACES)
_TYPED_ROWS = 12
_DAY = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|[-+][\d:]+))?"
_is_date = re.compile(rf"{_DAY}|(?:{_DAY},?[ T_])?{_CLOCK}").fullmatch
_is_unit = re.compile(
    r"[(\[].*[)\]]$|(?:[mµμunkcM]?(?:s|m|Pa|bar|V|A|N|Nm|g|Hz|rad|l|L)"
    r"|sec|seconds|min|deg[CF]?|degrees?|psi[ag]?|lbf?|in|K|C|mL|rpm|Volts?|counts?|°[CF]?|%|-)(?:/\S+)?$"
).match

Blocks = Callable[[], Iterable[bytes]]
"""Each call starts again at the first data line."""

# A spreadsheet's #N/A or #DIV/0! in the first column does not start a comment.
_COMMENT = re.compile(rb"(?m)^[ \t]*#(?![A-Z/0]+[!?]?(?:[,;\t]|$)).*")
_LINES_AT_ONCE = 50_000
_MOST_GARBLED = 0.05
_TEXT = "lines of text between the rows that are left out"
_GARBLED = "partial or garbled lines that are left out"
_CUT = "last lines that were cut short and are left out"

FORMAT = "delimited text"

_HEAD_LINES = 200
_is_summary = re.compile(r"(?i)(?:grand )?(?:totals?|sum|mean|average):?").fullmatch


@dataclass(frozen=True)
class Layout:
    """Where the table is in a text file: its delimiter, its header, and the rows around the header."""

    delimiter: str
    names: tuple[str, ...]
    """One for each cell of a data row; blank where the header gives none."""
    units: dict[str, str]
    data_line: int
    """The first line after the header and its unit rows, from 0."""
    decimal_mark: DecimalMark | None
    numeric: tuple[int, ...] = ()
    """The columns that hold numbers or times, by which a line of text is told from a row."""
    named: bool = True
    padded: bool = False
    """An instrument's rows may stop short, or go on past their last named cell."""


class NoRowsError(InputError):
    """The text holds no table at all."""


def split_cells(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == SPACES else line
    cells = next(csv.reader([line], delimiter=delimiter)) if '"' in line else line.split(delimiter)
    return [cell.strip() for cell in cells]


def as_named(cell: str) -> str:
    """A header cell without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return re.sub(r"^'(?=[-=+@])", "", cell)


def find_layout(name: str, lines: list[str]) -> Layout:
    """Judge a file by its first lines. The last of those are taken as data, and show the columns' types."""
    filled = [line for line in lines if re.search(r"\d", line) and not line.lstrip().startswith("#")]
    check_shape(name, 0, max((line.count(each) for line in filled[-2:] for each in ",;\t"), default=0) // 2)
    sample = filled[-_TYPED_ROWS:]
    present = [delimiter for delimiter in _DELIMITERS if any(delimiter in line for line in sample)]
    # A file of one column has no delimiter, and may have decimal commas: a tab then splits nothing.
    ranked = sorted([*present, "\t"], key=lambda delimiter: -_share_of_values(sample, delimiter))
    best = _share_of_values(sample, ranked[0])
    if best == 0:
        raise NoRowsError(
            f"{name} is empty of data: it has no rows of numbers. A log needs a header row, then one row for "
            "each sample. If this file is not a log, move it out of the data folder."
        )
    for delimiter in ranked:
        if _share_of_values(sample, delimiter) >= best / 2 and (layout := _fit(lines, sample, delimiter)):
            return layout
    return _headerless(name, lines, sample, ranked[0])


def is_value(cell: str) -> bool:
    return is_number(cell) or bool(_is_date(cell))


def is_text(cell: str) -> bool:
    return cell not in MISSING and not is_value(cell)


def _usual_width(sample: list[str], delimiter: str) -> int:
    return Counter(len(split_cells(line, delimiter)) for line in reversed(sample)).most_common(1)[0][0]


def _share_of_values(sample: list[str], delimiter: str) -> float:
    cells = [cell for line in sample[-8:] for cell in split_cells(line, delimiter) if cell not in MISSING]
    return sum(map(is_value, cells)) / max(len(cells), 1)


def _columns(sample: list[str], delimiter: str) -> tuple[int, list[int], list[int]]:
    """How many there are, which of them are not text, and which are not blank."""
    width = _usual_width(sample, delimiter)
    typed = [row for line in sample if len(row := split_cells(line, delimiter)) == width]
    typed = [row for row in typed if any(map(is_value, row))]
    numeric = [c for c in range(width) if 2 * sum(is_text(row[c]) for row in typed) < len(typed)]
    return width, numeric, [c for c in range(width) if any(row[c] for row in typed)]


def _headerless(name: str, lines: list[str], sample: list[str], delimiter: str) -> Layout:
    width, numeric, used = _columns(sample, delimiter)
    rows = [split_cells(line, delimiter) for line in lines if line.strip()]
    full = sum(len(row) == width and not any(is_text(row[c]) for c in numeric) for row in rows)
    if 2 * full <= len(rows) or 2 * len(numeric) < width or not numeric:
        raise NoRowsError(
            f"{name} is empty of data: its lines do not form a table of numbers. If this file is not a log, "
            "move it out of the data folder."
        )
    # The header names more columns than the rows fill, such as a remark that is seldom there.
    if len(rows[0]) > width and all(map(is_text, rows[0])) and _names_time(rows[:1]):
        start = next(number for number, line in enumerate(lines, 1) if line.strip())
        return Layout(delimiter, tuple(rows[0]), {}, start, _mark(lines, delimiter), padded=True)
    # Decimal commas between commas would pass for twice as many columns of whole numbers.
    named = delimiter == "," and 1 < len(rows[0]) < width and all(map(str.isidentifier, rows[0]))
    if named and not any("." in line for line in sample):
        raise InputError(
            f"{name}: the header row has {len(rows[0])} names, and the data rows have {width} cells. Give each "
            "column a name. If commas separate the cells, use decimal points."
        )
    names = tuple(f"column{c + 1}" if c <= used[-1] else "" for c in range(width))
    values = tuple(c for c in numeric if c in used)
    return Layout(delimiter, names, {}, 0, _mark(lines, delimiter), values, named=False)


def _fit(lines: list[str], sample: list[str], delimiter: str) -> Layout | None:
    width, numeric, used = _columns(sample, delimiter)
    if not numeric or not used:
        return None

    heading: dict[int, list[str]] = {}
    for number, line in enumerate(lines):
        comment = line.lstrip().startswith("#")
        row = split_cells(re.sub(r"^\s*#\s*(?=[^\W\d])", "", line), delimiter)
        cells = [row[c] for c in numeric if c < len(row)]
        # pandas leaves its index column unnamed, and a unit row may leave any cell blank.
        names_columns = len(row) > used[-1] and not any(row[width:]) and 2 * sum(map(bool, row)) >= len(used)
        texts, values = sum(map(is_text, cells)), sum(map(is_value, cells))
        if texts > values and (names_columns or (heading and not values and _are_units(row))):
            heading[number] = row
        elif heading and len(row) >= width and values > texts and not comment:
            if _names_time(heading.values()) or not _names_time(
                split_cells(s, delimiter) for s in lines[number:][:4]
            ):
                break
            heading.clear()  # it was a block of settings
    else:
        if not heading:
            return None
    titles = [number for number, row in heading.items() if not _are_units(row)] or [min(heading)]
    # Of several rows of words, the header is the fullest; a title above it is padded with blanks.
    header = max(
        titles,
        key=lambda n: (not lines[n].startswith("#"), sum(map(bool, heading[n])), _heads(heading[n]), n),
    )
    if _holds_data(lines[:header], delimiter, width):
        return None
    below = [
        number
        for number, row in heading.items()
        if number > header and (_are_units(row) or _heads(heading[header]))
    ]
    names = [as_named(cell) for cell in heading[header] + [""] * width][:width]
    repeats = len(set(filter(None, names))) < sum(map(bool, names))
    if repeats and header - 1 in heading:  # a merged heading, as tip over x, y, is in its first cell only
        above = heading[header - 1] + [""] * width
        owners: Iterable[str] = accumulate(above, lambda before, cell: cell or before)
        names = [".".join(filter(None, pair)) for pair in zip(owners, names, strict=False)]
    units = dict(zip(names, heading[below[0]], strict=False)) if below else {}
    start = max([header, *below]) + 1
    return Layout(delimiter, tuple(names), units, start, _mark(lines[start:], delimiter), tuple(numeric))


def _names_time(rows: Iterable[list[str]]) -> bool:
    return any(len(row) > 1 and is_time_name(cell) for row in rows for cell in row)


def _heads(row: list[str]) -> bool:
    """A time column and no name twice: a row below this one holds units, however unusual."""
    return _names_time([row]) and all(row) and len(set(row)) == len(row)


def _are_units(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    return 2 * sum(bool(_is_unit(cell)) for cell in cells) > len(cells)


def _holds_data(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether the supposed titles are samples, so that the supposed header is only a message amid data."""
    rows = [split_cells(line, delimiter) for line in lines]
    return sum(len(row) == width and all(map(is_value, row)) for row in rows) > 1


def _mark(lines: list[str], delimiter: str) -> DecimalMark | None:
    """The decimal mark. A column that proves the point wins, since another may hold lists such as "1,2"."""
    columns = zip_longest(*(split_cells(line, delimiter) for line in lines), fillvalue="")
    marks = set(map(mark_shown, columns))
    return "." if "." in marks else "," if "," in marks else "." if delimiter == "," else None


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


def matches(file: LogFile) -> bool:
    return text.is_text(file)


def read(file: LogFile) -> Contents:
    return Contents([read_table(file)])


def read_table(file: LogFile) -> Table:
    lines = text.first_lines(file, _HEAD_LINES)
    if not any(line.strip() for line in lines):
        raise InputError(f"{file.name} is empty. Remove it, or record it again.")
    layout = find_layout(file.name, lines)
    table = read_rows(file, lambda: text.blocks(file, layout.data_line), layout)
    # Its label may stand in a column that nobody selects, and its sums would then pass for a sample.
    if len(table) and _is_summary(label := str(table.columns[0][-1]).strip()):
        raise InputError(
            f"{file.name}, {table.locate(len(table) - 1)}: {label!r} is not a sample. Delete the row."
        )
    return table if layout.named else _without_cut_start(table)


def _without_cut_start(table: Table) -> Table:
    """A capture that starts within a line's first number has all its cells, but that number is far too small."""
    if len(table) < 10 or not holds_numbers(table.columns[0]):
        return table
    first, *rest = replace(table, columns=(table.columns[0][:10],)).numbers(table.names[0])
    steps = np.diff(rest)
    if not (np.all(steps > 0) and rest[0] - first > max(10 * steps.max(), first)):
        return table
    return replace(
        table,
        columns=tuple(column[1:] for column in table.columns),
        locate=lambda row: table.locate(row + 1),
        notes=(*table.notes, "first lines that were cut short and are left out: 1"),
    )
