"""The control cycle, written once for the robot, for replay, for threshold fitting and for the benchmark."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.decision import JUMP, NOISE, OK, POOR_FORECAST, UNFAMILIAR
from softgate.edge.jit import handle_driver, kernel, long_handle_driver, routine
from softgate.edge.model.correlation import Factors, whiten
from softgate.edge.model.envelope import (
    HELD,
    OUTSIDE,
    Envelope,
    EnvelopeState,
    allow_commands,
    fold_commands,
    is_idle,
)
from softgate.edge.model.linear import InputHistory, LinearModel, absorb, fold, follow_rotations, read
from softgate.edge.model.network import Activations, Network
from softgate.edge.model.open_loop import (
    OpenLoop,
    branch,
    copy,
    expect,
    expect_both,
    is_settled,
    keep_pace,
    mask_readings,
)
from softgate.edge.model.rotations import LATEST
from softgate.edge.monitor.alarm import (
    MUTE_BLOCK,
    UNFAMILIAR_BLOCK,
    Monitor,
    end_block,
    has_charts,
    is_deaf,
    take_frame,
    take_tick,
)
from softgate.edge.monitor.control_charts import is_behind, weigh_next
from softgate.edge.monitor.fault_cusum import BINS, make_room
from softgate.edge.monitor.sensor_faults import still_silent, watch_sensors, withhold_glitches
from softgate.edge.trust.forecast_record import ForecastRecord, follow_open_loop, is_useless, score_forecast
from softgate.edge.trust.notices import NoticeState, notice
from softgate.edge.trust.policy import SIGNS, look
from softgate.edge.trust.residuals import Residuals, TrustLimits, confidence_at, score, screen, standardise
from softgate.edge.trust.staleness import LOST, STALE, StalenessCounters, find_stale
from softgate.edge.trust.temperature import (
    TemperatureState,
    compare_open_loop,
    count_misses,
    recalibrate,
    temperature_at,
)
from softgate.edge.trust.weight import WeightState, decide_weight

Floats = NDArray[np.float64]

_VISITS_A_TICK = 2

CycleOutput = tuple[int, int, float, float, int, int, float]
"""Mode, reason, confidence, weight, the alarm's serial, the notice, and surprise."""


class CycleState(NamedTuple):
    """Every array that a cycle touches. Python passes it to compiled code as a `Handle`."""

    linear: LinearModel
    network: Network
    envelope: Envelope
    trust: TrustLimits
    history: InputHistory
    activations: Activations
    residuals: Residuals
    factors: Factors
    staleness: StalenessCounters
    envelope_state: EnvelopeState
    open_loop: OpenLoop
    monitor: Monitor
    notice_state: NoticeState
    temperature_state: TemperatureState
    skill: ForecastRecord
    steering: WeightState
    clock: NDArray[np.int64]
    """(1,) ticks, skipped ones included"""
    row: Floats
    """(S,) the caller leaves this tick's sensors here"""
    command: Floats
    """(C,) and the last command here"""


@routine
def _follow_rotations(m: CycleState, of_commands: bool | np.bool_) -> None:
    values, first = (m.command, len(m.row)) if of_commands else (m.row, 0)
    if follow_rotations(m.linear, m.history, values, first):
        fold(m.linear, m.history, m.open_loop.history.memory, first, first + len(values))
        fold(m.linear, m.history, m.skill.start, first, first + len(values))
        if of_commands:
            fold_commands(m.linear, m.envelope_state, m.history)


@handle_driver
def advance_blind(m: CycleState, open_loop: bool | np.bool_) -> None:
    """Advance the model or the open-loop predictor by one tick under `command`, with no readings."""
    if len(m.linear.rotations):
        _follow_rotations(m, np.bool_(True))
    history, activations = (
        (m.open_loop.history, m.open_loop.activations) if open_loop else (m.history, m.activations)
    )
    expect(m.linear, m.network, history, activations, m.command)
    mask_readings(m.linear, history)


@handle_driver
def catch_up(m: CycleState, wholly: bool | np.bool_) -> None:
    """Weigh a tick's share of the visits that wait, or all of them. Whatever reads or resets the charts needs all."""
    monitor, weighed = m.monitor, 0
    while is_behind(monitor.backlog) and (wholly or weighed < _VISITS_A_TICK):
        weigh_next(monitor.limits.charts, monitor.charting, monitor.baseline, monitor.backlog)
        weighed += 1


@routine
def _take_frame(m: CycleState, idle: bool, spoilt: int) -> None:
    catch_up(m, np.bool_(True))
    take_frame(m.monitor, m.linear, m.history, m.open_loop, idle, spoilt, m.envelope_state.heeded[0])


@routine
def _end_block(m: CycleState) -> None:
    catch_up(m, np.bool_(True))
    end_block(m.monitor)


@handle_driver
def cycle(m: CycleState, load: float) -> CycleOutput:
    """Take `row` and `command`, and the last cycle's time as a share of the budget."""
    m.clock[0] += 1
    m.open_loop.ticks[0] += 1
    if len(m.linear.rotations):
        _follow_rotations(m, np.bool_(False))
        _follow_rotations(m, np.bool_(True))
    keep_pace(m.linear, m.open_loop, m.history, m.activations)
    follow_open_loop(m.linear, m.skill, m.history, m.open_loop)
    believable = expect_both(m.linear, m.network, m.history, m.activations, m.open_loop, m.command)
    mask_readings(m.linear, m.open_loop.history)
    believable &= read(m.linear, m.history, m.row)
    withhold_glitches(m.linear, m.monitor.sensors, m.monitor.watch, m.history, m.activations)
    absorb(m.linear, m.history)
    standardise(m.residuals, m.history, m.activations)
    whiten(m.network, m.factors, m.history, m.activations, m.residuals.white)
    surprise = score(m.linear, m.trust, m.residuals, m.history, m.temperature_state.temperature[0])
    staleness = find_stale(m.linear, m.staleness, m.history, m.activations)
    stale = staleness in (STALE, LOST) or still_silent(m.monitor.watch, m.linear.rests)
    covered = allow_commands(m.linear, m.envelope, m.envelope_state, m.history)
    unfamiliar = m.residuals.scored[0] > 0 and (covered < 1.0 or m.envelope_state.ticks[OUTSIDE] > 0)
    calm = surprise <= m.trust.hedge
    if has_charts(m.monitor):
        idle = is_idle(m.linear, m.envelope, m.envelope_state, calm, surprise > m.trust.fallback)
    else:
        idle = calm and m.envelope_state.ticks[HELD] > m.envelope.hold[0]
    spoilt = UNFAMILIAR_BLOCK if unfamiliar else MUTE_BLOCK if stale or idle else 0
    if take_tick(m.monitor, m.linear, m.trust, m.residuals, m.history, m.open_loop, spoilt):
        _take_frame(m, idle, spoilt)
    elif is_behind(m.monitor.backlog):
        catch_up(m, np.bool_(False))
    elif m.monitor.fault_cusum.used[0] == BINS:
        make_room(m.monitor.fault_cusum)  # which the end of the block would otherwise have to
    watch_sensors(m.monitor.sensors, m.monitor.watch, m.staleness, m.history, m.activations)
    if m.monitor.progress.ticks[0] >= m.monitor.wear.block:
        _end_block(m)

    flaw, soundness = screen(
        m.residuals, m.history, m.activations, m.monitor.sensors.jump_size, staleness, believable
    )
    if unfamiliar and soundness > 0.0:
        flaw = UNFAMILIAR if flaw in (OK, JUMP) or covered < soundness else flaw
        soundness = min(soundness, covered)
    roughness, roughest = m.monitor.framing.roughness, m.monitor.sensors.roughness
    noticed = notice(
        m.notice_state,
        m.history,
        m.staleness,
        stale,
        unfamiliar and covered < 1.0,
        is_deaf(m.monitor),
        roughness,
        roughest,
        m.monitor.wear.block,
    )
    if len(m.monitor.faults.limit) > 0 or has_charts(m.monitor):
        compare_open_loop(m.linear, m.temperature_state, m.history, m.open_loop)
        if covered >= 1.0 and is_settled(m.linear, m.open_loop):
            steered = len(m.envelope_state.anchor) > 0
            score_forecast(m.linear, m.skill, m.temperature_state, m.history, m.open_loop, steered)
    if is_useless(m.skill) and soundness > 0.0:
        flaw, soundness = POOR_FORECAST, 0.0
    if m.temperature_state.every:
        # A plain fault is not something to get used to.
        if flaw == OK and surprise <= m.trust.fallback and not m.notice_state.left[NOISE]:
            count_misses(m.linear, m.temperature_state, m.residuals.latest, m.open_loop)
        recalibrate(m.temperature_state)
    look(m.steering.outlook, m.trust.pace, surprise, m.temperature_state.open_loop_miss)
    mode, reason, weight = decide_weight(m.steering, m.trust, flaw, soundness, surprise, load)
    return (
        mode,
        reason,
        soundness * confidence_at(m.trust, surprise),
        weight,
        m.monitor.serial[0],
        noticed,
        surprise,
    )


class CycleTrace(NamedTuple):
    """What happened in each cycle of a replay, for S sensors, C commands and F faults."""

    mode: NDArray[np.int8]
    reason: NDArray[np.int8]
    confidence: Floats
    weight: Floats
    serial: NDArray[np.int64]
    """0 while there is no alarm, and a new number whenever the finding changes"""
    notice: NDArray[np.int16]
    """0 for none"""
    surprise: Floats
    soundness: NDArray[np.float32]
    """The weight that the inputs allowed; negative while warming up"""
    signs: NDArray[np.float32]
    """(cycles, SIGNS): what a policy sees"""
    evidence: NDArray[np.float32]
    residual: NDArray[np.float32]
    """(cycles, S)"""
    white: NDArray[np.float32]
    """(cycles, S) whitened"""
    views: NDArray[np.float32]
    """(frames, views, S) of each frame that was finished; NaN in one that was no evidence"""
    channels: NDArray[np.float32]
    """(frames, S + C)"""
    matches: Floats
    """(blocks, 2, F + 1): the sums of each block of evidence that was finished, as are the rest"""
    roughness: Floats
    """(blocks, S)"""
    findings: Floats
    """(blocks, FINDING)"""
    abrupt: Floats
    """(blocks, S)"""
    silent: NDArray[np.int64]
    """(blocks, S)"""
    ends: NDArray[np.int64]
    """(blocks,) the cycle that ended each"""


def new_cycle_trace(machine: CycleState, cycles: int) -> CycleTrace:
    monitor = machine.monitor
    blocks = (monitor.progress.ticks[0] % monitor.wear.block + cycles) // monitor.wear.block
    has_frames = bool(len(monitor.limits.charts.visit))
    frames = (monitor.progress.ticks[0] % monitor.frame + cycles) // monitor.frame * has_frames
    return CycleTrace(
        mode=np.empty(cycles, np.int8),
        reason=np.empty(cycles, np.int8),
        confidence=np.empty(cycles),
        weight=np.empty(cycles),
        serial=np.empty(cycles, np.int64),
        notice=np.empty(cycles, np.int16),
        surprise=np.empty(cycles),
        soundness=np.empty(cycles, np.float32),
        signs=np.empty((cycles, SIGNS), np.float32),
        evidence=np.empty(cycles, np.float32),
        residual=np.empty((cycles, len(machine.row)), np.float32),
        white=np.empty((cycles, len(machine.row)), np.float32),
        views=np.full((frames, *monitor.framing.views.shape), np.nan, np.float32),
        channels=np.empty((frames, len(monitor.framing.channels)), np.float32),
        roughness=np.empty((blocks, len(machine.row))),
        matches=np.empty((blocks, *monitor.fault_cusum.sums.shape)),
        findings=np.empty((blocks, len(monitor.progress.finding))),
        abrupt=np.empty((blocks, len(machine.row))),
        silent=np.empty((blocks, len(machine.row)), np.int64),
        ends=np.empty(blocks, np.int64),
    )


@long_handle_driver
def replay_rows(m: CycleState, sensors: Floats, last_commands: Floats, out: CycleTrace) -> None:
    monitor, block, frame = m.monitor, 0, 0
    for t in range(len(sensors)):
        copy(sensors[t], m.row)
        copy(last_commands[t], m.command)
        mode, reason, confidence, weight, serial, notice, surprise = cycle(m, 0.0)
        out.mode[t], out.reason[t], out.confidence[t], out.weight[t] = mode, reason, confidence, weight
        out.serial[t], out.notice[t], out.surprise[t] = serial, notice, surprise
        out.evidence[t], out.soundness[t] = monitor.progress.level[0], m.steering.soundness[0]
        copy(m.steering.outlook.signs, out.signs[t])
        copy(m.residuals.latest, out.residual[t])
        copy(m.residuals.white, out.white[t])
        if frame < len(out.views) and monitor.progress.ticks[0] % monitor.frame == 0:
            copy(monitor.framing.channels, out.channels[frame])
            for view in range(out.views.shape[1] if monitor.framing.usable[0] else 0):
                copy(monitor.framing.views[view], out.views[frame, view])
            frame += 1
        if monitor.progress.ticks[0] >= monitor.wear.block:
            copy(monitor.framing.roughness, out.roughness[block])
            for row in range(len(monitor.fault_cusum.sums)):
                copy(monitor.fault_cusum.sums[row], out.matches[block, row])
            copy(monitor.progress.finding, out.findings[block])
            copy(monitor.watch.abrupt, out.abrupt[block])
            copy(monitor.watch.silent, out.silent[block])
            out.ends[block] = t
            block += 1


@kernel
def forecast_tick(now: CycleState, m: CycleState, t: int, mean: Floats, std: Floats) -> None:
    """Fill row t of (H, S) under the command in `m`. Row 0 starts from the state in `now`."""
    if t == 0:
        branch(now.history, now.activations, m.history, m.activations)
        copy(now.history.spelling[LATEST], m.history.spelling[LATEST])
    elif len(m.linear.rotations):
        copy(mean[t - 1], m.row)
        _follow_rotations(m, np.bool_(False))
    advance_blind(m, np.bool_(False))
    for c in range(mean.shape[1]):
        spread, freedom = m.linear.spread[c], m.activations.freedom[c]
        mean[t, c] = m.linear.centre[c] + spread * m.activations.mean[c]
        std[t, c] = spread * m.activations.scale[c] * math.sqrt(freedom / (freedom - 2.0))
        std[t, c] *= temperature_at(m.linear, now.temperature_state, c, m.history.age[c])


@handle_driver
def forecast_plans(
    now: CycleState, m: CycleState, plans: Floats, mean: Floats, std: Floats, features: NDArray[np.float32]
) -> None:
    """Roll a copy of the state, kept in `m`, through each plan (plans, H, C). Results are in log units.

    `features` (plans, H, n) takes the first n of the network's units.
    """
    for plan in range(len(plans)):
        for t in range(plans.shape[1]):
            copy(plans[plan, t], m.command)
            forecast_tick(now, m, t, mean[plan], std[plan])
            copy(m.activations.units, features[plan, t])


@long_handle_driver
def forecast_aside(
    now: CycleState, m: CycleState, plans: Floats, mean: Floats, std: Floats, features: NDArray[np.float32]
) -> None:
    """`forecast_plans` for a thread that must not hold up a control loop."""
    forecast_plans(now, m, plans, mean, std, features)
