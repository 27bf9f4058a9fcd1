"""From one log's rows to control ticks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode, Origin, latest_values
from softgate.components.logs.ingest import timestamps
from softgate.components.logs.ingest.streams import StreamRows
from softgate.components.logs.ingest.timestamps import Clock, Run, count_ticks, extended, usual_step
from softgate.components.logs.readers.table import Table
from softgate.edge.errors import InputError

# A log this close to the control rate was written by the control loop itself, one row in each cycle.
_SAME_RATE, _NEAR_RATE = 0.03, 0.3
# In samples. It keeps a command with the readings that it was computed from, a moment before.
_JITTER = 0.25

# Above this share of repeated stamps the clock is coarser than the log; below it, rows were repeated.
_COARSE_CLOCK = 0.2
# A log that would be stretched further than this has its time in another unit than it was read in.
_MOST_TICKS_PER_ROW = 200


def leading_rows(
    seconds: NDArray[np.float64], present: NDArray[np.bool_], rate_hz: float
) -> NDArray[np.bool_]:
    """(rows,) true for the stream that defines the ticks: one at the control rate, or else the fullest.

    `present` is (rows, channels). All rows lead, unless some lie between that stream's samples.
    """
    counts, everything = present.sum(axis=0), np.ones(len(seconds), np.bool_)
    fullest = np.argsort(-counts, kind="stable")[np.diff(np.sort(counts)[::-1], prepend=-1) != 0]
    masks = (present[:, channel] for channel in fullest if counts[channel] > 2)
    at_rate = (mask for mask in masks if abs(usual_step(seconds[mask]) * rate_hz - 1) < _NEAR_RATE)
    mask = next(at_rate, present[:, fullest[0]])
    if mask.all() or mask.sum() < 3:
        return everything
    steps = np.diff(seconds[mask])
    around = steps[(np.cumsum(mask)[~mask] - 1).clip(0, len(steps) - 1)]
    return mask if np.mean(around < 1.5 * usual_step(seconds[mask])) > 0.5 else everything


def assign_ticks(
    seconds: NDArray[np.float64],
    leading: NDArray[np.bool_],
    repeats: NDArray[np.bool_],
    runs: list[Run],
    rate_hz: float,
) -> list[NDArray[np.int64]]:
    """For each run, (rows,) the first tick at which each row is known; -1 for rows after the last tick.

    No tick sees the future: a row counts from the tick at or after its stamp. If the `leading` rows come at the control
    rate, each except the `repeats` has a tick, however its stamp jitters or drifts. Otherwise the grid is even.
    """
    places = clocks = [(seconds[run.rows] - seconds[run.start]) * rate_hz for run in runs]
    step = usual_step(seconds[leading]) * rate_hz
    tolerance = _JITTER * (step if step < 1 else 1.0)
    if abs(step - 1) < _NEAR_RATE:
        counted = [
            _counted(clock, leading[r.rows], repeats[r.rows]) for r, clock in zip(runs, clocks, strict=True)
        ]
        elapsed = sum(clock[-1] for clock in clocks)
        slack = _SAME_RATE * elapsed + 0.75 * math.sqrt(len(runs))
        if abs(sum(each[-1] - each[0] for each in counted) - elapsed) <= slack:
            places = counted
    ticks = [np.ceil(each - tolerance).astype(np.int64) for each in places]
    return [
        np.where((own > each[-1] + 2 * tolerance) & (own > own[0]), -1, own - own[0])
        for own, each in zip(ticks, places, strict=True)
    ]


def _counted(
    clock: NDArray[np.float64], leading: NDArray[np.bool_], repeats: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """(rows,) in ticks: whole ones for the leading rows, and the others between them."""
    if not leading.any():
        return clock
    new = ~repeats[leading] | (np.diff(clock[leading], prepend=-1) > 0)
    ticks = count_ticks(clock[leading][new])[np.cumsum(new) - 1].astype(np.float64)
    if leading.all():
        return ticks
    places = extended(clock, clock[leading], ticks)
    places[leading] = ticks
    return np.maximum.accumulate(places)


def latest_at_ticks(values: NDArray[np.float64], ticks: NDArray[np.int64]) -> NDArray[np.float64]:
    """(rows, channels) as (ticks, channels): each channel's latest value in the tick, or NaN if none came."""
    if ticks[-1] == len(ticks) - 1 and np.all(np.diff(ticks) == 1):
        return values
    result = np.full((int(ticks.max()) + 1, values.shape[1]), np.nan)
    for channel in range(values.shape[1]):
        rows = np.flatnonzero(~np.isnan(values[:, channel]) & (ticks >= 0))
        rows = rows[np.diff(ticks[rows], append=-1) != 0]
        result[ticks[rows], channel] = values[rows, channel]
    return result


@dataclass(frozen=True)
class Recording:
    """One log's chosen channels, sorted by time and cut into runs, still at the log's own rate."""

    name: str
    digest: str
    sensors: NDArray[np.float64]
    """(rows, sensors)"""
    commands: NDArray[np.float64]
    """(rows, commands)"""
    seconds: NDArray[np.float64] | None
    """(rows,), rising within each run; None when the log has no time column."""
    table_rows: NDArray[np.int64]
    """(rows,) where each stood in the table, before empty rows were dropped and the rest were sorted."""
    runs: list[Run]
    rate_hz: float | None
    """How often its fastest channel was logged; None when that is unknown."""
    notes: tuple[str, ...]

    def episodes(self, rate_hz: float) -> list[Episode]:
        """One episode for each run, at the control rate."""
        if self.rate_hz and rate_hz > _MOST_TICKS_PER_ROW * self.rate_hz:
            raise InputError(
                f"{self.name}: by its time column it has {self.rate_hz:.3g} rows a second, far below the "
                f"control rate of {rate_hz:g} Hz. Correct the rate, or ingest.time_unit in params.yaml."
            )
        episodes = []
        in_force = np.full(self.commands.shape[1], np.nan)
        for run, ticks in zip(self.runs, self._ticks(rate_hz), strict=True):
            logged = self.commands[run.rows]
            if run.after_hole and np.isnan(logged[0]).any():
                logged = np.vstack([latest_values(np.vstack([in_force, logged[0]])), logged[1:]])
            in_force = latest_values(logged)
            sensors = latest_at_ticks(self.sensors[run.rows], ticks)
            rows = run.start + np.searchsorted(ticks[ticks >= 0], np.arange(len(sensors)), side="right") - 1
            origin = Origin(self.digest, run.start, run.stop, rows)
            episodes.append(Episode(self.name, sensors, latest_at_ticks(logged, ticks), origin))
        return episodes

    def elapsed(self, rate_hz: float) -> NDArray[np.float64]:
        """(rows,) seconds from the first row. A hole in time counts, and a clock that restarts goes on."""
        if self.seconds is None:
            return np.arange(len(self.sensors)) / rate_hz
        steps = np.diff(self.seconds, prepend=self.seconds[0])
        restarts = np.where(steps < 0, 1 / (self.rate_hz or rate_hz) - steps, 0.0)
        return self.seconds - self.seconds[0] + np.cumsum(restarts)

    def _ticks(self, rate_hz: float) -> list[NDArray[np.int64]]:
        if self.seconds is None:
            return [np.arange(run.stop - run.start) for run in self.runs]
        repeats = _repeats(self.seconds, self.sensors)
        leading = leading_rows(self.seconds, _present(self.sensors, self.commands), rate_hz)
        return assign_ticks(self.seconds, leading, repeats, self.runs, rate_hz)


def read_recording(
    rows: StreamRows, sensors: Sequence[str], commands: Sequence[str], episode: str | None, hole_s: float
) -> Recording:
    """Read the named columns. Without a clock, every row is kept as it stands."""
    table, clock = rows.table, rows.clock
    starts = _label_changes(table, episode)
    starts[list(table.trials)] = True
    recording = Recording(
        name=rows.name,
        digest=rows.digest,
        sensors=table.matrix(sensors),
        commands=table.matrix(commands),
        seconds=None,
        table_rows=np.arange(len(table)),
        runs=timestamps.find_runs(starts, None, hole_s),
        rate_hz=None,
        notes=table.notes,
    )
    return recording if clock is None else _put_on_clock(recording, table, clock, starts, hole_s)


def _label_changes(table: Table, episode: str | None) -> NDArray[np.bool_]:
    """(rows,) true where the episode label changes. A blank label continues the one above."""
    changes = np.zeros(len(table), np.bool_)
    if episode is not None and not pa.types.is_null((column := table.column(episode)).type):
        if pa.types.is_nested(column.type):
            raise InputError(f"{table.file.name}: column {episode!r} holds lists, not labels. Name another.")
        labelled = np.flatnonzero(~pc.is_null(column, nan_is_null=True).to_numpy())
        labels = column.to_numpy()[labelled]
        changes[labelled[1:]] = labels[1:] != labels[:-1]
    return changes


def _put_on_clock(
    recording: Recording, table: Table, clock: Clock, starts: NDArray[np.bool_], hole_s: float
) -> Recording:
    sensors, commands, seconds = recording.sensors, recording.commands, clock.seconds
    rows, notes = recording.table_rows, [*recording.notes, *clock.notes]
    if not (timed := np.isfinite(seconds)).all():
        filled = ~timed & ~(np.isnan(sensors).all(axis=1) & np.isnan(commands).all(axis=1))
        if filled.any() or not timed.any():
            problem = "the row has no time. Fill it in, or delete the row if it is not data."
            raise table.refusal(int(np.argmax(filled)), clock.column, problem)
        starts = np.diff(np.cumsum(starts)[timed], prepend=0) > 0
        sensors, commands, seconds, rows = sensors[timed], commands[timed], seconds[timed], rows[timed]
    _check_advances(table, clock, np.diff(seconds)[~starts[1:]])

    restarts = timestamps.find_restarts(seconds) & ~starts
    if restarts.any():
        notes.append(f"jumps back in time that start a new episode: {restarts.sum()}")
    starts = starts | restarts
    if swapped := int(np.sum((np.diff(seconds) < 0) & ~starts[1:])):
        order = np.lexsort((seconds, np.cumsum(starts)))
        sensors, commands, seconds, rows = sensors[order], commands[order], seconds[order], rows[order]
        notes.append(f"rows out of order were sorted by time: {swapped}")

    # Where each row holds one topic's message, the fullest column shows the rate and the rows do not.
    present = _present(sensors, commands)
    sampled = present[:, np.argmax(present.sum(axis=0))] if present.any() else np.ones(len(seconds), np.bool_)
    runs = timestamps.find_runs(starts, seconds, hole_s, timestamps.usual_step(seconds[sampled]))
    if holes := sum(run.after_hole for run in runs):
        notes.append(f"holes in time that start a new episode: {holes}")
    if np.sum(np.diff(seconds[sampled]) == 0) > _COARSE_CLOCK * sampled.sum():
        step = timestamps.usual_step(seconds)
        seconds = np.concatenate([timestamps.spread_stamps(seconds[run.rows], step) for run in runs])
        notes.append(f"time moves only every {step:.3g} s, so rows that share a stamp were spaced evenly")
    elif repeated := int(_repeats(seconds[sampled], sensors if sampled.all() else sensors[sampled]).sum()):
        notes.append(f"repeated rows that count once: {repeated}")
    stamps = [seconds[run.rows][sampled[run.rows]] for run in runs]
    if rate_hz := timestamps.sample_rate(stamps):
        steps = np.concatenate([np.diff(each) for each in stamps])
        if (dropped := round(rate_hz * steps.sum()) - np.count_nonzero(steps) - np.sum(~sampled)) > 0:
            notes.append(f"samples that were not logged, and count as missing: {dropped}")
    return replace(
        recording,
        sensors=sensors,
        commands=commands,
        seconds=seconds,
        table_rows=rows,
        runs=runs,
        rate_hz=rate_hz,
        notes=tuple(notes),
    )


def _present(sensors: NDArray[np.float64], commands: NDArray[np.float64]) -> NDArray[np.bool_]:
    return ~np.hstack([np.isnan(sensors), np.isnan(commands)])


def _check_advances(table: Table, clock: Clock, steps: NDArray[np.float64]) -> None:
    if len(steps) and not steps.any():
        cause = "never changes. Name the right column with --time, or remove this one and give --rate"
    elif np.sum(steps < 0) > np.sum(steps > 0):
        cause = "mostly runs backwards. Sort the rows oldest first, or name the right column with --time"
    else:
        return
    raise InputError(f"{table.file.name}: the time column {clock.column!r} {cause}.")


def _repeats(seconds: NDArray[np.float64], sensors: NDArray[np.float64]) -> NDArray[np.bool_]:
    """(rows,) true where a row has the stamp of the one above, and contradicts none of its readings."""
    repeats = np.zeros(len(seconds), np.bool_)
    rows = np.flatnonzero(np.diff(seconds) == 0) + 1
    repeats[rows] = ~np.any((sensors[rows] < sensors[rows - 1]) | (sensors[rows] > sensors[rows - 1]), axis=1)
    return repeats
