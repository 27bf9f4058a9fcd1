"""Many cycles in one call: forecasts, and replays of recorded rows."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.compiling import driver, long_driver
from softgate.edge.cycle import Machine, advance_blind, cycle
from softgate.edge.policy import SIGNS
from softgate.edge.shadow import branch, copy
from softgate.edge.temperature import temperature_at


class Recording(NamedTuple):
    """What happened in each cycle of a replay."""

    mode: NDArray[np.int8]
    reason: NDArray[np.int8]
    confidence: NDArray[np.float64]
    weight: NDArray[np.float64]
    serial: NDArray[np.int64]
    """0 while there is no alarm, and a new number whenever the finding changes"""
    notice: NDArray[np.int16]
    """0 for none"""
    surprise: NDArray[np.float64]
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
    matches: NDArray[np.float64]
    """(blocks, 2, F + 1): the sums of each block of evidence that was finished, as are the rest"""
    roughness: NDArray[np.float64]
    """(blocks, S)"""
    findings: NDArray[np.float64]
    """(blocks, FINDING)"""
    abrupt: NDArray[np.float64]
    """(blocks, S)"""
    silent: NDArray[np.int64]
    """(blocks, S)"""
    ends: NDArray[np.int64]
    """(blocks,) the cycle that ended each"""


def new_recording(machine: Machine, cycles: int) -> Recording:
    monitor = machine.monitor
    blocks = (monitor.progress.ticks[0] % monitor.wear.block + cycles) // monitor.wear.block
    frames = (
        (monitor.progress.ticks[0] % monitor.frame + cycles)
        // monitor.frame
        * bool(len(monitor.limits.charts.visit))
    )
    return Recording(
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
        matches=np.empty((blocks, *monitor.suspicion.sums.shape)),
        findings=np.empty((blocks, len(monitor.progress.finding))),
        abrupt=np.empty((blocks, len(machine.row))),
        silent=np.empty((blocks, len(machine.row)), np.int64),
        ends=np.empty(blocks, np.int64),
    )


@long_driver
def replay_rows(
    handle: Any, sensors: NDArray[np.float64], last_commands: NDArray[np.float64], out: Recording
) -> None:
    m, block, frame = handle.machine, 0, 0
    monitor = m.monitor
    for t in range(len(sensors)):
        copy(sensors[t], m.row)
        copy(last_commands[t], m.command)
        mode, reason, confidence, weight, serial, notice, surprise = cycle(handle, 0.0)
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
            for row in range(len(monitor.suspicion.sums)):
                copy(monitor.suspicion.sums[row], out.matches[block, row])
            copy(monitor.progress.finding, out.findings[block])
            copy(monitor.watch.abrupt, out.abrupt[block])
            copy(monitor.watch.silent, out.silent[block])
            out.ends[block] = t
            block += 1


@driver
def forecast_plans(
    handle: Any,
    spare: Any,
    plans: NDArray[np.float64],
    mean: NDArray[np.float64],
    std: NDArray[np.float64],
    features: NDArray[np.float32],
) -> None:
    """Roll a copy of the state, kept in `spare`, through each plan (plans, H, C). Results are in log units.

    `features` (plans, H, n) takes the first n of the network's units.
    """
    now, m = handle.machine, spare.machine
    for plan in range(len(plans)):
        branch(now.track, now.activity, m.track, m.activity)
        for t in range(plans.shape[1]):
            copy(plans[plan, t], m.command)
            advance_blind(spare, np.bool_(False))
            copy(m.activity.units, features[plan, t])
            for c in range(mean.shape[2]):
                spread, freedom = m.prior.spread[c], m.activity.freedom[c]
                mean[plan, t, c] = m.prior.centre[c] + spread * m.activity.mean[c]
                std[plan, t, c] = spread * m.activity.scale[c] * math.sqrt(freedom / (freedom - 2.0))
                std[plan, t, c] *= temperature_at(m.prior, now.warmth, c, m.track.age[c])


@long_driver
def forecast_aside(
    handle: Any,
    spare: Any,
    plans: NDArray[np.float64],
    mean: NDArray[np.float64],
    std: NDArray[np.float64],
    features: NDArray[np.float32],
) -> None:
    """`forecast_plans` for a thread that must not hold up a control loop."""
    forecast_plans(handle, spare, plans, mean, std, features)
