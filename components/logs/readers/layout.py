"""Where the table is in a text file: its delimiter, its header, and the rows around the header."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from softgate.components.logs.readers.numerals import MISSING, is_number, marks_shown
from softgate.edge.errors import InputError

SPACES = " "
"""The delimiter of a file whose cells are separated by runs of white space."""

_DELIMITERS = ("\t", ";", "|", ",", SPACES)
_TYPED_ROWS = 12
_DAY = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|[-+][\d:]+))?"
_is_date = re.compile(rf"{_DAY}|(?:{_DAY},?[ T_])?{_CLOCK}").fullmatch
_is_unit = re.compile(
    r"[(\[].*[)\]]$|(?:[mµμunkcM]?(?:s|m|Pa|bar|V|A|N|Nm|g|Hz|rad|l|L)|sec|seconds|deg|psi|°C?|%|-)(?:/\S+)?$"
).match


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: tuple[str, ...]
    """One for each cell of a data row; blank where the header gives none."""
    units: dict[str, str]
    data_line: int
    """The first line after the header and its unit rows, from 0."""
    decimal_mark: Literal[".", ","] | None


def split_cells(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == SPACES else line
    cells = next(csv.reader([line], delimiter=delimiter)) if '"' in line else line.split(delimiter)
    return [cell.strip() for cell in cells]


def find_layout(name: str, lines: list[str]) -> Layout:
    """Judge a file by its first lines. The last of those are taken as data, and show the columns' types."""
    filled = [line for line in lines if re.search(r"\d", line) and not line.lstrip().startswith("#")]
    sample = filled[-_TYPED_ROWS:]
    present = [delimiter for delimiter in _DELIMITERS if any(delimiter in line for line in sample)]
    # A file of one column has no delimiter, and may have decimal commas: a tab then splits nothing.
    ranked = sorted([*present, "\t"], key=lambda delimiter: -_share_of_values(sample, delimiter))
    best = _share_of_values(sample, ranked[0])
    if best == 0:
        raise InputError(
            f"{name} is empty of data: it has no rows of numbers. A log needs a header row, then one row for "
            "each sample. If this file is not a log, move it out of the data folder."
        )
    for delimiter in ranked:
        if _share_of_values(sample, delimiter) >= best / 2 and (layout := _fit(lines, sample, delimiter)):
            return layout
    raise InputError(
        f"{name}: no header row names the {_usual_width(sample, ranked[0])} cells of the data rows. Put one "
        "above the data, with a name for each column. If commas separate the cells, use decimal points."
    )


def _is_value(cell: str) -> bool:
    return is_number(cell) or bool(_is_date(cell))


def _is_text(cell: str) -> bool:
    return cell not in MISSING and not _is_value(cell)


def _usual_width(sample: list[str], delimiter: str) -> int:
    return Counter(len(split_cells(line, delimiter)) for line in reversed(sample)).most_common(1)[0][0]


def _share_of_values(sample: list[str], delimiter: str) -> float:
    cells = [cell for line in sample[-4:] for cell in split_cells(line, delimiter) if cell not in MISSING]
    return sum(map(_is_value, cells)) / max(len(cells), 1)


def _fit(lines: list[str], sample: list[str], delimiter: str) -> Layout | None:
    width = _usual_width(sample, delimiter)
    typed = [row for line in sample if len(row := split_cells(line, delimiter)) == width]
    typed = [row for row in typed if any(map(_is_value, row))]
    numeric = [c for c in range(width) if 2 * sum(_is_text(row[c]) for row in typed) < len(typed)]
    used = [c for c in range(width) if any(row[c] for row in typed)]
    if not numeric or not used:
        return None

    heading: dict[int, list[str]] = {}
    for number, line in enumerate(lines):
        comment = line.lstrip().startswith("#")
        row = split_cells(re.sub(r"^\s*#\s*(?=[^\W\d])", "", line), delimiter)
        cells = [row[c] for c in numeric if c < len(row)]
        # pandas leaves its index column unnamed, and a unit row may leave any cell blank.
        names_columns = len(row) > used[-1] and not any(row[width:]) and 2 * sum(map(bool, row)) >= len(used)
        texts, values = sum(map(_is_text, cells)), sum(map(_is_value, cells))
        if texts > values and (names_columns or (heading and not values and _are_units(row))):
            heading[number] = row
        elif heading and len(row) >= width and values > texts and not comment:
            break
    else:
        if not heading:
            return None
    titles = [number for number, row in heading.items() if not _are_units(row)] or [min(heading)]
    # Of several rows of words, the header is the fullest; a title above it is padded with blanks.
    header = max(titles, key=lambda n: (not lines[n].startswith("#"), sum(map(bool, heading[n])), n))
    if _holds_data(lines[:header], delimiter, width):
        return None
    below = [number for number, row in heading.items() if number > header and _are_units(row)]
    names = (heading[header] + [""] * width)[:width]
    units = dict(zip(names, heading[below[0]], strict=False)) if below else {}
    return Layout(delimiter, tuple(names), units, max([header, *below]) + 1, _mark(typed, delimiter))


def _are_units(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    return 2 * sum(bool(_is_unit(cell)) for cell in cells) > len(cells)


def _holds_data(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether the supposed titles are samples, so that the supposed header is only a message amid data."""
    rows = [split_cells(line, delimiter) for line in lines]
    return sum(len(row) == width and all(map(_is_value, row)) for row in rows) > 1


def _mark(rows: list[list[str]], delimiter: str) -> Literal[".", ","] | None:
    marks = marks_shown(cell for row in rows for cell in row)
    if "," in marks:
        return ","
    return "." if marks or delimiter == "," else None
