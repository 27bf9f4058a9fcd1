"""Dates and times of day as seconds. The host's time zone plays no part."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.readers.table import Table
from softgate.edge.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_ARROW_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_STAMP = (
    r"^(?:(?P<date>.*?\d),?[ T_]+)?(?:(?P<hour>\d{1,3}):)?(?P<minute>\d\d?):(?P<second>\d\d(?:[.,]\d+)?)"
    r" ?(?P<half>[AaPp][Mm])? ?(?:Z|UTC|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
)
_DAY_S = 86_400.0


def read_dates(table: Table, name: str) -> tuple[NDArray[np.float64], float]:
    """A column of timestamps, durations or their text, as (rows,) seconds from its first value, and that value."""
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
    parts = pc.extract_regex(text, _STAMP)

    def number(part: str) -> NDArray[np.float64]:
        digits = pc.replace_substring(pc.struct_field(parts, part), ",", ".")
        return pc.utf8_lpad(digits, 1, "0").cast(pa.float64()).to_numpy()

    def word(part: str) -> NDArray:
        return pc.fill_null(pc.utf8_lower(pc.struct_field(parts, part)), "").to_numpy()

    half, hour, minute, second = word("half"), number("hour"), number("minute"), number("second")
    if (
        short := (word("hour") == "") & ((word("date") != "") | (half != ""))
    ).any():  # after a date, 14:03 is no mm:ss
        hour, minute, second = np.where(short, [minute, second, 0 * second], [hour, minute, second])
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    zone = np.where(word("sign") == "-", -1, 1) * (60 * number("zone_hour") + number("zone_minute"))
    days, first_day = _days(word("date"))
    seconds = 60 * (60 * hour + minute - zone) + second + _DAY_S * days
    unread = np.isnan(seconds) & pc.fill_null(pc.not_equal(text, ""), False).to_numpy()
    if unread.any():
        row = int(np.argmax(unread))
        raise table.refusal(
            row,
            name,
            f"{text[row].as_py()[:60]!r} is not a time. Write it as seconds or as 2024-05-31 14:00:00.005, "
            "or delete the row if it is not data.",
        )
    first = seconds[np.argmax(np.isfinite(seconds))]
    return seconds - first, first + _DAY_S * first_day


def _days(dates: NDArray) -> tuple[NDArray[np.float64], float]:
    """(rows,) days since the earliest date, NaN for text that is no date; and that date, in days since 1970."""
    import pandas as pd  # slow to import, and only dates written as text need it

    codes, distinct = pd.factorize(dates)

    def read(day_first: bool) -> "pd.Series":
        days = pd.Series(pd.to_datetime(distinct, format="mixed", dayfirst=day_first, errors="coerce"))
        return (days - pd.Timestamp(0)).dt.days

    # The order that keeps the days together is the one that keeps midnight smooth.
    days = min(read(False), read(True), key=lambda days: days.max() - days.min())
    first = 0.0 if days.isna().all() else float(days.min())
    since = days.to_numpy(np.float64, na_value=np.nan) - first
    return np.where((distinct == "") | (len(distinct) == 1), 0.0, since)[codes], first
