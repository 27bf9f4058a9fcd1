"""From one log's rows to control ticks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode, Origin, latest_values
from softgate.components.logs.ingest.clocks import Clock
from softgate.components.logs.ingest.rates import measure_rate
from softgate.components.logs.ingest.runs import (
    Run,
    are_late,
    coarseness,
    find_restarts,
    find_runs,
    in_file_order,
    spread_stamps,
    usual_step,
)
from softgate.components.logs.ingest.streams import StreamRows
from softgate.components.logs.ingest.ticks import assign_ticks, dropped_rows, keep_time, latest_at_ticks
from softgate.components.logs.readers.table import Table
from softgate.components.logs.rounded_stamps import last_place
from softgate.edge.errors import InputError

# A log that would be stretched further than this has its time in another unit than it was read in.
_MOST_TICKS_PER_ROW = 200
_SAME_STREAM = 0.4  # rates that are this close, before and after streams are joined, are those of one stream
_HIDES_OVERRUNS = 0.7  # periods in the stamps' last place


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
    doubt: str = ""
    """Why its stamps do not show the loop's rate, in which case `rate_hz` is only the mean rate."""

    def episodes(self, rate_hz: float) -> list[Episode]:
        """One episode for each run, at the control rate."""
        return self.resampled(rate_hz)[0]

    def resampled(self, rate_hz: float) -> tuple[list[Episode], int]:
        """The same, and the number of rows with a value that no tick holds, other than repeated rows."""
        if self.rate_hz and rate_hz > _MOST_TICKS_PER_ROW * self.rate_hz:
            raise InputError(
                f"{self.name}: by its time column it has {self.rate_hz:.3g} rows a second, far below the "
                f"control rate of {rate_hz:g} Hz. Correct the rate, or ingest.time_unit in params.yaml."
            )
        episodes, dropped, repeats = [], 0, _repeats(self.seconds, self.sensors)
        in_force = np.full(self.commands.shape[1], np.nan)
        for run, ticks in zip(self.runs, self._ticks(rate_hz, repeats), strict=True):
            logged = self.commands[run.rows]
            if run.after_hole and np.isnan(logged[0]).any():
                logged = np.vstack([latest_values(np.vstack([in_force, logged[0]])), logged[1:]])
            in_force = latest_values(logged)
            sensors = latest_at_ticks(self.sensors[run.rows], ticks)
            rows = run.start + np.searchsorted(ticks[ticks >= 0], np.arange(len(sensors)), side="right") - 1
            unused = dropped_rows((self.sensors[run.rows], self.commands[run.rows]), ticks)
            dropped += int(np.sum(unused & ~np.r_[repeats[run.rows][1:], False]))
            origin = Origin(self.digest, run.start, run.stop, rows)
            episodes.append(Episode(self.name, sensors, latest_at_ticks(logged, ticks), origin))
        return episodes, dropped

    def elapsed(self, rate_hz: float) -> NDArray[np.float64]:
        """(rows,) seconds from the first row. A hole in time counts, and a clock that restarts goes on."""
        if self.seconds is None:
            return np.arange(len(self.sensors)) / rate_hz
        steps = np.diff(self.seconds, prepend=self.seconds[0])
        restarts = np.where(steps < 0, 1 / (self.rate_hz or rate_hz) - steps, 0.0)
        return self.seconds - self.seconds[0] + np.cumsum(restarts)

    def _ticks(self, rate_hz: float, repeats: NDArray[np.bool_]) -> list[NDArray[np.int64]]:
        if self.seconds is None:
            return [np.arange(run.stop - run.start) for run in self.runs]
        return assign_ticks(self.seconds, _present(self.sensors, self.commands), repeats, self.runs, rate_hz)


def read_recording(
    rows: StreamRows, sensors: Sequence[str], commands: Sequence[str], episode: str | None, hole_s: float
) -> Recording:
    """Read the named columns. Without a clock, every row is kept as it stands."""
    return recording_of(rows, rows.table.matrix(sensors), rows.table.matrix(commands), episode, hole_s)


def recording_of(
    rows: StreamRows,
    sensors: NDArray[np.float64],
    commands: NDArray[np.float64],
    episode: str | None,
    hole_s: float,
) -> Recording:
    """The same from (rows, channels) arrays, so that the table need not keep those columns."""
    table, clock, starts = rows.table, rows.clock, np.zeros(len(sensors), np.bool_)
    starts[[*table.trials, *_label_changes(table, episode)]] = True
    recording = Recording(
        name=rows.name,
        digest=rows.digest,
        sensors=sensors,
        commands=commands,
        seconds=None,
        table_rows=np.arange(len(sensors)),
        runs=find_runs(starts, None, hole_s),
        rate_hz=None,
        notes=table.notes,
    )
    return (
        recording if clock is None else _put_on_clock(recording, table, clock, starts, hole_s, rows.stated_hz)
    )


def _label_changes(table: Table, episode: str | None) -> list[int]:
    """The rows at which the episode label changes. A blank label continues the one above."""
    if episode is None or pa.types.is_null((column := table.column(episode)).type):
        return []
    if pa.types.is_nested(column.type):
        raise InputError(f"{table.file.name}: column {episode!r} holds lists, not labels. Name another.")
    labelled = np.flatnonzero(~pc.is_null(column, nan_is_null=True).to_numpy())
    labels = column.to_numpy()[labelled]
    return labelled[1:][labels[1:] != labels[:-1]].tolist()


def _put_on_clock(
    recording: Recording,
    table: Table,
    clock: Clock,
    starts: NDArray[np.bool_],
    hole_s: float,
    stated_hz: float | None,
) -> Recording:
    sensors, commands, seconds = recording.sensors, recording.commands, clock.seconds
    rows, notes = recording.table_rows, [*recording.notes, *clock.notes]
    if not (timed := np.isfinite(seconds)).all():
        filled = ~timed & ~(np.isnan(sensors).all(axis=1) & np.isnan(commands).all(axis=1))
        if filled.any() or not timed.any():
            problem = "the row has no time. Fill it in, or begin the row with # if it is not data."
            raise table.refusal(int(np.argmax(filled)), clock.column, problem)
        starts = np.diff(np.cumsum(starts)[timed], prepend=0) > 0
        sensors, commands, seconds, rows = sensors[timed], commands[timed], seconds[timed], rows[timed]
    _check_advances(table, clock, np.diff(seconds)[~starts[1:]])

    restarts = find_restarts(seconds) & ~starts
    if restarts.any():
        notes.append(f"jumps back in time that start a new episode: {restarts.sum()}")
    starts = starts | restarts
    # Where each row holds one topic's message, the fullest column shows the rate and the rows do not.
    present = _present(sensors, commands)
    sampled = present[:, np.argmax(present.sum(axis=0))] if present.any() else np.ones(len(seconds), np.bool_)
    # A row with no reading at all is still a row of the loop.
    sampled = sampled | ~present.any(axis=1)
    del present
    if swapped := int(np.sum((np.diff(seconds) < 0) & ~starts[1:])):
        pieces = np.split(seconds, np.flatnonzero(starts[1:]) + 1)
        if sampled.mean() > 0.9 and are_late(pieces):
            seconds = np.concatenate(list(map(in_file_order, pieces)))
            notes.append(
                f"stamps that are later than the next row's, and whose rows stay in place: {swapped}"
            )
        else:
            order = np.lexsort((seconds, np.cumsum(starts)))
            sensors, commands, seconds = sensors[order], commands[order], seconds[order]
            rows, sampled = rows[order], sampled[order]
            notes.append(f"rows out of order were sorted by time: {swapped}")

    runs = find_runs(starts, seconds, hole_s, usual_step(seconds[sampled]))
    if holes := sum(run.after_hole for run in runs):
        notes.append(f"holes in time that start a new episode: {holes}")
    stamps = [seconds[run.rows][sampled[run.rows]] for run in runs]
    # If most rows that share a stamp differ, so might the others have: the clock is coarse, and no row was repeated.
    if (
        sampled.all()
        and np.sum(np.diff(seconds) == 0) > 2 * _repeats(seconds, sensors).sum()
        and not coarseness(stamps)
    ):
        seconds = np.concatenate(stamps := list(map(in_file_order, stamps)))
    if step := coarseness(stamps):
        rate, seconds = (
            measure_rate(stamps, stated_hz),
            np.concatenate([spread_stamps(seconds[r.rows], step) for r in runs]),
        )
        stamps = [seconds[run.rows][sampled[run.rows]] for run in runs]
        notes.append(f"time moves only every {step:.3g} s, so rows that share a stamp were spaced evenly")
    else:
        if (repeats := _repeats(seconds, sensors) & sampled & np.r_[False, sampled[:-1]]).any():
            stamps = [seconds[run.rows][(sampled & ~repeats)[run.rows]] for run in runs]
            notes.append(f"repeated rows that count once: {repeats.sum()}")
        rate = measure_rate(stamps, stated_hz)
        if rate and clock.coarse_rate and abs(clock.coarse_rate.hz / rate.hz - 1) < _SAME_STREAM:
            rate = clock.coarse_rate
    rate_hz, doubt = rate or (None, "")
    if doubt:
        notes.append(f"its rate is uncertain, since {doubt}; --rate or ingest.rate_hz settles it")
    elif rate_hz:
        notes += _timing_notes(stamps, rate_hz, int(np.sum(~sampled)), bool(step))
    return replace(
        recording,
        sensors=sensors,
        commands=commands,
        seconds=seconds,
        table_rows=rows,
        runs=runs,
        rate_hz=rate_hz,
        notes=tuple(notes),
        doubt=doubt,
    )


def _timing_notes(stamps: list[NDArray[np.float64]], rate_hz: float, others: int, coarse: bool) -> list[str]:
    """Tell late stamps, lost rows and overruns apart. `others` rows hold other streams, and may fill the gaps."""
    timings = [keep_time(each, rate_hz, rate_hz) for each in stamps if len(each) > 1]
    if 2 * sum(each.erratic for each in timings) > len(timings):
        return ["its rows do not come at a steady rate, so each tick takes the latest"]
    notes, skipped = [], sum(each.skipped for each in timings) - others
    if not coarse and any(each.has_late_stamps for each in timings):
        most_ms = 1000 * max(each.late.max() for each in timings) / rate_hz
        notes.append(
            f"stamps are up to {most_ms:,.0f} ms late, but the loop keeps its rate, so each row is one sample"
        )
    overruns = sum(each.overruns for each in timings) * (skipped > 0 and not coarse)
    if overruns and (last_place(stamps) or 0) * rate_hz < _HIDES_OVERRUNS:
        notes.append(f"cycles that overran: {overruns}")
    return notes + [f"samples that were not logged, and count as missing: {skipped}"] * (skipped > 0)


def _present(sensors: NDArray[np.float64], commands: NDArray[np.float64]) -> NDArray[np.bool_]:
    return ~np.hstack([np.isnan(sensors), np.isnan(commands)])


def _check_advances(table: Table, clock: Clock, steps: NDArray[np.float64]) -> None:
    if len(steps) and not steps.any():
        cause = (
            "never changes. Name the right column with --time, or give this one another name and give --rate"
        )
    elif np.sum(steps < 0) > np.sum(steps > 0):
        cause = "mostly runs backwards. Sort the rows oldest first, or name the right column with --time"
    else:
        return
    raise InputError(f"{table.file.name}: the time column {clock.column!r} {cause}.")


def _repeats(seconds: NDArray[np.float64] | None, sensors: NDArray[np.float64]) -> NDArray[np.bool_]:
    """(rows,) true where a row has the stamp of the one above, and contradicts none of its readings."""
    repeats = np.zeros(len(sensors), np.bool_)
    rows = np.flatnonzero(np.diff(seconds) == 0 if seconds is not None else repeats) + 1
    repeats[rows] = ~np.any((sensors[rows] < sensors[rows - 1]) | (sensors[rows] > sensors[rows - 1]), axis=1)
    return repeats
