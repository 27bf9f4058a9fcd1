"""Where the table is in delimited text: its delimiter, its header, and the rows around the header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, zip_longest

from softgate.components.logs.column_names import is_time_name
from softgate.components.logs.readers.cells import is_quantity
from softgate.components.logs.readers.files import check_shape
from softgate.components.logs.readers.numbers import (
    MISSING,
    is_number,
    mark_shown,
)
from softgate.components.logs.settings import DecimalMark
from softgate.edge.errors import InputError

SPACES = " "
"""The delimiter of a file whose cells are separated by runs of white space."""

_DELIMITERS = ("\t", ";", "|", ",", SPACES)
_TYPED_ROWS = 12
_DAY = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"
_CLOCK = r"\d{1,2}:\d\d?(?::\d\d?)?(?:[.,:]\d+)?(?: ?[AaPp][Mm])?(?: ?(?:Z|[A-Z]{3,4}|[-+][\d:]+))?"
_IN_A_NAME = r"\d{4}-?\d\d-?\d\d[-_ T]\d\d[-_.]?\d\d[-_.]?\d\d(?:[-_.,]\d+)?Z?"
_is_date = re.compile(rf"{_DAY}|\[?(?:{_DAY},?[-_ T])?{_CLOCK}\]?|{_IN_A_NAME}").fullmatch
_is_unit = re.compile(
    r"[(\[].*[)\]]$|(?:[mµμunkcM]?(?:s|m|Pa|bar|V|A|N|Nm|g|Hz|rad|l|L)"
    r"|sec|seconds|min|deg[CF]?|degrees?|psi[ag]?|lbf?|in|K|C|mL|rpm|Volts?|counts?|°[CF]?|%|-)(?:/\S+)?$"
).match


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
    return is_number(cell) or bool(_is_date(cell) or is_quantity(cell))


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
