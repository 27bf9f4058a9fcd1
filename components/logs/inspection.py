"""What one log holds, as Softgate understands it."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from softgate.components.logs.clock import find_clock
from softgate.components.logs.readers.formats import read_table
from softgate.components.logs.readers.numerals import MISSING, is_number
from softgate.components.logs.readers.table import is_numeric, listing
from softgate.components.logs.recording import read_recording
from softgate.components.logs.settings import HOLE_S
from softgate.components.logs.timeline import round_rate
from softgate.edge.errors import InputError


@dataclass(frozen=True)
class ChannelSummary:
    min: float | None
    max: float | None
    missing: int
    """Rows with no finite value."""


@dataclass(frozen=True)
class LogSummary:
    rows: int
    rate_hz: float | None
    duration_s: float | None
    """Operating time: holes are left out, and each row counts for one period."""
    channels: dict[str, ChannelSummary]
    time: str | None
    """The time column."""
    episodes: int
    notes: tuple[str, ...]
    """What was repaired, inferred or left out."""

    def to_json(self) -> dict[str, object]:
        return {
            "rows": self.rows,
            "rate_hz": self.rate_hz,
            "duration_s": self.duration_s,
            "channels": {name: asdict(channel) for name, channel in self.channels.items()},
        }


def inspect_log(path: Path, time: str | None = None, rate_hz: float | None = None) -> LogSummary:
    """Summarise every column of numbers, at the log's own rate. `rate_hz` stands in for a missing clock."""
    if rate_hz is not None and not 0 < rate_hz < np.inf:
        raise InputError(f"The rate is {rate_hz:g} Hz. Give a positive number.")
    table = read_table(path, str(path))
    clock = find_clock(table, time, None, rate_hz)
    others = [name for name in table.names if clock is None or name != clock.column]
    names = [name for name in others if _holds_numbers(table.column(name))]
    if not names:
        raise InputError(
            f"{path} has no columns of numbers to use as channels. Its columns are {listing(table.names)}."
        )
    recording = read_recording(table, names, (), clock, None, HOLE_S)
    duration_s = None
    if recording.seconds is None:
        duration_s = len(recording.sensors) / rate_hz if rate_hz else None
    elif recording.rate_hz:
        rate_hz = round_rate(recording.rate_hz)
        spans = (recording.seconds[run.stop - 1] - recording.seconds[run.start] for run in recording.runs)
        duration_s = round(float(sum(spans)) + len(recording.runs) / rate_hz, 6)
    text = [name for name in others if name not in names]
    return LogSummary(
        rows=len(recording.sensors),
        rate_hz=rate_hz,
        duration_s=duration_s,
        channels={name: _summarise(values) for name, values in zip(names, recording.sensors.T, strict=True)},
        time=clock.column if clock else None,
        episodes=len(recording.runs),
        notes=recording.notes + ((f"columns that do not hold numbers: {listing(text)}",) if text else ()),
    )


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    """A column of mostly numbers counts, so that its stray text is reported rather than hidden."""
    if not pa.types.is_string(column.type):
        return is_numeric(column)
    cells = [cell.strip() for cell in column.drop_null()[:1000].to_pylist()]
    cells = [cell for cell in cells if cell not in MISSING]
    return 2 * sum(map(is_number, cells)) >= len(cells)


def _summarise(values: NDArray[np.float64]) -> ChannelSummary:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return ChannelSummary(None, None, len(values))
    return ChannelSummary(float(finite.min()), float(finite.max()), len(values) - len(finite))
