"""What a control loop calls in every cycle. It runs only as compiled code, built once for each level of processor."""

import math

import numpy as np

from softgate.components.native.alarms import report, reset, text_of
from softgate.components.native.memory import (
    address_of,
    machine_of,
    scratch_of,
    set_pointer,
    shell_of,
    view,
)
from softgate.components.native.shapes import FIRST_CHANNEL
from softgate.components.native.tares import turn_forecast
from softgate.edge.decision import DEAF, NEW_TASK
from softgate.edge.jit import assign, shared
from softgate.edge.model.rotations import GIVEN, LATEST, forget_rotations, respell
from softgate.edge.runtime.cycle import advance_blind, cycle, forecast_tick
from softgate.edge.trust.weight import CAUSE, WAIT, WEIGHT

_MODE, _REASON, _ALARM, _NOTICE = 0, 1, 6, 7  # among the 32-bit words of a `softgate_decision`
_CONFIDENCE, _WEIGHT, _POINTERS_AT = 1, 2, 32


@shared
def _skip(gate: int, ticks: int) -> None:
    handle = machine_of(gate)
    hysteresis = handle.steering.hysteresis
    if 0 <= ticks < len(handle.linear.error):
        for _ in range(ticks):
            advance_blind(handle, np.bool_(False))
            advance_blind(handle, np.bool_(True))
    else:  # past the horizon, the history says nothing; but a stall must not restore the weight
        held = hysteresis[WEIGHT], hysteresis[WAIT], hysteresis[CAUSE]
        reset(gate)
        hysteresis[WEIGHT], hysteresis[WAIT], hysteresis[CAUSE] = held


@shared
def step(gate: int, sensors: int, last_command: int, elapsed_ms: float, skipped: int, out: int) -> None:
    shell, handle = shell_of(gate), machine_of(gate)
    row, command = handle.row, handle.command
    for c in range(len(row)):
        row[c] = view(sensors, len(row), np.float64)[c] if sensors else math.nan
    for j in range(shell.about.steered):
        command[j] = view(last_command, len(command), np.float64)[j] if last_command else math.nan
    if skipped:
        _skip(gate, skipped)
    mode, reason, confidence, weight, serial, notice, _ = cycle(
        handle, elapsed_ms / shell.session.budget_ms[0]
    )
    if serial != shell.session.reported[0]:
        report(gate)
    codes, shares, kind, sensor = view(out, 8, np.int32), view(out, 4, np.float64), -1, notice - 1
    while sensor >= 0:
        kind, sensor = kind + 1, sensor - len(row)
    codes[_MODE], codes[_REASON], codes[_ALARM], codes[_NOTICE] = mode, reason, serial > 0, kind + 1
    shares[_CONFIDENCE], shares[_WEIGHT] = confidence, weight
    set_pointer(out + _POINTERS_AT, 0, address_of(shell.session.suspect) if serial > 0 else 0)
    of_one = notice > 0 and kind != NEW_TASK and kind != DEAF
    set_pointer(out + _POINTERS_AT, 1, text_of(gate, FIRST_CHANNEL + sensor + len(row)) if of_one else 0)


@shared
def roll(gate: int, commands: int, width: int, ticks: int, means: int, stds: int) -> None:
    """Forecast under a plan of (ticks, width). The context that it leaves out stays as it is."""
    shell, now, scratch = shell_of(gate), machine_of(gate), scratch_of(gate)
    session, ends, command, shape = shell.session, shell.about.command_range, scratch.command, len(now.row)
    plan = view(commands, (ticks, width), np.float64)
    mean, std = view(means, (ticks, shape), np.float64), view(stds, (ticks, shape), np.float64)
    for t in range(ticks):
        for j in range(len(command)):
            value = plan[t, j] if j < width else math.nan
            command[j] = ends[0, j] if value < ends[0, j] else ends[1, j] if value > ends[1, j] else value
        forecast_tick(now, scratch, t, mean, std)
    forget_rotations(session.spelling)
    assign(session.spelling[LATEST, :shape], now.history.spelling[GIVEN])
    for t in range(ticks):
        turn_forecast(gate, mean[t])
        if len(session.rotations):  # they go on from the last reading as the caller spelled it
            respell(session.rotations, now.linear.sentinels, session.spelling, mean[t], np.int64(0))  # type: ignore[arg-type]
