"""The control cycle, written once for the robot, for replay, for threshold fitting and for the benchmark."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.experimental import structref
from numpy.typing import NDArray

from softgate.edge.compiling import driver, kernel
from softgate.edge.decision import BAD_INPUT, FALLBACK, LATE
from softgate.edge.network import Activity, Network, advance, distribute
from softgate.edge.prior import Prior, Track, absorb, apply_command, overlook, predict, read
from softgate.edge.staleness import Silences, find_stale
from softgate.edge.trust import Residuals, TrustLimits, judge, score
from softgate.edge.wear import Evidence, WearLimits, gather, weigh


class Machine(NamedTuple):
    """Every array that a cycle touches."""

    prior: Prior
    network: Network
    trust: TrustLimits
    wear: WearLimits
    track: Track
    activity: Activity
    residuals: Residuals
    silences: Silences
    evidence: Evidence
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


@kernel
def _expect(m: Machine) -> bool:
    sound = apply_command(m.prior, m.track, m.command)
    predict(m.prior, m.track)
    advance(m.network, m.activity, m.track.inputs)
    distribute(m.prior, m.network, m.track, m.activity)
    return sound


@kernel
def _see_nothing(m: Machine) -> None:
    for c in range(len(m.track.fresh)):
        overlook(m.track, c)
    absorb(m.prior, m.track)


@driver
def coast(handle: Any) -> None:
    """Let one tick pass under `command` with no readings. It leaves that tick's forecast in the activity."""
    m = handle.machine
    _expect(m)
    _see_nothing(m)


@driver
def cycle(handle: Any, late: bool) -> tuple[int, int, float, float, int, float]:
    """Take `row` and `command`. Returns mode, reason, confidence, weight, the alarm's sensor, and surprise."""
    m = handle.machine
    sound = _expect(m)
    sound &= read(m.prior, m.track, m.row)
    absorb(m.prior, m.track)
    surprise = score(m.prior, m.trust, m.residuals, m.track, m.activity)
    gather(m.wear, m.evidence, m.residuals, m.track)
    if m.evidence.ticks[0] >= m.wear.block:
        weigh(m.wear, m.evidence)
    staleness = find_stale(m.prior, m.silences, m.track, m.activity)
    mode, reason, confidence, weight = judge(m.trust, m.residuals, m.track, staleness, surprise)
    if not sound:
        mode, reason, confidence, weight = FALLBACK, BAD_INPUT, 0.0, 0.0
    if late:
        mode, reason, weight = FALLBACK, LATE, 0.0
    return mode, reason, confidence, weight, m.evidence.culprit[0], surprise
