"""Dates and times of day, in Arrow's types or as text, read as seconds."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.readers.table import Table
from softgate.edge.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

DAY_S = 86_400.0

_ARROW_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_STAMP = (
    r"^(?:(?P<date>.*?\d),?[-_ T]+)??(?:(?P<hour>\d{1,3}):)?(?P<minute>\d\d?):(?P<second>\d\d?(?:[.,]\d+)?)"
    r" ?(?P<half>[AaPp][Mm])? ?(?:Z|[A-Z]{3,4}|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
)
# A stamp that was made for a file's name.
_IN_A_NAME = r"^(\d{4})-?(\d\d)-?(\d\d)[-_ T](\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?:[-_.,](\d+))?Z?$"
_RESPELLINGS = (
    (_IN_A_NAME, r"\1-\2-\3 \4:\5:\6.\70"),
    (r"^\[|\]$|^\d+ days?,? |日| @", ""),
    (r"年|月", "-"),
    (r"(?:UTC|GMT)?([-+]\d\d:?\d\d)(?: [A-Z]{3,4})?$", r"\1"),
    (r"(?i)([ap])\.\s?m\.$", r"\1m"),
    (r"^[A-Z][a-z]{2} (\w+ +\d+) ([\d:.]+) (\d{4})$", r"\1 \3 \2"),
    (r"( \d\d?)\.(\d\d)\.(\d\d(?:[.,]\d+)?)$", r"\1:\2:\3"),
    (r"(\d:\d\d?:\d\d?):(\d+)", r"\1.\2"),
)
_is_day = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}").fullmatch


def _first_cells(column: pa.ChunkedArray) -> list[str]:
    return [cell.strip() for cell in column[:1000].drop_null()[:9].to_pylist()]


def holds_dates(column: pa.ChunkedArray) -> bool:
    """Dates, times of day or durations."""
    if not pa.types.is_string(column.type):
        return pa.types.is_temporal(column.type)
    cells = _first_cells(column)
    return 2 * sum(
        bool(re.search(rf"\d:\d|\d \d\d?\.\d\d\.\d\d|{_IN_A_NAME}", cell)) for cell in cells
    ) > len(cells)


def holds_full_stamps(column: pa.ChunkedArray) -> bool:
    """Each with its day and its time of day."""
    if not pa.types.is_string(column.type):
        return pa.types.is_timestamp(column.type)
    cells = _first_cells(column)
    return bool(cells) and all(
        re.match(rf".*(?:\d[-/.]\w+[-/.]\d+|\d{{4}}),?[-_ T]+\d+:\d|{_IN_A_NAME}", each) for each in cells
    )


def holds_days(column: pa.ChunkedArray) -> bool:
    if not pa.types.is_string(column.type):
        return pa.types.is_date(column.type)
    return bool(cells := _first_cells(column)) and all(map(_is_day, cells))


def read_days(column: pa.ChunkedArray) -> NDArray[np.float64]:
    """(rows,) days since 1970, of a column that `holds_days`."""
    days, first = _days(pc.fill_null(pc.utf8_trim_whitespace(column.cast(pa.string())), "").to_numpy())
    return days + first


def read_dates(table: Table, name: str) -> tuple[NDArray[np.float64], float]:
    """Timestamps, durations or their text, as (rows,) seconds from the first value, and that value.

    The host's time zone has no effect.
    """
    column = table.column(name)
    if pa.types.is_string(column.type):
        return _read_text(table, name)
    if pa.types.is_date(column.type):
        raise InputError(
            f"{table.file.name}: the time column {name!r} holds dates with no time of day. "
            "Name another with --time, or ingest.time in params.yaml."
        )
    counts = column.cast(pa.int32() if pa.types.is_time32(column.type) else pa.int64())
    first, per_second = counts.drop_null()[0], _ARROW_UNITS[column.type.unit]
    elapsed = pc.subtract(counts, first).cast(pa.float64(), safe=False)
    return elapsed.to_numpy() / per_second, first.as_py() / per_second


def _read_text(table: Table, name: str) -> tuple[NDArray[np.float64], float]:
    text = pc.utf8_trim_whitespace(table.column(name))
    usual, first_cells = text, _first_cells(text)
    for pattern, spelling in _RESPELLINGS:
        if any(re.search(pattern, cell) for cell in first_cells):
            usual = pc.replace_substring_regex(usual, pattern, spelling)
    parts = pc.extract_regex(usual, _STAMP)

    def number(part: str) -> NDArray[np.float64]:
        digits = pc.replace_substring(pc.struct_field(parts, part), ",", ".")
        return pc.utf8_lpad(digits, 1, "0").cast(pa.float64()).to_numpy()

    def word(part: str) -> NDArray:
        return pc.fill_null(pc.utf8_lower(pc.struct_field(parts, part)), "").to_numpy()

    half, hour, minute, second = word("half"), number("hour"), number("minute"), number("second")
    # After a date, 14:03 is hours and minutes.
    if (short := (word("hour") == "") & ((word("date") != "") | (half != ""))).any():
        hour, minute, second = np.where(short, [minute, second, 0 * second], [hour, minute, second])
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    zone = np.where(word("sign") == "-", -1, 1) * (60 * number("zone_hour") + number("zone_minute"))
    days, first_day = _days(word("date"))
    seconds = 60 * (60 * hour + minute - zone) + second + DAY_S * days
    unread = np.isnan(seconds) & pc.fill_null(pc.not_equal(text, ""), False).to_numpy()
    if unread.any():
        row = int(np.argmax(unread))
        raise table.refusal(
            row,
            name,
            f"{text[row].as_py()[:60]!r} is not a time. Write it as seconds or as 2024-05-31 14:00:00.005, "
            "or begin the row with # if it is not data.",
        )
    first = seconds[np.argmax(np.isfinite(seconds))]
    return seconds - first, first + DAY_S * first_day


def _days(dates: NDArray) -> tuple[NDArray[np.float64], float]:
    """(rows,) days since the earliest date, NaN for text that is no date; and that date, in days since 1970."""
    import pandas as pd  # slow to import, and only dates written as text need it

    codes, distinct = pd.factorize(dates)

    def read(**order: bool) -> "pd.Series":
        days = pd.Series(pd.to_datetime(distinct, format="mixed", errors="coerce", **order))
        return (days - pd.Timestamp(0)).dt.days

    # Of month, day or year first, the order that keeps the dates closest together gives no jump at midnight.
    days = min(read(), read(dayfirst=True), read(yearfirst=True), key=lambda days: days.max() - days.min())
    first = 0.0 if days.isna().all() else float(days.min())
    since = days.to_numpy(np.float64, na_value=np.nan) - first
    return np.where((distinct == "") | (len(distinct) == 1), 0.0, since)[codes], first
