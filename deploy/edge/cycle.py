"""The control cycle, written once for the robot, for replay, for threshold fitting and for the benchmark."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.experimental import structref
from numpy.typing import NDArray

from softgate.edge.compiling import driver
from softgate.edge.decision import BAD_INPUT, FALLBACK, LATE
from softgate.edge.monitor import Monitor, end_block, take_tick
from softgate.edge.network import Activity, Network
from softgate.edge.prior import Prior, Track, absorb, read
from softgate.edge.sensor_faults import still_silent
from softgate.edge.shadow import Shadow, expect, keep_pace, see_nothing
from softgate.edge.staleness import LOST, STALE, Silences, find_stale
from softgate.edge.trust import Residuals, TrustLimits, judge, score


class Machine(NamedTuple):
    """Every array that a cycle touches."""

    prior: Prior
    network: Network
    trust: TrustLimits
    track: Track
    activity: Activity
    residuals: Residuals
    silences: Silences
    shadow: Shadow
    monitor: Monitor
    row: NDArray[np.float64]
    """(S,) the caller leaves this tick's sensors here"""
    command: NDArray[np.float64]
    """(C,) and the last command here"""


@structref.register
class _HandleType(types.StructRef):
    pass


class Handle(structref.StructRefProxy):
    """A `Machine` that is already in compiled form. Converting its arrays would cost more than the cycle."""


structref.define_boxing(_HandleType, Handle)
structref.define_constructor(Handle, _HandleType, ["machine"])


@driver
def handle_of(machine: Machine) -> Any:
    return Handle(machine)


@driver
def advance_blind(handle: Any, shadowed: bool | np.bool_) -> None:
    """Let one tick pass under `command` with no readings, for the model or its shadow. Its forecast stays behind."""
    m = handle.machine
    track, activity = (m.shadow.track, m.shadow.activity) if shadowed else (m.track, m.activity)
    expect(m.prior, m.network, track, activity, m.command)
    see_nothing(m.prior, track)


@driver
def cycle(handle: Any, late: bool) -> tuple[int, int, float, float, int, float]:
    """Take `row` and `command`. Returns mode, reason, confidence, weight, the alarm's serial, and surprise."""
    m = handle.machine
    if len(m.monitor.faults.limit):
        keep_pace(m.prior, m.shadow, m.track, m.activity)
        advance_blind(handle, np.bool_(True))
    sound = expect(m.prior, m.network, m.track, m.activity, m.command)
    sound &= read(m.prior, m.track, m.row)
    absorb(m.prior, m.track)
    surprise = score(m.prior, m.trust, m.residuals, m.track, m.activity)
    staleness = find_stale(m.prior, m.silences, m.track, m.activity)
    stale = staleness in (STALE, LOST) or still_silent(m.monitor.watch, m.prior.rests)
    if take_tick(m.monitor, m.residuals, m.silences, m.track, m.activity, m.shadow, stale):
        end_block(m.monitor)
    mode, reason, confidence, weight = judge(m.trust, m.residuals, m.track, staleness, surprise)
    if not sound:
        mode, reason, confidence, weight = FALLBACK, BAD_INPUT, 0.0, 0.0
    if late:
        mode, reason, weight = FALLBACK, LATE, 0.0
    return mode, reason, confidence, weight, m.monitor.serial[0], surprise
