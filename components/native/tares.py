"""A native gate's tare. Row 0 of the session's `offsets` and `turn` is in force. This runs only as compiled code."""

import numpy as np
from numpy.typing import NDArray

from softgate.components.native.alarms import acknowledge, is_setup_changed, reset
from softgate.components.native.memory import (
    BAD_BUFFER,
    BAD_VALUE,
    OK,
    address_of,
    machine_of,
    shell_of,
    view,
)
from softgate.edge.jit import assign, shared
from softgate.edge.runtime.restarts import forget_mounting, take_up_evidence

Floats = NDArray[np.float64]
IN_FORCE, PROPOSED = range(2)
_LEAST_DETERMINANT = 0.5


@shared
def _other_axes(turn: Floats, sensor: int) -> tuple[int, int, int]:
    """How many other sensors a row of the turn mixes in, and the first two. The sensor stands for any that lacks."""
    count, first, second = 0, sensor, sensor
    for other in range(len(turn)):
        if other != sensor and turn[sensor, other] != 0.0:
            first, second, count = other if count == 0 else first, other if count == 1 else second, count + 1
    return count, first, second


@shared
def _inverse_row(turn: Floats, c: int) -> tuple[float, float, float, float]:
    """The determinant of the sensor's marker, and the weights that turn it and its other axes back."""
    count, a, b = _other_axes(turn, c)
    ca, ac, aa = (turn[c, a], turn[a, c], turn[a, a]) if count > 0 else (0.0, 0.0, 1.0)
    cb, bc, bb = (turn[c, b], turn[b, c], turn[b, b]) if count > 1 else (0.0, 0.0, 1.0)
    ab, ba = (turn[a, b], turn[b, a]) if count > 1 else (0.0, 0.0)
    own, first, second = aa * bb - ab * ba, cb * ba - ca * bb, ca * ab - cb * aa
    determinant = turn[c, c] * own + ac * first + bc * second if count < 3 else 0.0
    return determinant, own / determinant, first / determinant, second / determinant


@shared
def propose_none(gate: int) -> None:
    session = shell_of(gate).session
    session.offsets[PROPOSED] = session.turn[PROPOSED] = 0.0
    for c in range(len(session.sensors)):
        session.turn[PROPOSED, c, c] = 1.0


@shared
def is_proposal_sound(gate: int) -> bool:
    session, sound = shell_of(gate).session, True
    for c in range(len(session.sensors)):
        determinant, own, first, second = _inverse_row(session.turn[PROPOSED], c)
        sound &= determinant > _LEAST_DETERMINANT and np.isfinite(
            session.offsets[PROPOSED, c] + own + first + second
        )
    return sound


@shared
def _are_offsets_new(gate: int) -> bool:
    session, new = shell_of(gate).session, False
    for c in range(len(session.sensors)):
        new |= session.offsets[PROPOSED, c] != session.offsets[IN_FORCE, c]
    return new


@shared
def is_proposal_new(gate: int) -> bool:
    session, new = shell_of(gate).session, _are_offsets_new(gate)
    for c in range(len(session.sensors)):
        for other in range(len(session.sensors)):
            new |= session.turn[PROPOSED, c, other] != session.turn[IN_FORCE, c, other]
    return new


@shared
def adopt_proposal(gate: int) -> None:
    shell, m = shell_of(gate), machine_of(gate)
    offsets, turn, spread, shifted = shell.session.offsets, shell.session.turn, m.linear.spread, False
    assign(offsets[IN_FORCE], offsets[PROPOSED])
    for c in range(len(m.row)):
        assign(turn[IN_FORCE, c], turn[PROPOSED, c])
        m.linear.centre[c] = shell.about.centre[c] + offsets[IN_FORCE, c]
        _, a, b = _other_axes(turn[PROPOSED], c)
        _, own, first, second = _inverse_row(turn[PROPOSED], c)
        m.history.axes[c, 0], m.history.axes[c, 1], m.history.turn[c, 0] = a, b, own
        m.history.turn[c, 1], m.history.turn[c, 2] = (
            first * spread[a] / spread[c],
            second * spread[b] / spread[c],
        )
        shifted |= offsets[IN_FORCE, c] != 0.0
    forget_mounting(machine_of(gate), shifted)
    reset(gate)


@shared
def turn_forecast(gate: int, mean: Floats) -> None:
    """Turn one row of a forecast from the model's mounting to the robot's."""
    session, centre = shell_of(gate).session, machine_of(gate).linear.centre
    axes, turn, moves = machine_of(gate).history.axes, session.turn[IN_FORCE], session.sensors
    for c in range(len(mean)):
        moves[c] = mean[c] - centre[c]
    for c in range(len(mean)):
        mean[c] += (turn[c, c] - 1.0) * moves[c]
        for other in axes[c]:
            mean[c] += turn[c, other] * moves[other] if other != c else 0.0


@shared
def set_offsets(gate: int, offsets: int) -> int:
    shell = shell_of(gate)
    if offsets == 0:
        return BAD_BUFFER
    propose_none(gate)
    for c, offset in enumerate(view(offsets, len(shell.about.poses), np.float64)):
        shell.session.offsets[PROPOSED, c] = offset if shell.about.poses[c] or offset == 0.0 else np.nan
    if not is_proposal_sound(gate):
        return BAD_VALUE
    if not _are_offsets_new(gate):  # no tare was taken, so no alarm may be cleared
        return OK
    if is_setup_changed(gate):
        acknowledge(gate)
        take_up_evidence(machine_of(gate))
    adopt_proposal(gate)
    return OK


@shared
def offsets(gate: int) -> int:
    return address_of(shell_of(gate).session.offsets)
