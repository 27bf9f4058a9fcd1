"""LabVIEW's text measurement files: a file header, then segments that may each have a header of their own."""

import re
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_time_name
from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.layout import Layout
from softgate.components.logs.readers.rows import read_lines
from softgate.components.logs.readers.table import Contents, Stamps, Table, numbered_apart
from softgate.edge.errors import InputError

FORMAT = "LabVIEW measurement file"

_END, _X, _COMMENT = "***End_of_Header***", "X_Value", "Comment"
_INVALID = (
    r"(?i)lost (?:comm|conn|sig)|(?:communication|connection|signal) lost|no signal|timed? ?out|disconnected"
)
_is_data = re.compile(r"[,\t]*(?:[-+.\d]|NaN|Inf)").match


@dataclass
class _Segment:
    header: dict[str, list[str]]
    """A value for each data column."""
    rows: int = 0

    def number(self, key: str, column: int) -> float:
        """The channel's own value, else the one before it."""
        given = [cell for cell in self.header.get(key, [])[: column + 1] if cell]
        return float(given[-1].replace(",", ".")) if given else np.nan

    @property
    def started_s(self) -> float:
        day, time = (self.header.get(key, [""])[0] for key in ("Date", "Time"))
        if not re.fullmatch(r"\d{4}/\d\d/\d\d \d\d:\d\d:[\d.,]+", f"{day} {time}"):
            return 0.0
        hours, minutes, seconds = map(float, time.replace(",", ".").split(":"))
        return 60 * (60 * (24 * date(*map(int, day.split("/"))).toordinal() + hours) + minutes) + seconds


@dataclass
class _Part:
    """Consecutive segments with the same columns."""

    names: list[str]
    segments: list[_Segment] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)


def matches(file: LogFile) -> bool:
    return any(line.startswith("LabVIEW Measurement") for line in text.opening(file)[:1])


def read(file: LogFile) -> Contents:
    head = "\n".join(text.first_lines(file, 40)).partition(_END)[0]
    declared = dict(re.findall(r"(?m)^(\w+)[\t,](.[^\t,\n]*)", head))
    delimiter = "," if declared.get("Separator") == "Comma" else "\t"
    layout = Layout(
        delimiter, (), {}, 0, "," if declared.get("Decimal_Separator") == "," else ".", padded=True
    )
    with file.refusing_damage(FORMAT):
        parts = [part for part in _parts(file, delimiter) if part.lines]
        return Contents([table for part in parts for table in _tables(file, part, layout)])


def _parts(file: LogFile, delimiter: str) -> list[_Part]:
    parts: list[_Part] = []
    header: dict[str, list[str]] = {}
    special = False
    for number, line in enumerate(text.lines(file), start=1):
        if line.startswith(("***Start_Special***", "***End_Special***")):
            special = "Start" in line
        elif special:
            continue
        elif parts and _is_data(line):
            parts[-1].lines.append(line.replace('"', "'"))  # the format has no quoting
            parts[-1].numbers.append(number)
            parts[-1].segments[-1].rows += 1
        elif (cells := [cell.strip() for cell in line.split(delimiter)])[0] == _X:
            if not parts or parts[-1].names != cells:
                parts.append(_Part(cells))
            parts[-1].segments.append(_Segment(header))
            header = {}
        else:
            header[cells[0]] = cells[1:]
    return parts


def _tables(file: LogFile, part: _Part, layout: Layout) -> list[Table]:
    """One for each time column; or, where those are blank, for each interval."""
    header = part.segments[0].header
    if other := set(header.get("X_Dimension", ())) - {"", "Time"}:
        raise InputError(
            f"{file.name} is a measurement over {min(other)}, not over time. Give a log of samples."
        )
    names = numbered_apart(part.names)
    units = dict(zip(names[1:], header.get("Y_Unit_Label", ()), strict=False))
    whole = read_lines(file, part.lines, part.numbers, replace(layout, names=tuple(names), units=units))
    whole = _without_invalid_readings(whole)
    groups: dict[tuple[str, float], list[int]] = {}
    for index, name in enumerate(names):
        if part.names[index] == _X:
            clock, blank = name, whole.column(name).null_count == len(whole)
        elif name and name != _COMMENT:
            step = np.nan_to_num(part.segments[0].number("Delta_X", index - 1)) if blank else -1.0
            groups.setdefault((clock, step), []).append(index)
    tables: list[Table] = []
    for (clock, step), indices in groups.items():
        own = [names[index] for index in indices] + [_COMMENT] * (_COMMENT in whole.names and not tables)
        table = replace(whole.keeping(own), notes=() if tables else whole.notes)
        if step < 0:
            table = replace(table, stamps=Stamps(_X, whole.numbers(clock)))
        # An interval of 1 is the default for untimed values.
        elif step > 0 and step != 1 and not any(map(is_time_name, own)):
            filled = np.any([whole.column(names[index]).is_valid() for index in indices], axis=0)
            table = replace(table, stamps=Stamps("X0 and Delta_X", _counted(part, indices[0] - 1, filled)))
        tables.append(table)
    return tables


def _counted(part: _Part, column: int, filled: NDArray[np.bool_]) -> NDArray[np.float64]:
    """(rows,) seconds. A segment's start is in its X0 if those advance, and otherwise in its time of day."""
    starts = np.nan_to_num([segment.number("X0", column) for segment in part.segments])
    if not np.ptp(starts):
        starts = starts + [segment.started_s - part.segments[0].started_s for segment in part.segments]
    pieces, first = [], 0
    for segment, start in zip(part.segments, starts, strict=True):
        seconds = start + np.arange(segment.rows) * segment.number("Delta_X", column)
        # A slower channel has fewer rows than its segment.
        used = np.logical_or.accumulate(filled[first : first + segment.rows][::-1])[::-1]
        pieces.append(np.where(used, seconds, np.nan))
        first += segment.rows
    return np.concatenate(pieces)


def _without_invalid_readings(table: Table) -> Table:
    if _COMMENT not in table.names:
        return table
    comments = table.column(_COMMENT)
    if not pa.types.is_string(comments.type):
        return table.keeping([name for name in table.names if name != _COMMENT])
    invalid = pc.fill_null(pc.match_substring_regex(comments, _INVALID), False)
    if not (count := pc.sum(invalid).as_py()):
        return table
    columns = tuple(
        column if name.startswith((_X, _COMMENT)) else pc.if_else(invalid, None, column)
        for name, column in zip(table.names, table.columns, strict=True)
    )
    note = (
        f"rows marked {comments.filter(invalid)[0].as_py()[:40]!r}, whose readings count as missing: {count}"
    )
    return replace(table, columns=columns, notes=(*table.notes, note))
