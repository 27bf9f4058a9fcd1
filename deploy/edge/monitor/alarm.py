"""The maintenance monitor: it gathers evidence in each tick, and at the end of each block decides what it shows."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel
from softgate.edge.model.linear import NEVER, InputHistory, LinearModel
from softgate.edge.model.open_loop import OpenLoop, copy, is_settled
from softgate.edge.model.wear_heads import MatchState, Signatures, collect, frame_ticks, match, new_matching
from softgate.edge.monitor.change_cusum import ChangeCusum, WearLimits, gather, new_change_cusum, weigh
from softgate.edge.monitor.chart_limits import ChartLimits
from softgate.edge.monitor.control_charts import (
    Backlog,
    Baseline,
    ChartState,
    add_frame,
    highest_levels,
    new_backlog,
    new_baseline,
    new_chart_state,
)
from softgate.edge.monitor.diagnosis import UNEXPLAINED, diagnose
from softgate.edge.monitor.fault_cusum import FaultCusum, FaultLimits, new_fault_cusum, update_fault_cusum
from softgate.edge.monitor.frames import LEVEL, FrameState, add_tick, end_frame, keep_levels, new_frame_state
from softgate.edge.monitor.isolation import (
    MOST_NAMED,
    likest_pattern,
    localise,
    most_deviant,
    remounted_share,
)
from softgate.edge.monitor.operating_points import (
    EVERYWHERE,
    NO_CELL,
    PositionState,
    count_unfamiliar,
    doubt_last_place,
    is_crawling,
    locate,
    new_position,
)
from softgate.edge.monitor.sensor_faults import (
    FROZEN,
    JUMPING,
    NO_SENSOR,
    SensorLimits,
    SensorWatch,
    blamed_sensor,
    count_jumps,
    faulty_sensor,
    new_watch,
)
from softgate.edge.monitor.startup import (
    Startup,
    add_levels,
    add_misses,
    from_the_start,
    new_startup,
    offset_power,
    widespread,
)
from softgate.edge.trust.residuals import Residuals, TrustLimits

QUIET, BY_SENSOR, BY_CHANGE, CARRIED = range(4)
"""What the alarm was raised by. The last is an alarm from another bundle's state."""
CAUSE, SENSOR, SYMPTOM, FAULT, SEVERITY, AGE, SPAN, DOUBT, AT_START, SHARE, OVER_OFFSET = range(11)
"""The entries of a *finding*, the array that describes an alarm. `FAULT` to `DOUBT`, and `SHARE`, are a `Diagnosis`.
`AT_START` marks a change that was there from start-up. `OVER_OFFSET` is the ratio of the power that the fault explains
to the power that constant offsets would."""
NO_REMOUNTING, PATTERN, SENSORS = range(OVER_OFFSET + 1, OVER_OFFSET + 4)
CELLS = SENSORS + MOST_NAMED
FINDING = CELLS + MOST_NAMED
"""The entries from the control charts: whether a re-mounting is ruled out; then the labelled fault that matches, and
the sensors and cells in which the change shows. Each of those is an index plus 1, or 0."""
_REMOUNTED = 0.75  # of the levels' excess power
_LEAST_CREDIT = 0.5  # below this, a block is left out of the fault CUSUM
_WIDELY = 0.3  # of the evidence that raises the alarm
_SOON = 60  # blocks
_MISLED_HORIZONS = 2
_DEAF_BLOCKS, _HEARD = 60.0, 4.0  # `not_listening`: under a fifth of the time gives evidence
_BEYOND_CHANCE = 25.0  # variances
MUTE_BLOCK, UNFAMILIAR_BLOCK = 1, 2
"""Why a block is *spoilt* (left out): a stale sensor or an idle robot; or unfamiliar work, which voids jumps too."""


class Progress(NamedTuple):
    ticks: NDArray[np.int64]
    """(1,) of the block in progress"""
    spoilt: NDArray[np.int64]
    """(1,) 0, or why it is no evidence of wear"""
    level: NDArray[np.float64]
    """(1,) the highest evidence, as a share of its limit"""
    finding: NDArray[np.float64]
    """(FINDING,)"""
    blocks: NDArray[np.float64]
    """(1,) that have ended"""


class Monitor(NamedTuple):
    signatures: Signatures
    wear: WearLimits
    faults: FaultLimits
    sensors: SensorLimits
    limits: ChartLimits
    frame: int
    """Ticks in a frame."""
    matching: MatchState
    evidence: ChangeCusum
    fault_cusum: FaultCusum
    watch: SensorWatch
    progress: Progress
    charting: ChartState
    startup: Startup
    framing: FrameState
    position: PositionState
    baseline: Baseline
    backlog: Backlog
    severities: NDArray[np.float64]
    """(4, F + 1): what the episode has shown so far to the fault CUSUM"""
    unheard: NDArray[np.float64]
    """(1,) the recent blocks that were no evidence, less a multiple of those that were"""
    work: NDArray[np.float64]
    """(S + cells,)"""
    serial: NDArray[np.int64]
    """(1,): 0 while there is no alarm, and a new number whenever the finding changes"""


def memory_of(monitor: Monitor) -> dict[str, NDArray[Any]]:
    """The arrays that a restart must keep. All zeros is no evidence and no alarm."""
    records: tuple[Any, ...] = (
        monitor.evidence,
        monitor.fault_cusum,
        monitor.watch,
        monitor.progress,
        monitor.charting,
    )
    return {
        f"{key}.{name}": array
        for key, record in zip(
            ("evidence", "suspicion", "watch", "progress", "charting"), records, strict=True
        )
        for name, array in record._asdict().items()
        if array is not monitor.watch.miss and array is not monitor.watch.pending  # which are motion history
    }


def new_monitor(
    signatures: Signatures, wear: WearLimits, faults: FaultLimits, sensors: SensorLimits, limits: ChartLimits
) -> Monitor:
    count, evidence, cusum = len(sensors.silence), new_change_cusum(wear), new_fault_cusum(faults)
    position = new_position(limits.points, limits.cycle)
    return Monitor(
        signatures=signatures,
        wear=wear,
        faults=faults,
        sensors=sensors,
        limits=limits,
        frame=frame_ticks(wear.block),
        matching=new_matching(signatures),
        evidence=evidence,
        fault_cusum=cusum,
        watch=new_watch(count),
        progress=Progress(
            np.zeros(1, np.int64), np.zeros(1, np.int64), np.zeros(1), np.zeros(FINDING), np.zeros(1)
        ),
        charting=new_chart_state(limits.charts),
        startup=new_startup(evidence, cusum),
        framing=new_frame_state(count, limits.cycle.usual.shape[1]),
        position=position,
        baseline=new_baseline(limits.charts),
        backlog=new_backlog(len(position.cells)),
        severities=np.zeros((4, len(faults.centre))),
        unheard=np.zeros(1),
        work=np.zeros(count + len(limits.charts.visit)),
        serial=np.zeros(1, np.int64),
    )


@kernel
def has_charts(m: Monitor) -> bool:
    """A bundle of format 1 has the tests of `change_cusum.py` in their place."""
    return len(m.limits.charts.visit) > 0


@kernel
def _chart_frame(m: Monitor, usable: bool) -> float:
    """Feed the charts. They run a frame behind, since the next may rule out this one's place in the duty cycle."""
    limits, where, framing, backlog = m.limits, m.position, m.framing, m.backlog
    credit = locate(limits.points, limits.cycle, where, framing.channels, framing.views)
    cells, views = where.held_cells, where.held_views
    doubt_last_place(where, views)
    backlog.counts[0] = backlog.counts[1] = 0
    backlog.block[0] = m.progress.blocks[0] + m.progress.ticks[0] / m.wear.block
    for at in range(len(cells)):
        if add_frame(limits.charts, m.charting, cells, at, views):
            backlog.cells[backlog.counts[0]] = cells[at]
            backlog.counts[0] += 1
    for at in range(len(cells)):
        cells[at] = where.cells[at] if usable else NO_CELL
    for view in range(len(views)):
        copy(framing.views[view], views[view])
    return credit


@kernel
def _clear(sums: NDArray[np.float64]) -> None:
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            sums[i, j] = 0.0


@kernel
def _misled(linear: LinearModel, watch: SensorWatch, open_loop: OpenLoop) -> bool:
    """Even a stuck value is fresh when an episode begins, and the model takes a while to forget it."""
    stuck = False
    for c in range(len(watch.silent)):
        stuck |= watch.silent[c] > 0 and watch.symptom[c] == FROZEN
    return stuck and open_loop.ticks[0] <= _MISLED_HORIZONS * len(linear.error)


@kernel
def _count_unheard(m: Monitor, usable: bool) -> None:
    """Count the time without evidence. A frame between a slow sensor's readings is neutral, unless it is spoilt."""
    views, shown = m.framing.views, False
    for view in range(len(views)):
        for c in range(views.shape[1]):
            shown |= math.isfinite(views[view, c])
    step = -_HEARD if usable and shown else 0.0 if usable and not m.progress.spoilt[0] else 1.0
    m.unheard[0] = min(max(m.unheard[0] + step * m.frame / m.wear.block, 0.0), _DEAF_BLOCKS + _HEARD)


@kernel
def is_deaf(m: Monitor) -> bool:
    return m.unheard[0] > _DEAF_BLOCKS


@kernel
def take_tick(
    m: Monitor,
    linear: LinearModel,
    trust: TrustLimits,
    residuals: Residuals,
    history: InputHistory,
    open_loop: OpenLoop,
    spoilt: int,
) -> bool:
    """Returns whether the tick ends a frame."""
    progress, settled = m.progress, is_settled(linear, open_loop)
    if progress.ticks[0] >= m.wear.block:
        progress.ticks[0], progress.spoilt[0] = 0, 0
        _clear(m.evidence.sums)
        _clear(m.fault_cusum.sums)
        for c in range(len(m.watch.abrupt)):
            m.watch.abrupt[c] = 0.0
    progress.ticks[0] += 1
    progress.spoilt[0] = max(progress.spoilt[0], spoilt)
    if has_charts(m):
        add_tick(
            linear, m.framing, trust.pace, residuals.latest, history, m.watch.silent, open_loop, m.wear.block
        )
    elif settled:
        gather(m.wear, m.evidence, residuals, history)
    if settled and len(m.faults.limit):
        collect(m.matching, history.reading, open_loop)
    return progress.ticks[0] % m.frame == 0


@kernel
def take_frame(
    m: Monitor,
    linear: LinearModel,
    history: InputHistory,
    open_loop: OpenLoop,
    idle: bool,
    spoilt: int,
    heeded: bool,
) -> None:
    """End a frame. Unless `heeded`, the commands are synthetic, and their speed says nothing about the work."""
    progress, settled = m.progress, is_settled(linear, open_loop)
    if has_charts(m):
        end_frame(m.framing, history)
        if spoilt == MUTE_BLOCK:
            keep_levels(m.framing)
        count_unfamiliar(m.position, spoilt == UNFAMILIAR_BLOCK, m.frame / m.wear.block)
        sound = settled and not _misled(linear, m.watch, open_loop)
        usable = m.framing.usable[0] = sound and not idle and spoilt != UNFAMILIAR_BLOCK
        credit = _chart_frame(m, usable)
        if credit < _LEAST_CREDIT or (heeded and is_crawling(m.limits.points, m.position)):
            progress.spoilt[0] = max(progress.spoilt[0], MUTE_BLOCK)
        if usable:
            add_levels(m.startup, m.framing.views[LEVEL])
        _count_unheard(m, usable and credit >= _LEAST_CREDIT)
    if settled and len(m.faults.limit):
        match(m.signatures, m.faults.precision, m.matching, open_loop, m.fault_cusum.sums)
        if not progress.spoilt[0]:
            add_misses(m.startup, m.matching)


@kernel
def _isolate(m: Monitor) -> None:
    """Find where the change shows. If the evidence has gone, as after a passing cause, the last finding stays."""
    finding = m.progress.finding
    if m.progress.level[0] > 1.0:
        finding[PATTERN] = likest_pattern(m.limits.patterns, m.limits.charts, m.charting)[0] + 1
        localise(m.limits.charts, m.charting, m.work, finding[SENSORS:CELLS], finding[CELLS:])
        m.serial[0] += 1
    if finding[SENSORS]:
        finding[SENSOR] = finding[SENSORS] - 1
    elif math.isnan(finding[SENSOR]):
        finding[SENSOR] = most_deviant(m.limits.charts, m.charting)


@kernel
def _explain(m: Monitor) -> None:
    finding, levels = m.progress.finding, m.evidence.levels
    # The charts can raise the alarm when the fault CUSUM has seen only noise, and some fault always fits noise best.
    found = diagnose(m.faults, m.fault_cusum, _BEYOND_CHANCE if has_charts(m) else 0.0)
    if found.fault != UNEXPLAINED or finding[FAULT] != UNEXPLAINED:
        m.serial[0] += 1
    finding[FAULT], finding[SEVERITY], finding[AGE] = found.fault, found.severity, found.age
    finding[SPAN], finding[DOUBT] = found.span, found.doubt
    finding[SHARE] = found.share
    if m.startup.misses[len(levels)] > 0.0 and finding[AT_START] and m.startup.age[0] < NEVER:
        finding[OVER_OFFSET] = found.power / max(offset_power(m.startup, m.faults.precision), 1e-30)
    if has_charts(m):
        _isolate(m)
    if math.isnan(finding[SENSOR]):
        sensor = 0
        for c in range(len(levels)):
            sensor = c if levels[c] > levels[sensor] else sensor
        finding[SENSOR] = sensor


@kernel
def _stepped_sensor(m: Monitor) -> int:
    """The sensor to blame for a step. It must be the clearest, and off everywhere: a local jolt is the robot's."""
    sensor = blamed_sensor(m.sensors, m.watch, m.evidence.levels)
    if sensor == NO_SENSOR or not has_charts(m):
        return sensor
    finding = m.progress.finding
    localise(m.limits.charts, m.charting, m.work, finding[SENSORS:CELLS], finding[CELLS:])
    clearest = finding[SENSORS] - 1 == sensor
    return sensor if clearest and m.charting.levels[EVERYWHERE, sensor] >= _WIDELY else NO_SENSOR


@kernel
def end_block(m: Monitor) -> None:
    """Update the evidence and the alarm. A spoilt block is left out, and the fault CUSUM also skips one with a jump."""
    progress, finding = m.progress, m.progress.finding
    for c in range(len(m.watch.abrupt) if progress.spoilt[0] == UNFAMILIAR_BLOCK else 0):
        m.watch.abrupt[c] = 0.0
    if count_jumps(m.sensors, m.watch, m.evidence.levels) or progress.spoilt[0]:
        _clear(m.fault_cusum.sums)
    if progress.spoilt[0]:
        _clear(m.evidence.sums)
    change = highest_levels(m.charting, m.evidence.levels) if has_charts(m) else weigh(m.wear, m.evidence)
    progress.level[0] = max(
        change, update_fault_cusum(m.faults, m.fault_cusum, m.severities, m.baseline.tared[0])
    )
    progress.blocks[0] += 1.0
    over, changed = progress.level[0] > 1.0, False
    at_start = not progress.spoilt[0] and from_the_start(
        m.startup, m.wear, m.evidence, m.faults, m.fault_cusum
    )
    at_start |= has_charts(m) and change > 0.5 and m.startup.age[0] <= _SOON
    if finding[CAUSE] == QUIET:
        sensor, symptom = faulty_sensor(m.sensors, m.watch)
        if sensor == NO_SENSOR and over and not at_start:  # no jump accounts for what was always there
            sensor = _stepped_sensor(m)
        if symptom == JUMPING and at_start and widespread(m.evidence.levels):
            sensor = NO_SENSOR  # the errors of a badly wrong model look like jumps
        if sensor != NO_SENSOR:
            finding[CAUSE], finding[SENSOR], finding[SYMPTOM] = BY_SENSOR, sensor, symptom
            m.serial[0] += 1
        changed = over and sensor == NO_SENSOR
    elif finding[CAUSE] == CARRIED or (finding[CAUSE] == BY_SENSOR and finding[SYMPTOM] != JUMPING):
        # An older alarm must not hide wear.
        changed = over and _stepped_sensor(m) == NO_SENSOR
    if changed:
        finding[CAUSE], finding[SENSOR], finding[FAULT] = BY_CHANGE, math.nan, UNEXPLAINED
        finding[AT_START] = at_start
        share = remounted_share(m.limits.remounting, m.startup.levels) if has_charts(m) else 1.0
        finding[NO_REMOUNTING] = share < _REMOUNTED
        m.serial[0] += 1
    if finding[CAUSE] == BY_CHANGE:
        _explain(m)
