"""The maintenance monitor: it gathers evidence in each tick, and at the end of each block decides what it shows."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.compiling import kernel
from softgate.edge.diagnosis import UNEXPLAINED, diagnose
from softgate.edge.network import Activity
from softgate.edge.prior import Track
from softgate.edge.sensor_faults import (
    JUMPING,
    NO_SENSOR,
    SensorLimits,
    SensorWatch,
    blamed_sensor,
    count_jumps,
    faulty_sensor,
    new_watch,
    watch_sensors,
)
from softgate.edge.shadow import Shadow
from softgate.edge.signatures import Matching, Signatures, collect, frame_ticks, match, new_matching
from softgate.edge.staleness import Silences
from softgate.edge.startup import Startup, add_frame, from_the_start, new_startup, offset_power, widespread
from softgate.edge.suspicion import FaultLimits, Suspicion, new_suspicion, suspect_faults
from softgate.edge.trust import Residuals
from softgate.edge.wear import Evidence, WearLimits, gather, new_evidence, weigh

QUIET, BY_SENSOR, BY_CHANGE, CARRIED = range(4)
"""What the alarm was raised by. The last is an alarm from another bundle's state."""
CAUSE, SENSOR, SYMPTOM, FAULT, SEVERITY, AGE, SPAN, DOUBT, AT_START, SHARE, OVER_OFFSET = range(11)
"""The entries of a finding. `FAULT` to `DOUBT`, and `SHARE`, are a `Diagnosis`. `AT_START` is whether the change was
there from start-up, and `OVER_OFFSET` the power that the fault explains over that which offsets would."""
MUTE_BLOCK, UNFAMILIAR_BLOCK = 1, 2
"""Why a block is spoilt. In the second, jumps do not count either."""


class Progress(NamedTuple):
    ticks: NDArray[np.int64]
    """(1,) of the block in progress"""
    spoilt: NDArray[np.int64]
    """(1,) 0, or why it is no evidence of wear"""
    level: NDArray[np.float64]
    """(1,) the highest evidence, over its limit"""
    finding: NDArray[np.float64]
    """(11,)"""


class Monitor(NamedTuple):
    signatures: Signatures
    wear: WearLimits
    faults: FaultLimits
    sensors: SensorLimits
    frame: int
    """Ticks in a frame."""
    matching: Matching
    evidence: Evidence
    suspicion: Suspicion
    watch: SensorWatch
    progress: Progress
    startup: Startup
    serial: NDArray[np.int64]
    """(1,): 0 while there is no alarm, and a new number whenever the finding changes"""


def memory_of(monitor: Monitor) -> dict[str, NDArray[Any]]:
    """The arrays that a restart must keep. All zeros is no evidence and no alarm."""
    return {
        f"{record}.{name}": array
        for record in ("evidence", "suspicion", "watch", "progress")
        for name, array in getattr(monitor, record)._asdict().items()
        if array is not monitor.watch.miss  # which is motion history
    }


def new_monitor(
    signatures: Signatures, wear: WearLimits, faults: FaultLimits, sensors: SensorLimits
) -> Monitor:
    progress = Progress(np.zeros(1, np.int64), np.zeros(1, np.int64), np.zeros(1), np.zeros(OVER_OFFSET + 1))
    memory = new_evidence(wear), new_suspicion(faults), new_watch(len(sensors.silence)), progress
    return Monitor(
        signatures,
        wear,
        faults,
        sensors,
        frame_ticks(wear.block),
        new_matching(signatures),
        *memory,
        new_startup(*memory[:2]),
        np.zeros(1, np.int64),
    )


@kernel
def _clear(sums: NDArray[np.float64]) -> None:
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            sums[i, j] = 0.0


@kernel
def take_tick(
    m: Monitor,
    residuals: Residuals,
    silences: Silences,
    track: Track,
    activity: Activity,
    shadow: Shadow,
    settled: bool,
    spoilt: int,
) -> bool:
    """Returns whether the tick ends a block."""
    progress = m.progress
    if progress.ticks[0] >= m.wear.block:
        progress.ticks[0], progress.spoilt[0] = 0, 0
        _clear(m.evidence.sums)
        _clear(m.suspicion.sums)
        for c in range(len(m.watch.abrupt)):
            m.watch.abrupt[c] = 0.0
    progress.ticks[0] += 1
    progress.spoilt[0] = max(progress.spoilt[0], spoilt)
    if settled:
        gather(m.wear, m.evidence, residuals, track)
    if settled and len(m.faults.limit):
        collect(m.matching, track.reading, shadow)
        if progress.ticks[0] % m.frame == 0:
            match(m.signatures, m.faults.precision, m.matching, shadow, m.suspicion.sums)
            if not progress.spoilt[0]:
                add_frame(m.startup, m.matching)
    watch_sensors(m.watch, silences, track, activity)
    return progress.ticks[0] >= m.wear.block


@kernel
def _explain(m: Monitor) -> None:
    finding, levels = m.progress.finding, m.evidence.levels
    found = diagnose(m.faults, m.suspicion)
    if found.fault != UNEXPLAINED or finding[FAULT] != UNEXPLAINED:
        m.serial[0] += 1
    finding[FAULT], finding[SEVERITY], finding[AGE] = found.fault, found.severity, found.age
    finding[SPAN], finding[DOUBT] = found.span, found.doubt
    finding[SHARE] = found.share
    if m.startup.misses[len(levels)] > 0.0 and finding[AT_START]:
        finding[OVER_OFFSET] = found.power / max(offset_power(m.startup, m.faults.precision), 1e-30)
    if math.isnan(finding[SENSOR]):
        sensor = 0
        for c in range(len(levels)):
            sensor = c if levels[c] > levels[sensor] else sensor
        finding[SENSOR] = sensor


@kernel
def end_block(m: Monitor) -> None:
    """A spoilt block is no evidence of wear, and one with a jump is none of a known fault."""
    progress, finding = m.progress, m.progress.finding
    for c in range(len(m.watch.abrupt) if progress.spoilt[0] == UNFAMILIAR_BLOCK else 0):
        m.watch.abrupt[c] = 0.0
    if count_jumps(m.sensors, m.watch, m.evidence.levels) or progress.spoilt[0]:
        _clear(m.suspicion.sums)
    if progress.spoilt[0]:
        _clear(m.evidence.sums)
    progress.level[0] = max(weigh(m.wear, m.evidence), suspect_faults(m.faults, m.suspicion))
    over, changed = progress.level[0] > 1.0, False
    at_start = not progress.spoilt[0] and from_the_start(m.startup, m.wear, m.evidence, m.faults, m.suspicion)
    if finding[CAUSE] == QUIET:
        sensor, symptom = faulty_sensor(m.sensors, m.watch)
        if sensor == NO_SENSOR and over and not at_start:  # no jump accounts for what was always there
            sensor = blamed_sensor(m.sensors, m.watch, m.evidence.levels)
        if symptom == JUMPING and at_start and widespread(m.evidence.levels):
            sensor = NO_SENSOR  # a model that is far out misses by leaps
        if sensor != NO_SENSOR:
            finding[CAUSE], finding[SENSOR], finding[SYMPTOM] = BY_SENSOR, sensor, symptom
            m.serial[0] += 1
        changed = over and sensor == NO_SENSOR
    elif finding[CAUSE] == CARRIED or (finding[CAUSE] == BY_SENSOR and finding[SYMPTOM] != JUMPING):
        # An older alarm must not hide wear.
        changed = over and blamed_sensor(m.sensors, m.watch, m.evidence.levels) == NO_SENSOR
    if changed:
        finding[CAUSE], finding[SENSOR], finding[FAULT] = BY_CHANGE, math.nan, UNEXPLAINED
        finding[AT_START] = at_start
        m.serial[0] += 1
    if finding[CAUSE] == BY_CHANGE:
        _explain(m)
