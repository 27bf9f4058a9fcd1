"""Delimited text: CSV and its kin, in any usual encoding."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from softgate.components.logs.readers.layout import SPACES, Layout, find_layout
from softgate.components.logs.readers.numerals import MISSING, marks_shown
from softgate.components.logs.readers.table import LogFile, Table
from softgate.edge.errors import InputError

_HEAD_LINES = 200
# A spreadsheet's #N/A or #DIV/0! in the first column does not start a comment.
_COMMENT = re.compile(rb"(?m)^[ \t]*#(?![A-Z/0]+[!?]?(?:[,;\t]|$)).*")
_is_summary = re.compile(r"(?i)(?:grand )?(?:totals?|sum|mean|average):?").fullmatch
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def matches(file: LogFile) -> bool:
    head = file.content[:4096]
    controls = re.findall(rb"[\x00-\x08\x0e-\x19]", head.rstrip(b"\0"))
    return _wide_encoding(head) is not None or len(controls) <= 0.01 * len(head)


def read(file: LogFile) -> Table:
    text = _as_utf8(file)
    lines = [line.decode().rstrip("\n") for line in islice(io.BytesIO(text), _HEAD_LINES)]
    if not any(line.strip() for line in lines):
        raise InputError(f"{file.name} is empty. Remove it, or record it again.")
    try:
        layout = find_layout(file.name, lines)
        if layout.delimiter == SPACES:
            text = re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]+", b" ", text))
        start = sum(map(len, islice(io.BytesIO(text), layout.data_line)))
        return _read_rows(file, text, start, layout)
    except (pa.ArrowInvalid, csv.Error) as error:
        raise InputError(
            f"{file.name} cannot be read as a table ({str(error)[:200]}). Check that its quotes are paired."
        ) from error


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > 0.45 * len(head) and min(even, odd) < 0.01 * len(head):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _as_utf8(file: LogFile) -> bytes:
    """The content as UTF-8 with plain line ends."""
    text = file.content
    if encoding := _wide_encoding(text[:4096]):
        text = text.decode(encoding, errors="replace").encode()
    elif not text.isascii():
        try:
            text = text.decode("utf-8-sig").encode()
        except UnicodeDecodeError:
            text = text.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace").encode()
    if b"\r" in text:
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # A power cut leaves NULs at the end, and DOS an end-of-file mark.
    return text.rstrip(b"\0\x1a")


def _read_rows(file: LogFile, text: bytes, start: int, layout: Layout) -> Table:
    width = len(layout.names)
    if text.find(b"#", start) >= 0:
        text = text[:start] + _COMMENT.sub(b"", text[start:])
    end, notes = len(text), []
    last = text[text.rfind(b"\n") + 1 :].decode()
    if last.strip() and len(next(csv.reader([last], delimiter=layout.delimiter))) < width:
        end -= len(last.encode())
        notes.append("the last line was cut short and is left out")

    def records() -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text[start:end].decode()), delimiter=layout.delimiter)
        for cells in reader:
            if len(cells) == width or any(cell.strip() for cell in cells):
                yield layout.data_line + reader.line_num, cells

    def parse(mark: str) -> pa.Table:
        return _parse(pa.py_buffer(text)[start:end], layout, mark)

    if not re.compile(rb"\S").search(text, start, end):
        raise InputError(f"{file.name} is empty below its header. Remove it, or record it again.")
    try:
        rows = parse(layout.decimal_mark or ".")
    except pa.ArrowInvalid:
        for line, cells in records():
            if len(cells) != width:
                raise InputError(
                    f"{file.name}, line {line}: expected {width} cells but found {len(cells)}. "
                    "Correct the row, or delete it if it is not data."
                ) from None
        raise
    mark = layout.decimal_mark or _mark_further_down(rows)
    if mark != layout.decimal_mark and mark == ",":
        rows = parse(mark)
    rows = _without_blank_end(rows)

    def locate(row: int) -> str:
        return f"line {next(islice(records(), row, None))[0]}"

    # Its label may stand in a column that nobody selects, and its sums would then pass for a sample.
    if len(rows) and _is_summary(label := str(rows.column(0)[-1]).strip()):
        raise InputError(f"{file.name}, {locate(len(rows) - 1)}: {label!r} is not a sample. Delete the row.")
    named = [index for index, name in enumerate(layout.names) if name]
    return Table(
        file=file,
        names=tuple(layout.names[index] for index in named),
        columns=tuple(rows.column(index) for index in named),
        locate=locate,
        units=layout.units,
        decimal_mark=mark,
        notes=tuple(notes),
    )


def _parse(body: pa.Buffer, layout: Layout, decimal_mark: str) -> pa.Table:
    """Arrow types each column that it can; the rest stay text, for `Table.numbers` to read or refuse."""

    def on_odd_row(row: arrow_csv.InvalidRow) -> str:
        return "error" if row.text.strip(f' \t"{layout.delimiter}') else "skip"

    return arrow_csv.read_csv(
        pa.BufferReader(body),
        # Arrow's threads can outlive the interpreter while they hold the handler, which aborts the process.
        arrow_csv.ReadOptions(column_names=list(map(str, range(len(layout.names)))), use_threads=False),
        arrow_csv.ParseOptions(
            delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=on_odd_row
        ),
        arrow_csv.ConvertOptions(null_values=MISSING, strings_can_be_null=True, decimal_point=decimal_mark),
    )


def _mark_further_down(rows: pa.Table) -> Literal[".", ","] | None:
    """The decimal mark of a file whose first rows did not show it."""
    marks: set[str] = set()
    for column in rows.columns:
        if pa.types.is_string(column.type):
            marked = column.filter(pc.match_substring_regex(column, "[.,]"))
            marks |= marks_shown(cell.strip() for cell in marked[:10_000].to_pylist())
    return "," if "," in marks else "." if marks else None


def _without_blank_end(rows: pa.Table) -> pa.Table:
    """Spreadsheets pad a table with rows of bare delimiters."""
    length = 0
    for column in rows.columns:
        if length == len(rows) or column[-1].is_valid:
            return rows
        filled = pc.indices_nonzero(column.is_valid())
        length = max(length, filled[-1].as_py() + 1 if len(filled) else 0)
    return rows.slice(0, length)
