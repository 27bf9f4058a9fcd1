"""Text cells that hold more than a number, or less: a unit after it, a list, or a word for "no reading"."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.readers.numbers import MISSING, BadCell, is_number, parse_numbers
from softgate.components.logs.settings import DecimalMark

# What instruments, historians, spreadsheets and C libraries write where they have no reading.
_NO_READING = (
    r"(?i)^(?:[-+]?(?:ovf|over|under|o\.?l\.?|ovld|ovr|nan(?:\(\w*\))?|1\.#\w+)|#[a-z/0]+[!?]?|[-*#?_.\x{2014}]+|n\.?[a/]\.?a?\.?"
    r"|(?:over|under) ?(?:range|flow|load)?|out of \w+|(?:bad|err|error|fail|failed|fault|invalid)\b.*|.*\btime ?d?out"
    r"|.*\b(?:fail|failed|failure|error)|no ?(?:data|value|reading|sample|signal|result)|not? connect\w*|missing|lost"
    r"|occluded|offline|shutdown|intf shut|scan off|pt created|configure|unknown|unavailable|undefined|nil|none|null"
    r"|open(?: tc| circuit)?|burn ?out|disconnected|uncertain|questionable)$"
)
is_no_reading = re.compile(_NO_READING.replace(r"\x{2014}", "\u2014")).match
_REPEATS = 3  # a word that a column of numbers has this often is a status, and not a slip of the hand

_PREFIXES = {
    "n": 1e-9,
    "µ": 1e-6,
    "μ": 1e-6,
    "u": 1e-6,
    "m": 1e-3,
    "c": 1e-2,
    "h": 1e2,
    "k": 1e3,
    "M": 1e6,
    "G": 1e9,
}
_SCALED = r"Pa|bar|V|A|N|Nm|W|J|Hz|T|g|m|s|rad|[lL]|Ω|[Oo]hms?"
_OTHERS = r"psi[ag]?|mmHg|atm|lbf?|in|ft|rpm|deg(?:rees|[CF])?|sec|min|°[CF]?|[CFK]|%(?:H|RH)?"
_UNIT = rf"(?:[{''.join(_PREFIXES)}]?(?:{_SCALED})|{_OTHERS})(?:/[a-z]+\^?[2²]?)?"
_QUANTITY = rf"^(?P<number>[-+\x{{2212}}]?[\d.,]*\d(?:[eE][-+]?\d+)?)[ \x{{a0}}\x{{202f}}]?(?P<unit>{_UNIT})$"
is_quantity = re.compile(re.sub(r"\\x\{(\w+)\}", lambda code: chr(int(code[1], 16)), _QUANTITY)).match
_prefixed = re.compile(rf"([{''.join(_PREFIXES)}])((?:{_SCALED})(?:/.*)?)").fullmatch

_LIST = r"(?s)^\s*(?:[\w.]+\((?:'\w', )?)?[\[({].*[\])}]\s*$"
_WRAPPINGS = r",\s*\w+=[^\]]*$|'\w',|[A-Za-z_][\w.]*\(|[\[\](){}]"


class Readings(NamedTuple):
    values: NDArray[np.float64]
    """(rows,), NaN where there is no reading."""
    words: Counter[str]
    """Those that stood for no reading."""
    units: tuple[str, ...] = ()
    """Those in the cells. The values are all in the first."""


def parse_readings(column: pa.ChunkedArray, mark: DecimalMark | None) -> Readings:
    """Text as numbers. It raises `BadCell` for a cell that is neither a reading nor a word for the lack of one."""
    text = pc.utf8_trim_whitespace(column)
    odd = pc.value_counts(text.filter(pc.match_substring_regex(text, r"^\D+$|[^\d\s.,'eE+-]|^1\.#")))
    counts = Counter(dict(zip(odd.field(0).to_pylist(), odd.field(1).to_pylist(), strict=True)))
    words = Counter(
        {
            word: count
            for word, count in counts.items()
            if not (word in MISSING or is_number(word) or is_quantity(word))
            and (is_no_reading(word) or (_REPEATS <= count < len(text) / 2 and not re.search(r"\d", word)))
        }
    )
    if words:
        text = pc.if_else(pc.is_in(text, pa.array(words)), None, text)
    if not any(map(is_quantity, counts)):
        return Readings(parse_numbers(text, mark), words)
    parts = pc.extract_regex(text, _QUANTITY)
    values, own = (
        parse_numbers(pc.coalesce(pc.struct_field(parts, "number"), text), mark),
        pc.struct_field(parts, "unit"),
    )
    found = pc.value_counts(own.drop_null()).to_pylist()
    units = tuple(each["values"] for each in sorted(found, key=lambda each: -each["counts"]))
    for unit in units[1:]:  # a dashboard scales each value to a prefix of its own
        (size, base), (usual, usual_base) = _in_base_units(unit), _in_base_units(units[0])
        rows = pc.fill_null(pc.equal(own, unit), False).to_numpy()
        if base != usual_base:
            raise BadCell(
                int(rows.argmax()), f"it is in {unit}, and most cells are in {units[0]}. Use one unit."
            )
        values = np.where(rows, values * (size / usual), values)
    return Readings(values, words, units)


def _in_base_units(unit: str) -> tuple[float, str]:
    found = _prefixed(unit)
    return (_PREFIXES[found[1]], found[2]) if found else (1.0, unit)


def split_lists(column: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """A column for each item of cells such as `[1.5, 2]`. Empty unless all are lists of numbers, and equally long."""
    first = [cell for cell in column[:1000].drop_null()[:5].to_pylist() if cell.strip()]
    if not first or not all(re.match(_LIST, cell) for cell in first):
        return []
    bare = pc.utf8_trim_whitespace(
        pc.replace_substring_regex(pc.replace_substring_regex(column, _WRAPPINGS, " "), "[,;]", " ")
    )
    items = pc.utf8_split_whitespace(pc.if_else(pc.is_in(bare, pa.array(MISSING)), None, bare))
    lengths = pc.unique(pc.list_value_length(items).drop_null()).to_pylist()
    cells = pc.list_flatten(items[:1000]).to_pylist()
    if len(lengths) != 1 or not all(is_number(cell) or cell in MISSING for cell in cells):
        return []
    return [pc.list_element(items, index) for index in range(lengths[0])]
