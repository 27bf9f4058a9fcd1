"""The functions of `softgate.h`, with their C types. This runs only as compiled code."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from softgate.components.native import alarms, saving, stepping, tares
from softgate.components.native.alarms import text_of
from softgate.components.native.layout import ALIGNMENT, leaf_at
from softgate.components.native.loading import inspect, lay_out
from softgate.components.native.memory import (
    BAD_BUFFER,
    BAD_VALUE,
    HEAD_WORDS,
    LEVEL,
    OK,
    RECALIBRATION,
    VECTORS_DIFFER,
    address_of,
    entry_of,
    machine_of,
    processor_level,
    scratch_of,
    shell_of,
    view,
    words_at,
)
from softgate.components.native.shapes import DIGEST, FIRST_CHANNEL
from softgate.edge.delivery.vectors import AHEAD, FORECAST_EVERY, TOLERANCES
from softgate.edge.jit import assign, shared
from softgate.edge.model.linear import forget
from softgate.edge.model.rotations import never_fold
from softgate.edge.trust.temperature import update_temperature

_SENSORS, _COMMANDS, _CONTEXT = range(3)
_EVERY = leaf_at("temperature_state.every")
_FORECAST_GAPS = TOLERANCES["mean"], TOLERANCES["std"]
_DECISION_GAPS = TOLERANCES["confidence"], TOLERANCES["weight"]

_word = types.int64
_step: Any = types.ExternalFunction(
    "softgate.step", types.void(_word, _word, _word, types.float64, _word, _word)
)
_roll: Any = types.ExternalFunction("softgate.roll", types.void(*[_word] * 6))
"""These two pass the call on to the code for the gate's level of processor."""


@shared
def _start(gate: int) -> None:
    """Give the state its first values, and warm up as `Gate` does."""
    head, shell, m, texts = words_at(gate, HEAD_WORDS), shell_of(gate), machine_of(gate), 1
    about, session = shell.about, shell.session
    head[LEVEL], head[RECALIBRATION] = processor_level(), m.temperature_state.every
    for at in range(len(about.text)):
        if about.text[at] == 0 and texts < len(session.starts):
            session.starts[texts], texts = at + 1, texts + 1
    session.budget_ms[0] = 1000.0 / about.rate_hz
    for r in range(len(session.rotations)):
        assign(session.rotations[r], m.linear.rotations[r])
    never_fold(session.rotations)
    assign(m.linear.centre, about.centre)
    m.command[:] = m.temperature_state.open_loop_miss[:] = m.temperature_state.open_loop_width[:] = math.nan
    m.steering.lateness[0] = -math.inf
    update_temperature(m.temperature_state)
    forget(m.open_loop.history)
    forget(scratch_of(gate).history)
    tares.propose_none(gate)
    tares.adopt_proposal(gate)
    _step(gate, 0, 0, 0.0, 1, address_of(session.ahead))
    alarms.reset(gate)
    alarms.acknowledge(gate)
    m.notice_state.counts[:] = 0


@shared
def _open(bundle: int, size: int, gate: int, memory_size: int) -> int:
    status, needed = inspect(bundle, size)
    if status:
        return status
    apart = gate + needed <= bundle or bundle + size <= gate
    if gate == 0 or gate % ALIGNMENT or 0 <= memory_size < needed or not apart:
        return BAD_BUFFER
    lay_out(bundle, gate, needed)
    _start(gate)
    return OK


def check(bundle: int, size: int) -> int:
    return inspect(bundle, size)[0]


def memory(bundle: int, size: int) -> int:
    return inspect(bundle, size)[1]


def open_gate(bundle: int, size: int, gate: int, memory_size: int) -> int:
    return 0 if _open(bundle, size, gate, memory_size) else gate


@shared
def _forecast_matches(gate: int, tick: int) -> bool:
    shell, spread = shell_of(gate), machine_of(gate).linear.spread
    about, plan, ahead, matches = shell.about, shell.session.plan, shell.session.ahead, True
    sensors, expected = ahead.shape[2], about.vector_forecasts[:, tick // FORECAST_EVERY]
    for t in range(AHEAD):
        for c in range(sensors, len(spread)):
            plan[t, c - sensors] = about.centre[c] + spread[c] * about.vector_rows[tick + 1 + t, c]
    _roll(gate, address_of(plan), plan.shape[1], AHEAD, address_of(ahead[0]), address_of(ahead[1]))
    for end, t in enumerate((0, AHEAD - 1)):
        for c in range(sensors):
            found = (ahead[0, t, c] - about.centre[c]) / spread[c], ahead[1, t, c] / spread[c]
            for k in range(2):
                matches &= abs(found[k] - expected[k, end, c]) <= _FORECAST_GAPS[k]
    return matches


def self_test(bundle: int, size: int, gate: int, memory_size: int) -> int:
    status = _open(bundle, size, gate, memory_size)
    if status:
        return status
    about, m, out = shell_of(gate).about, machine_of(gate), shell_of(gate).session.ahead
    sensors, matches = len(m.row), True
    for tick in range(len(about.vector_rows)):
        for c in range(len(about.centre)):
            values, at = (m.row, c) if c < sensors else (m.command, c - sensors)
            values[at] = about.centre[c] + m.linear.spread[c] * about.vector_rows[tick, c]
        _step(gate, address_of(m.row), address_of(m.command), 0.0, 0, address_of(out))
        for k in range(2):
            matches &= (
                abs(view(address_of(out), 3, np.float64)[1 + k] - about.vector_decisions[tick, k])
                <= _DECISION_GAPS[k]
            )
        matches &= tick % FORECAST_EVERY != 0 or _forecast_matches(gate, tick)
    return OK if matches else VECTORS_DIFFER


def set_budget(gate: int, budget_ms: float) -> int:
    if not budget_ms > 0.0:
        return BAD_VALUE
    shell_of(gate).session.budget_ms[0] = budget_ms
    return OK


def set_recalibration(gate: int, on: int) -> None:
    words_at(entry_of(gate, _EVERY), 1)[0] = words_at(gate, HEAD_WORDS)[RECALIBRATION] if on else 0
    update_temperature(machine_of(gate).temperature_state)


@shared
def _channels(gate: int, which: int) -> tuple[int, int]:
    """The first of a kind, and their number."""
    about = shell_of(gate).about
    sensors, context = len(about.poses), len(about.poses) + about.steered
    if which == _CONTEXT:
        return context, len(about.centre) - context
    return (sensors, about.steered) if which == _COMMANDS else (0, sensors if which == _SENSORS else 0)


def count(gate: int, which: int) -> int:
    return _channels(gate, which)[1]


def name(gate: int, which: int, index: int) -> int:
    first, number = _channels(gate, which)
    return text_of(gate, FIRST_CHANNEL + first + index) if 0 <= index < number else 0


def rate_hz(gate: int) -> float:
    return shell_of(gate).about.rate_hz


def digest(gate: int) -> int:
    return text_of(gate, DIGEST)


def step(gate: int, sensors: int, last_command: int, elapsed_ms: float, skipped: int, out: int) -> None:
    _step(gate, sensors, last_command, elapsed_ms, skipped, out)


def set_context(gate: int, context: int) -> None:
    held = machine_of(gate).command[shell_of(gate).about.steered :]
    for j, value in enumerate(view(context, len(held) if context else 0, np.float64)):
        held[j] = held[j] if math.isnan(value) else value


def forecast(gate: int, commands: int, ticks: int, mean: int, std: int) -> None:
    _roll(gate, commands, shell_of(gate).about.steered if commands else 0, max(ticks, 0), mean, std)


class Function(NamedTuple):
    code: Callable[..., Any]
    returns: str
    takes: str
    """Each C type is one of void, pointer, size, int and double; or word, which has 64 bits on every target."""


_BUFFERS = "pointer size pointer size"
EXPORTED = {
    "check": Function(check, "int", "pointer size"),
    "memory": Function(memory, "size", "pointer size"),
    "self_test": Function(self_test, "int", _BUFFERS),
    "open": Function(open_gate, "pointer", _BUFFERS),
    "set_budget": Function(set_budget, "int", "pointer double"),
    "set_recalibration": Function(set_recalibration, "void", "pointer int"),
    "count": Function(count, "int", "pointer int"),
    "name": Function(name, "pointer", "pointer int int"),
    "rate_hz": Function(rate_hz, "double", "pointer"),
    "digest": Function(digest, "pointer", "pointer"),
    "step": Function(step, "void", "pointer pointer pointer double int pointer"),
    "set_context": Function(set_context, "void", "pointer pointer"),
    "forecast": Function(forecast, "void", "pointer pointer int pointer pointer"),
    "reset": Function(alarms.reset, "void", "pointer"),
    "acknowledge": Function(alarms.acknowledge, "void", "pointer"),
    "raise_alarm": Function(alarms.raise_alarm, "void", "pointer"),
    "set_offsets": Function(tares.set_offsets, "int", "pointer pointer"),
    "offsets": Function(tares.offsets, "pointer", "pointer"),
    "state_size": Function(saving.state_size, "size", "pointer"),
    "save": Function(saving.save, "size", "pointer pointer size"),
    "restore": Function(saving.restore, "int", "pointer pointer size pointer"),
}
"""By their names after `softgate_`."""
HOT = {
    "step": Function(stepping.step, "void", "word word word double word word"),
    "roll": Function(stepping.roll, "void", "word word word word word word"),
}
"""By their names after `softgate.`."""
