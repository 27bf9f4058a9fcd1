"""Excel and OpenDocument workbooks. Each sheet is read as the text that it would be saved as. No formula is run."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import islice

from softgate.components.logs.readers import csv as csv_reader
from softgate.components.logs.readers import motive, vicon
from softgate.components.logs.readers.files import LimitError, LogFile, check_shape
from softgate.components.logs.readers.layout import NoRowsError
from softgate.components.logs.readers.table import Contents, Table

FORMAT = "workbook"

_CELL = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,9})["']""")
_MOST_CELLS = 50_000_000


def matches(file: LogFile) -> bool:
    packed = any(name.startswith("xl/workbook") or name == "content.xml" for name in file.zipped)
    return packed or file.head.startswith(b"\xd0\xcf\x11\xe0")


def read(file: LogFile) -> Contents:
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    with file.refusing_damage("Excel workbook"), file.path.open("rb") as source:
        if file.zipped:
            _check_archive(file)
        book = CalamineWorkbook.from_filelike(source)
        sheets = {
            each.name: file.holding(
                _as_text(book.get_sheet_by_name(each.name).to_python(skip_empty_area=False)),
                f"{file.name}, sheet {each.name!r}",
            )
            for each in book.sheets_metadata
            if each.typ == SheetTypeEnum.WorkSheet
        }
    tables: list[Table] = []
    notes: list[str] = []
    for title, sheet in sheets.items():
        try:
            contents = _read_sheet(sheet)
        except NoRowsError:
            notes.append(f"the sheet {title!r} has no rows of numbers, and is left out")
            continue
        tables += (replace(table, title=table.title or title) for table in contents.tables)
        notes += contents.notes
    return Contents(tables, notes)


def _read_sheet(sheet: LogFile) -> Contents:
    if not sheet.head.strip():
        return Contents([])
    if vicon.matches(sheet):
        return vicon.read(sheet)
    return motive.read(sheet) if motive.matches(sheet) else csv_reader.read(sheet)


def _check_archive(file: LogFile) -> None:
    """A sheet is laid out in memory up to its furthest cell, however empty it is."""
    with zipfile.ZipFile(file.path) as archive:
        for entry in archive.infolist():
            rows = columns = 0
            with archive.open(entry) as member:
                for piece in file.allowance.pieces(member):
                    if "worksheets/" in entry.filename and (cells := _CELL.findall(piece)):
                        letters = max({letters for letters, _ in cells}, key=lambda each: (len(each), each))
                        columns = max(columns, sum((c - 64) * 26**k for k, c in enumerate(letters[::-1])))
                        rows = max(rows, int(cells[-1][1]), int(cells[0][1]))
            check_shape(file.name, 0, columns)
            if rows * columns > _MOST_CELLS:
                raise LimitError(
                    f"{file.name} has a sheet of {rows:,} rows by {columns:,} columns, and the limit is "
                    f"{_MOST_CELLS:,} cells. Clear the stray cells outside the data, or save it as CSV."
                )


def _as_text(rows: Iterable[list]) -> Iterator[bytes]:
    remaining = iter(rows)
    while some := list(islice(remaining, 10_000)):
        text = io.StringIO()
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_spelled, row) for row in some)
        yield text.getvalue().encode()


def _spelled(cell: object) -> str:
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 2**63:
            return str(int(cell))
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell))  # a fourth decimal proves that the dot is a point
    if isinstance(cell, datetime | time):
        return cell.isoformat(timespec="microseconds")
    if isinstance(cell, date):
        return f"{cell.isoformat()}T00:00:00.000000"
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return " ".join(str(cell).split())
