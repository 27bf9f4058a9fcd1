"""The control tick from which each of a log's rows is known.

A tick's time is that of its row in the stream that runs at the control rate, or else a point on an even grid. No tick
holds a value that was stamped after its time.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.ingest.rates import sample_rate
from softgate.components.logs.ingest.runs import Run, extended, usual_step
from softgate.components.logs.periods import STANDS_OUT, in_phase

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# A log this close to the control rate was written by the control loop itself, one row in each cycle.
_SAME_RATE, _NEAR_RATE = 0.03, 0.3
# A steady loop within both of these of the control rate, over its whole run, keeps one tick for each row.
_SKEW, _SKEW_TICKS = 0.005, 5
_MOMENT_S = 1e-6  # stamps that agree this closely differ by rounding
# All of these are in periods.
_CYCLE = 0.25  # streams that always come this close together were written in one cycle
_CATCHING_UP = 0.02  # a stamp was late if later ones gain on it by this much in each period
_MARGIN = 0.25
_OVERRUN, _LATE, _ERRATIC = 0.15, 0.5, 0.5
_SETTLING_ROWS, _FEWEST_ROWS = 64, 10
_FAINT = 0.15  # how well neighbouring rows agree in phase


class Timing(NamedTuple):
    """How one run of a loop kept time."""

    ticks: NDArray[np.int64]
    """(rows,) from 0. A tick is skipped where the loop has fallen behind, and shared where it has run ahead."""
    late: Floats
    """(rows,) periods by which each stamp was later than the rows after it show the sample to have been."""
    overruns: int
    """The cycles that took longer than a period, but not a whole number of them."""

    @property
    def skipped(self) -> int:
        return int(np.maximum(np.diff(self.ticks) - 1, 0).sum())

    @property
    def has_late_stamps(self) -> bool:
        return bool(np.quantile(self.late, 0.9) > _LATE)

    @property
    def erratic(self) -> bool:
        """Whether the rows keep no rate at all. Late stamps keep coming back to their loop's time, and these wander."""
        blocks = np.minimum.reduceat(self.late, np.arange(0, len(self.late), _SETTLING_ROWS // 2))
        return bool(blocks.mean() > _ERRATIC and np.quantile(self.late, 0.9) > 3 * _LATE)


def keep_time(seconds: Floats, own_hz: float, rate_hz: float) -> Timing:
    """Count the ticks at `rate_hz` of one run of a loop at `own_hz`, which is nearly the same.

    A late stamp is caught up with, and a lost row or an overrun never is. So the loop's lasting delay is the lower
    envelope of its stamps' lateness. The ticks follow that delay, and never drift from the clock.
    """
    clock, rows = (seconds - seconds[0]) * own_hz, np.arange(len(seconds))
    lateness, ramp = clock - rows, _CATCHING_UP * clock
    delay = np.minimum.accumulate((lateness + ramp)[::-1])[::-1] - ramp
    late, slips = lateness - delay, np.diff(delay)
    noise, worst = np.quantile(late, (0.9, 0.999))
    overruns = np.count_nonzero(np.abs(slips - np.rint(slips)) > _OVERRUN + noise)

    on_the_clock = _added_ticks((rows + delay) * rate_hz / own_hz - rows, float(worst))
    choices = [on_the_clock]
    if 0 < abs(rate_hz / own_hz - 1) <= min(_SKEW, _SKEW_TICKS / len(rows)) and overruns < 2:
        choices.append(_added_ticks(delay, float(worst)))
    ticks = rows + min(choices, key=lambda each: np.abs(np.diff(each)).sum())
    return Timing(ticks, late, 0 if overruns and _keeps_phase(clock) else int(overruns))


def _keeps_phase(clock: Floats) -> bool:
    """Whether stamps, in periods, end in the phase that they had. An overrun shifts it, and a noisy stamp does not."""
    rows = min(_SETTLING_ROWS, len(clock) // 6)
    if rows < _FEWEST_ROWS:
        return False
    if np.cos(2 * np.pi * np.diff(clock)).mean() < _FAINT and in_phase([clock], 1.0, STANDS_OUT / 2):
        return True  # such jitter hides the phase of a few rows
    blocks = np.exp(2j * np.pi * clock[: len(clock) // rows * rows]).reshape(-1, rows).mean(axis=1)
    shifts = np.angle(blocks[2:] * blocks[:-2].conj()) / (2 * np.pi)
    # The rate is known only so well, which shifts all blocks alike.
    shifts -= np.clip(np.median(shifts), -_SKEW * rows, _SKEW * rows)
    return bool(np.abs(shifts).max() < _OVERRUN and np.median(np.abs(blocks)) > 2 / math.sqrt(rows))


def _added_ticks(delay: Floats, worst: float) -> NDArray[np.int64]:
    """(rows,) the whole ticks that follow a delay with the fewest changes. No stamp was later than `worst`."""
    rows = np.arange(len(delay))
    delay = delay - delay[0] - np.median((delay[:_SETTLING_ROWS] - delay[0] + 0.5) % 1 - 0.5)
    # Too few rows follow the last ones to show that they were only late.
    least = np.floor(delay + _MARGIN - 2 * worst / (len(rows) - rows))
    most = np.maximum(np.ceil(_highest_nearby(delay) + _MARGIN), least)
    added = np.zeros(len(rows), np.int64)
    changes = np.flatnonzero((np.diff(least) != 0) | (np.diff(most) != 0)) + 1
    for start, stop in pairwise([*changes.tolist(), len(rows)]):
        added[start:stop] = max(min(added[start - 1], most[start]), least[start], added[start - 1] - 1)
    return added


def _highest_nearby(values: Floats) -> Floats:
    """Over the block of rows that each lies in, and the next."""
    blocks = np.maximum.reduceat(values, np.arange(0, len(values), _SETTLING_ROWS // 2))
    return np.maximum(blocks, np.r_[blocks[1:], blocks[-1]]).repeat(_SETTLING_ROWS // 2)[: len(values)]


def _streams(present: Mask) -> list[Mask]:
    """The distinct columns of (rows, channels), in the channels' order."""
    found: list[Mask] = []
    for channel in range(present.shape[1]):
        if not any(np.array_equal(present[:, channel], each) for each in found):
            found.append(np.ascontiguousarray(present[:, channel]))
    return found


def _leader(seconds: Floats, at_rate: list[Mask]) -> Mask:
    """The first of the streams that keep the fullest one's pace, and so one of sensors if there is any.

    Were the fullest to lead, one lost message would decide which readings share a row with which commands.
    """
    fullest = max(at_rate, key=np.count_nonzero)
    rows, step = fullest.sum(), usual_step(seconds[fullest])
    first = next(
        each
        for each in at_rate
        if each.sum() > (1 - _SKEW) * rows
        or (each.sum() > rows / 2 and abs(usual_step(seconds[each]) / step - 1) < _SAME_RATE)
    )
    # A channel with blanks is part of a fuller stream.
    return max((each for each in at_rate if each[first].mean() > 0.9), key=np.count_nonzero)


def _leading_rows(seconds: Floats, streams: list[Mask], rate_hz: float) -> tuple[Mask, Mask, Mask]:
    """(rows,) true for the stream that defines the ticks, for the others' rows of the same cycles, and for their rows
    of the cycles that it lacks.

    That stream is one at the control rate, or else the fullest. If the other rows only fill its gaps, all rows lead.
    """
    everything = np.ones(len(seconds), np.bool_)
    if len(streams) == 1 and streams[0].all():
        return everything, ~everything, ~everything
    at_rate = [s for s in streams if s.sum() > 2 and abs(usual_step(seconds[s]) * rate_hz - 1) < _NEAR_RATE]
    mask = _leader(seconds, at_rate) if at_rate else max(streams, key=np.count_nonzero)
    if mask.all() or mask.sum() < 3:
        return everything, ~everything, ~everything
    stamps, before = seconds[mask], np.cumsum(mask) - 1
    after = (seconds - stamps[before.clip(0)]) * rate_hz
    until = (stamps[(before + 1).clip(max=len(stamps) - 1)] - seconds) * rate_hz
    nearest = np.minimum(np.abs(after), np.abs(until))
    in_gaps = nearest[~mask] > 0.55 * usual_step(stamps) * rate_hz
    if len(in_gaps) > _FEWEST_ROWS and in_gaps.mean() > 0.7:
        return everything, ~everything, ~everything
    close, together = nearest <= _CYCLE, ~everything
    alone, orphans = nearest > 1 - _CYCLE, ~everything
    for other in at_rate:
        if other is not mask and close[other].sum() > 0.9 * np.sum(other & ~alone):
            together |= other & ~mask & (after >= 0) & (after <= np.minimum(np.abs(until), 2 * _CYCLE))
            orphans |= other & (nearest > 2 * _CYCLE)
    return mask, together, orphans


def assign_ticks(
    seconds: Floats, present: Mask, repeats: Mask, runs: list[Run], rate_hz: float
) -> list[NDArray[np.int64]]:
    """For each run, (rows,) the first tick at which each row is known; -1 for rows after the last tick.

    `present` is (rows, channels). If a stream comes at the control rate, each of its rows but the `repeats` has a tick,
    however its stamp jitters. Otherwise the grid is even.
    """
    leading, together, orphans = _leading_rows(seconds, _streams(present), rate_hz)
    counted = leading & ~(repeats & np.r_[False, leading[:-1]])
    stamps = [seconds[run.rows][counted[run.rows]] for run in runs]
    own_hz = _own_rate(stamps, rate_hz)
    is_loop = abs(own_hz / rate_hz - 1) <= _SAME_RATE + math.sqrt(len(runs)) / max(counted.sum(), 4)
    ticks = []
    for run, own in zip(runs, stamps, strict=True):
        timing = keep_time(own, own_hz, rate_hz) if is_loop and len(own) > 1 else None
        if timing and not timing.erratic:
            places = _on_the_loop(seconds[run.rows], counted[run.rows], together[run.rows], timing, rate_hz)
            places = np.maximum.accumulate(np.where(orphans[run.rows], np.rint(places), places))
        else:
            places = (seconds[run.rows] - seconds[run.start] - _MOMENT_S) * rate_hz
        whole = np.ceil(places).astype(np.int64)
        ticks.append(
            np.where(
                (whole > places[-1] + 0.5 * min(rate_hz / own_hz, 1) + 1e-3) & (whole > whole[0]),
                -1,
                whole - whole[0],
            )
        )
    return ticks


def _own_rate(stamps: list[Floats], rate_hz: float) -> float:
    """Rows that never leave the control rate's line are at that rate, however a coarse clock's ticks bunched them."""
    own_hz = sample_rate(stamps, rate_hz) or math.inf
    if abs(own_hz / rate_hz - 1) > _SAME_RATE and len(longest := max(stamps, key=len)) > 2 * _SETTLING_ROWS:
        off = longest * rate_hz - np.arange(len(longest))
        return rate_hz if np.ptp(off) < 3 else own_hz
    return own_hz


def _on_the_loop(seconds: Floats, counted: Mask, together: Mask, timing: Timing, rate_hz: float) -> Floats:
    """(rows,) in ticks: whole ones for the `counted` rows, and the others between them."""
    ticks = timing.ticks.astype(np.float64)
    if counted.all():
        return ticks
    # A cycle is over when its last stream has been stamped.
    closing = seconds[counted]
    np.maximum.at(closing, (np.cumsum(counted) - 1).clip(0)[together], seconds[together])
    places = extended((seconds - _MOMENT_S) * rate_hz, np.maximum.accumulate(closing) * rate_hz, ticks)
    places[counted] = ticks
    return np.maximum.accumulate(
        np.minimum(places, np.minimum.accumulate(np.where(counted, places, np.inf)[::-1])[::-1])
    )


def latest_at_ticks(values: Floats, ticks: NDArray[np.int64]) -> Floats:
    """(rows, channels) as (ticks, channels): each channel's latest value in the tick, or NaN if none came."""
    if ticks[-1] == len(ticks) - 1 and np.all(np.diff(ticks) == 1):
        return values
    result = np.full((int(ticks.max()) + 1, values.shape[1]), np.nan)
    for channel in range(values.shape[1]):
        rows = _latest_rows(values[:, channel], ticks)
        result[ticks[rows], channel] = values[rows, channel]
    return result


def dropped_rows(arrays: tuple[Floats, ...], ticks: NDArray[np.int64]) -> Mask:
    """(rows,) true for a row with a value that no tick holds."""
    dropped = np.zeros(len(ticks), np.bool_)
    for column in (column for each in arrays for column in each.T) if (np.diff(ticks) < 1).any() else ():
        unused = ~np.isnan(column)
        unused[_latest_rows(column, ticks)] = False
        dropped |= unused
    return dropped


def _latest_rows(column: Floats, ticks: NDArray[np.int64]) -> NDArray[np.int64]:
    rows = np.flatnonzero(~np.isnan(column) & (ticks >= 0))
    return rows[np.diff(ticks[rows], append=-1) != 0]
