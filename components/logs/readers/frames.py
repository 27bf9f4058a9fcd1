"""Rows and time for formats that count frames or samples at a stated rate."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.numbers import is_number
from softgate.components.logs.readers.table import Stamps

_ROUNDING_S = 0.00101


def frame_blocks(file: LogFile, start: int) -> Iterator[bytes]:
    """The lines from `start`. A line of delimiters alone is a frame with no readings, and one of spaces is none."""
    return (re.sub(rb"\n +(?=\n)", b"\n", block) for block in text.blocks(file, start))


def stated_rate(cell: str) -> float | None:
    """In Hz, if a header's cell holds one."""
    rate_hz = (
        float(cell.replace(",", ".")) if is_number(cell) and cell.strip("0123456789eE+-") in ".," else 0.0
    )
    return rate_hz if rate_hz > 0 else None


def steady_stamps(source: str, rows: int, rate_hz: float, origin_s: float = 0.0) -> Stamps:
    return Stamps(source, np.arange(rows, dtype=np.float64) / rate_hz, origin_s)


def frame_stamps(
    frames: NDArray[np.float64], seconds: NDArray[np.float64], rates: Sequence[str], column: str
) -> Stamps:
    """Frame ÷ rate, which undoes rounding to a millisecond, if one of `rates` fits the time in `column`."""
    for rate_hz in filter(None, map(stated_rate, rates)):
        exact = (frames - frames[0]) / rate_hz
        if np.isfinite(seconds[0]) and np.all(
            np.abs(exact + seconds[0] - seconds) <= _ROUNDING_S + 1e-6 * exact
        ):
            return Stamps("frame ÷ rate", exact, seconds[0])
    return Stamps(column, seconds)
