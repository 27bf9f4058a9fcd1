"""Streams with clocks of their own as one table: a row for each moment at which any has a sample.

Nothing is interpolated or moved. A cell is blank where its stream has no sample.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from softgate.components.logs import timeline
from softgate.components.logs.clock import Clock
from softgate.components.logs.names import is_counter_name
from softgate.components.logs.readers.limits import check_shape
from softgate.components.logs.readers.table import Table, holds_numbers
from softgate.components.logs.settings import Hints
from softgate.edge.errors import InputError

_PER_UNIT = 1e6  # keys that agree within a microsecond are one moment
_COARSE_CLOCK = 0.2
_SLACK_S = 1.0


class _Piece(NamedTuple):
    """One stream's rows between two restarts, in order."""

    rows: NDArray[np.int64]
    keys: NDArray[np.int64]


def join(
    name: str,
    streams: Sequence[Table],
    clocks: Sequence[Clock | None],
    columns: Sequence[str],
    labels: Sequence[str],
    hints: Hints,
) -> tuple[Table, Clock | None]:
    timed = [clock for clock in clocks if clock]
    on_time = len(timed) == len(clocks) and _meet(timed)
    if on_time:
        key, keys = "time", [clock.seconds + (clock.origin_s - timed[0].origin_s) for clock in timed]
    else:
        key, keys = _counters(name, streams, timed)
    pieces = [_pieces(stream, own) for stream, own in zip(streams, keys, strict=True)]
    if len(counts := {len(own) for own in pieces}) > 1:
        raise InputError(
            f"{name}: {key} starts again {min(counts) - 1} times in one stream and {max(counts) - 1} times in "
            "another, so they cannot be joined. Save each run apart."
        )
    moments = [np.unique(np.concatenate([each.keys for each in own])) for own in zip(*pieces, strict=True)]
    starts, merged = np.cumsum([0, *map(len, moments)]), np.concatenate(moments) / _PER_UNIT
    check_shape(name, len(merged), len(columns))

    joined: dict[str, pa.ChunkedArray] = {}
    seconds = merged if on_time else None
    for stream, clock, own in zip(streams, clocks, pieces, strict=True):
        latest, fresh = map(np.concatenate, zip(*map(_latest, own, moments), strict=True))
        for column in stream.names:
            if column in columns:
                joined[column] = pa.chunked_array([np.where(fresh, stream.numbers(column)[latest], np.nan)])
            elif column in labels:
                joined.setdefault(column, stream.column(column).take(latest))
        if seconds is None and clock:
            spans = (slice(*ends) for ends in pairwise(starts))
            seconds = np.concatenate(
                [_times(merged[at], fresh[at], clock.seconds[latest[at]]) for at in spans]
            )
    if seconds is None and hints.rate_hz:
        seconds = (merged - merged[0]) / (np.nan_to_num(timeline.usual_step(merged), nan=1.0) * hints.rate_hz)

    notes = [note for own in (*(s.notes for s in streams), *(c.notes for c in timed)) for note in own]
    if swapped := sum(int(np.sum(np.diff(piece.rows) < 0)) for own in pieces for piece in own):
        notes.append(f"rows out of order were sorted by {key}: {swapped}")
    if repeated := sum(int(np.sum(np.diff(piece.keys) == 0)) for own in pieces for piece in own):
        notes.append(f"repeated rows that count once: {repeated}")
    table = Table(
        replace(streams[0].file, name=name),
        tuple(joined),
        tuple(joined.values()),
        locate=lambda row: f"at {key} {merged[row]:g}",
        notes=(*dict.fromkeys(notes), f"streams that are joined on {key}: {len(streams)}"),
        trials=tuple(starts[1:-1].tolist()),
    )
    return table, None if seconds is None else Clock(key, seconds - seconds[0])


def _meet(clocks: Sequence[Clock]) -> bool:
    """Whether each overlaps the longest. One sample alone may come long before, as a latched command does."""
    spans = [
        clock.origin_s + np.array([np.nanmin(clock.seconds), np.nanmax(clock.seconds)]) for clock in clocks
    ]
    first, last = max(spans, key=np.ptp)
    return all(start <= last + _SLACK_S and (end >= first - _SLACK_S or start == end) for start, end in spans)


def _counters(
    name: str, streams: Sequence[Table], timed: Sequence[Clock]
) -> tuple[str, list[NDArray[np.float64]]]:
    for column in filter(is_counter_name, streams[0].names):
        if all(column in stream.names and holds_numbers(stream.column(column)) for stream in streams):
            values = [stream.numbers(column) for stream in streams]
            paces = [
                c.seconds[-1] / np.ptp(each) for c, each in zip(timed, values, strict=False) if np.ptp(each)
            ]
            own_rows = (
                len(timed) == len(streams) and paces and max(paces) > 1.1 * min(paces)
            )  # each counts for itself
            if not own_rows and all(np.sum(np.diff(each) > 0) >= 0.9 * (len(each) - 1) for each in values):
                return column, values
    one_file = len({stream.name for stream in streams}) == 1
    if one_file and len(timed) < len(streams) and len(set(map(len, streams))) == 1:
        return "row", [np.arange(len(stream), dtype=np.float64) for stream in streams]
    cause = (
        "their clocks do not overlap" if len(timed) == len(streams) else "not all of them have a time column"
    )
    raise InputError(
        f"{name}: the channels lie in {len(streams)} streams that cannot be joined, since {cause} and they share "
        "no counter. Give them a common clock or a column such as frame, and name it with --time or ingest.time."
    )


def _pieces(stream: Table, keys: NDArray[np.float64]) -> list[_Piece]:
    rows = np.flatnonzero(np.isfinite(keys))
    if not len(rows):
        raise InputError(f"{stream.name}: no row has a time. Fill the column in, or remove it.")
    starts = timeline.find_restarts(keys[rows]) | np.isin(rows, stream.trials)
    pieces = []
    for own in np.split(rows, np.flatnonzero(starts[1:]) + 1):
        own = own[np.argsort(keys[own], kind="stable")]
        moments = keys[own]
        if np.sum(np.diff(moments) == 0) > _COARSE_CLOCK * len(own) and np.ptp(moments):
            moments = timeline.spread_stamps(moments, timeline.usual_step(moments))
        pieces.append(_Piece(own, np.rint(moments * _PER_UNIT).astype(np.int64)))
    return pieces


def _latest(piece: _Piece, moments: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """(moments,) the stream's latest row, and whether it is of that very moment."""
    places = np.maximum(np.searchsorted(piece.keys, moments, side="right") - 1, 0)
    return piece.rows[places], piece.keys[places] == moments


def _times(
    counts: NDArray[np.float64], known: NDArray[np.bool_], seconds: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The time of each count, from the one stream that has both."""
    known = known & np.isfinite(seconds)
    return timeline.extended(counts, counts[known], seconds[known])
