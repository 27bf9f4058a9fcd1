"""Many cycles in one call: forecasts, and replays of recorded rows."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.compiling import driver, kernel
from softgate.edge.cycle import Machine, coast, cycle


class Recording(NamedTuple):
    """What happened in each cycle of a replay."""

    mode: NDArray[np.int8]
    reason: NDArray[np.int8]
    confidence: NDArray[np.float64]
    weight: NDArray[np.float64]
    culprit: NDArray[np.int32]
    surprise: NDArray[np.float64]
    evidence: NDArray[np.float32]
    residual: NDArray[np.float32]
    """(cycles, S)"""
    blocks: NDArray[np.float64]
    """(blocks, signs + 1, S): the sums of each block of wear evidence that was finished"""


def new_recording(machine: Machine, cycles: int) -> Recording:
    blocks = (machine.evidence.ticks[0] % machine.wear.block + cycles) // machine.wear.block
    return Recording(
        mode=np.empty(cycles, np.int8),
        reason=np.empty(cycles, np.int8),
        confidence=np.empty(cycles),
        weight=np.empty(cycles),
        culprit=np.empty(cycles, np.int32),
        surprise=np.empty(cycles),
        evidence=np.empty(cycles, np.float32),
        residual=np.empty((cycles, len(machine.row)), np.float32),
        blocks=np.empty((blocks, *machine.evidence.sums.shape)),
    )


@kernel
def _copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@driver
def replay_rows(
    handle: Any, sensors: NDArray[np.float64], last_commands: NDArray[np.float64], out: Recording
) -> None:
    m, block = handle.machine, 0
    late = bool(np.bool_(False))  # a literal would have Numba compile the whole cycle a second time
    for t in range(len(sensors)):
        _copy(sensors[t], m.row)
        _copy(last_commands[t], m.command)
        mode, reason, confidence, weight, culprit, surprise = cycle(handle, late)
        out.mode[t], out.reason[t], out.confidence[t], out.weight[t] = mode, reason, confidence, weight
        out.culprit[t], out.surprise[t] = culprit, surprise
        out.evidence[t] = m.evidence.level[0]
        _copy(m.residuals.latest, out.residual[t])
        if m.evidence.ticks[0] >= m.wear.block:
            for sign in range(len(m.evidence.sums)):
                _copy(m.evidence.sums[sign], out.blocks[block, sign])
            block += 1


@driver
def forecast_plans(
    handle: Any, spare: Any, plans: NDArray[np.float64], mean: NDArray[np.float64], std: NDArray[np.float64]
) -> None:
    """Roll a copy of the state, kept in `spare`, through each plan (plans, H, C). Results are in log units."""
    now, m = handle.machine, spare.machine
    for plan in range(len(plans)):
        _copy(now.track.memory, m.track.memory)
        _copy(now.track.age, m.track.age)
        _copy(now.track.phase, m.track.phase)
        _copy(now.track.surprise, m.track.surprise)
        _copy(now.activity.units, m.activity.units)
        for t in range(plans.shape[1]):
            _copy(plans[plan, t], m.command)
            coast(spare)
            for c in range(mean.shape[2]):
                spread, freedom = m.prior.spread[c], m.activity.freedom[c]
                mean[plan, t, c] = m.prior.centre[c] + spread * m.activity.mean[c]
                std[plan, t, c] = spread * m.activity.scale[c] * math.sqrt(freedom / (freedom - 2.0))
