"""Numbers as people and spreadsheets spell them: decimal commas, thousands marks, words for "missing"."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.settings import DecimalMark

MISSING = ("", "NaN", "nan", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None")
SET_MARK = "Say which is the decimal mark with --decimal, or ingest.decimal in params.yaml."

_MINUS = "\u2212"
_SPACERS = " '\u00a0\u202f\u2019"
_WORDS = {"true": "1", "false": "0", "\u221e": "inf", "-\u221e": "-inf"}


def _spelling(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACERS}][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+{_MINUS}]?[0-9]+)?"
    return rf"^[-+{_MINUS}]?(?:{digits}|(?i:inf|infinity))$"


_WITH_POINT, _WITH_COMMA = _spelling(".", ","), _spelling(",", ".")
_GROUPED = r"^-?[1-9]\d{0,2}(?:\.\d{3}){2,}$"
has_grouping_dots = re.compile(_GROUPED).match
_is_point, _is_comma = re.compile(_WITH_POINT).match, re.compile(_WITH_COMMA).match


class BadCell(ValueError):
    """A cell that is no number. The message gives the cause and the remedy."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def is_number(cell: str) -> bool:
    return bool(_is_point(cell) or _is_comma(cell)) or cell.lower() in _WORDS


def mark_shown(cells: Iterable[str]) -> DecimalMark | None:
    """The decimal mark that the cells prove: 0,5 proves the comma, and neither 1,500 nor 1.003.000 proves any."""
    commas = points = 0
    for cell in cells:
        point, comma = bool(_is_point(cell)), bool(_is_comma(cell))
        commas, points = commas + (comma and not point and "," in cell), points + (point and not comma)
    return "," if commas > points else "." if points else None


def parse_numbers(column: pa.ChunkedArray, file_mark: DecimalMark | None) -> NDArray[np.float64]:
    """Text as (rows,) numbers. The column's own cells decide its decimal mark, and failing that its file."""
    logged = pc.utf8_trim_whitespace(column)
    text = pc.if_else(pc.is_in(logged, pa.array(MISSING)), None, logged)
    words = pc.take(pa.array(_WORDS.values()), pc.index_in(pc.utf8_lower(text), pa.array(_WORDS.keys())))
    text = pc.coalesce(words, text)
    text = _ungrouped(text, file_mark)
    point, comma = (_fits(text, spelling) for spelling in (_WITH_POINT, _WITH_COMMA))

    if not (point | comma).all():
        row = int(np.argmin(point | comma))
        raise BadCell(
            row,
            f"{_shown(logged, row)} is not a number. Correct the cell, or leave it blank if there was no reading.",
        )
    if not point.all() and not comma.all():
        first, row = sorted((int(np.argmin(point)), int(np.argmin(comma))))
        raise BadCell(
            row,
            f"{_shown(logged, row)} has another decimal mark than {_shown(logged, first)} above it. "
            "Use one decimal mark throughout.",
        )
    mark = file_mark if point.all() and comma.all() else "." if point.all() else ","
    if mark is None and (row := pc.index(pc.match_substring(text, ","), True).as_py()) >= 0:
        raise BadCell(
            row,
            f"the comma in {_shown(logged, row)} may be a decimal mark or a thousands mark. " + SET_MARK,
        )
    text = pc.replace_substring_regex(text, f"[{'.' if mark == ',' else ','}{_SPACERS}]", "")
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), _MINUS, "-")
    return pc.cast(text, pa.float64()).to_numpy()


def _ungrouped(text: pa.ChunkedArray, file_mark: DecimalMark | None) -> pa.ChunkedArray:
    """A spreadsheet that takes the point in 1003.000 for a thousands mark saves it as 1.003.000.

    That has happened if the column also holds a number such as 0.000, or has a dot in every cell of a file of points.
    """
    grouped = pc.fill_null(pc.match_substring_regex(text, _GROUPED), False)
    if file_mark == "," or not pc.any(grouped).as_py():
        return text
    proven = (_fits(text, _WITH_POINT) & ~_fits(text, _WITH_COMMA)).any()
    if not (proven or (file_mark == "." and _fits(text, r"\.").all())):
        return text
    digits = pc.replace_substring(text, ".", "")
    return pc.if_else(grouped, pc.replace_substring_regex(digits, r"(\d{3})$", r".\1"), text)


def _fits(text: pa.ChunkedArray, spelling: str) -> NDArray[np.bool_]:
    return pc.fill_null(pc.match_substring_regex(text, spelling), True).to_numpy()


def _shown(column: pa.ChunkedArray, row: int) -> str:
    return repr(column[row].as_py()[:60])
