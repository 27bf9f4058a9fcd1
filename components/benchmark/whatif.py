"""What would the sensors show if this part were failing? One moment of a log, forecast healthy and worn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.benchmark.cases import Case, watch
from softgate.components.logs.episodes import Episode, latest_values
from softgate.edge.errors import InputError
from softgate.edge.faults import Fault
from softgate.edge.model.freshness import fresh_readings
from softgate.edge.model.rotations import continued
from softgate.edge.model.wear_heads import Condition
from softgate.edge.runtime.gate import Gate

if TYPE_CHECKING:
    from softgate.components.dynamics.networks.teacher import Teacher

Wear = Mapping[Fault, float]

_HISTORY_HORIZONS = 2
_CANDIDATES = 40
_TEACHER_POINTS, _TEACHER_DRAWS = 16, 256


class Band(NamedTuple):
    """(ahead, S) each, in the log's units."""

    mean: NDArray[np.float64]
    std: NDArray[np.float64]


class Outlook(NamedTuple):
    """The gate's two forecasts."""

    time_s: NDArray[np.float64]
    healthy: Band
    worn: Band


class Drawn(NamedTuple):
    """The teacher's 5%, 50% and 95% quantiles, (3, points, S) in the log's units, at some rows of the forecast."""

    rows: NDArray[np.int64]
    healthy: NDArray[np.float64]
    worn: NDArray[np.float64]


class Shift(NamedTuple):
    """Where in the forecast the wear stands out most, on one sensor."""

    sensor: str
    after_s: float
    change: float
    """Worn less healthy, in the log's units."""
    deviations: float
    """The same, in standard deviations of the healthy forecast."""


@dataclass(frozen=True)
class WhatIf:
    sensors: tuple[str, ...]
    at_s: float
    recorded: NDArray[np.float64]
    """(ahead, S) what the log shows; NaN where there is no fresh reading"""
    student: Outlook
    teacher: Drawn | None

    def shifts(self) -> list[Shift]:
        """The clearest first."""
        time_s, healthy, worn = self.student
        change = worn.mean - healthy.mean
        clarity = change / healthy.std
        shifts = [
            Shift(self.sensors[c], float(time_s[t]), float(change[t, c]), float(clarity[t, c]))
            for c, t in enumerate(np.abs(clarity).argmax(axis=0))
        ]
        return sorted(shifts, key=lambda each: -abs(each.deviations))


def _case(gate: Gate, episodes: Sequence[Episode], tick: int) -> Case | None:
    """From the row at `tick`, counted through the episodes. None if a sensor is unread by then, or no row follows."""
    linear = gate.engine.machine.linear
    horizon, firsts = len(linear.error) - 1, np.cumsum([0, *map(len, episodes)])
    index = int(np.searchsorted(firsts, tick, "right")) - 1
    row = tick - int(firsts[index])
    start = max(row - _HISTORY_HORIZONS * horizon, 0)
    window, seen = episodes[index].cut(start, row + 1 + horizon), row + 1 - start
    fresh = fresh_readings(window.sensors, linear.sentinels.tolist())
    if seen == len(window) or not fresh[:seen].any(axis=0).all():
        return None
    readings = np.where(fresh, window.sensors, np.nan)
    return Case(
        window, continued(linear.rotations, linear.sentinels, latest_values(readings[:seen]), readings[seen:])
    )


def _student(gate: Gate, case: Case, wear: Wear) -> Outlook:
    watch(gate, case)
    time_s = np.arange(1, len(case.truth) + 1) / gate.rate_hz
    return Outlook(time_s, Band(*gate.forecast(case.plan)), Band(*gate.forecast(case.plan, wear=wear)))


def _teacher(teacher: "Teacher", gate: Gate, case: Case, wear: Wear) -> Drawn:
    ticks = np.unique(np.linspace(1, len(case.truth), _TEACHER_POINTS).round().astype(int))
    wanted = np.ones((1, case.truth.shape[1]), np.bool_)

    def quantiles(condition: Condition | None) -> NDArray[np.float64]:
        draws = [
            teacher.sample_last_rows(
                [case.window.cut(0, case.seen + ahead)], wanted, ahead, _TEACHER_DRAWS, 0, condition
            )
            for ahead in ticks.tolist()
        ]
        return np.quantile(np.concatenate(draws, axis=1), [0.05, 0.5, 0.95], axis=0)

    return Drawn(ticks - 1, quantiles(None), quantiles(gate.engine.condition(wear)))


def _clearest_tick(gate: Gate, episodes: Sequence[Episode], wear: Wear) -> int:
    """Some wear shows only while its part moves. Moments with a whole horizon after them, and a past, come first."""
    horizon, ticks = len(gate.engine.machine.linear.error) - 1, sum(map(len, episodes))
    merit = {}
    for tick in np.linspace(0, ticks - 1, _CANDIDATES).astype(int).tolist():
        if case := _case(gate, episodes, tick):
            _, healthy, worn = _student(gate, case, wear)
            clarity = np.square((worn.mean - healthy.mean) / healthy.std).mean()
            merit[tick] = (min(case.seen, horizon) + len(case.truth), clarity)
    if not merit:
        raise InputError(
            "The log has no moment by which every sensor has been read. Give a longer one with --log."
        )
    return max(merit, key=lambda tick: merit[tick])


def what_if(
    gate: Gate, teacher: "Teacher | None", episodes: Sequence[Episode], wear: Wear, at_s: float | None
) -> WhatIf:
    """Forecast the sensors with and without `wear`, from `at_s` in operating time or else the clearest moment."""
    last_s = (sum(map(len, episodes)) - 1) / gate.rate_hz
    if at_s is not None and not 0 <= at_s < last_s:
        raise InputError(
            f"--at is {at_s:g}, but the log runs from 0 to {last_s:.6g} s. Give a moment within it."
        )
    tick = _clearest_tick(gate, episodes, wear) if at_s is None else round(at_s * gate.rate_hz)
    if (case := _case(gate, episodes, tick)) is None:
        raise InputError(
            f"Nothing can be forecast from {at_s:g} s: an episode ends there, or a sensor has not been read yet. "
            "Give another --at, or leave it out."
        )
    return WhatIf(
        gate.sensors,
        tick / gate.rate_hz,
        case.truth,
        _student(gate, case, wear),
        _teacher(teacher, gate, case, wear) if teacher else None,
    )
