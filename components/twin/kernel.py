"""The tentacle's compiled tick. `docs/explanation/demo-robot.md` gives the equations.

Points in the plane are complex numbers, x + iy. There is no `fastmath`: lost markers are NaN, and reordered sums could
make a result depend on how a run was chunked.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import Function, cached_njit

RATE_HZ = 200.0
SEGMENTS = 4
ATMOSPHERE_KPA = 101.325
LAMINAR_KPA = 5.0
"""Below this drop, flow through an orifice is linear in the drop rather than in its root."""

Floats = NDArray[np.float64]
Record = Any  # a row of `Robot.records`, `STATE` or `WORKSPACE`; Numba reads it by attribute

STATE = np.dtype(
    [
        ("spool", "f8", SEGMENTS),  # -1 (venting) to 1 (filling)
        ("pressure", "f8", SEGMENTS),  # kPa, gauge
        ("bend", "f8", SEGMENTS),  # rad
        ("bend_rate", "f8", SEGMENTS),  # rad/s
        ("creep", "f8", SEGMENTS),  # rad: the bend at which the Maxwell branch carries no load
        ("friction", "f8", SEGMENTS),  # -1 to 1
        ("inflow", "f8"),  # kPa/s drawn from the supply by all chambers
        ("disturbance", "f8", SEGMENTS),  # this and the two drifts have unit variance
        ("pressure_drift", "f8", SEGMENTS),
        ("camera_drift", "f8", 2 * SEGMENTS),
        ("frame", "f8", 2 * SEGMENTS),  # m: exposed, and on its way to the logger
        ("frame_phase", "f8"),  # in frame periods since the last exposure
        ("frame_due", "i8"),  # ticks until `frame` arrives; negative when none is on its way
        ("frame_lost", "?"),
        ("hidden", "u1", SEGMENTS),  # Numba has no arrays of booleans within records
        ("sensors", "f8", 3 * SEGMENTS),
        ("truth", "f8", 3 * SEGMENTS),
        ("random", "u8"),
    ],
    align=True,
)
"""All that changes in one robot."""

WORKSPACE = np.dtype(
    [
        ("end", "c16", SEGMENTS),  # m
        ("end_slope", "c16", SEGMENTS),  # m/rad: an end's derivative by its own segment's bend
        ("end_bias", "c16", SEGMENTS),  # m/s²: an end's acceleration at constant bend rates
        ("jacobian", "c16", SEGMENTS),
        ("matrix", "f8", (SEGMENTS, SEGMENTS)),
        ("moment", "f8", SEGMENTS),
        ("stiffness", "f8", SEGMENTS),
        ("leak", "f8", SEGMENTS),
        ("opening", "f8", SEGMENTS),
        ("command", "f8", SEGMENTS),
        ("spool_decay", "f8", SEGMENTS),
        ("creep_decay", "f8", SEGMENTS),
    ],
    align=True,
)
"""Scratch space, which carries nothing from one call or robot to the next."""


def _compiled(function: Function) -> Function:
    return cached_njit(function, nogil=True, error_model="numpy")


@_compiled
def _uniform(state: Record) -> float:
    """SplitMix64. Each robot carries its own stream, so that its neighbours in a batch cannot affect it."""
    state.random += np.uint64(0x9E3779B97F4A7C15)
    bits = state.random
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@_compiled
def _normals(state: Record) -> tuple[float, float]:
    """Two independent standard normals, by the polar method."""
    while True:
        a, b = 2.0 * _uniform(state) - 1.0, 2.0 * _uniform(state) - 1.0
        square = a * a + b * b
        if 0.0 < square < 1.0:
            scale = math.sqrt(-2.0 * math.log(square) / square)
            return a * scale, b * scale


@_compiled
def _wander(value: float, memory: float, shock: float) -> float:
    return memory * value + math.sqrt(1.0 - memory * memory) * shock


@_compiled
def _quantise(value: float, step: float) -> float:
    # Dividing by the reciprocal gives the float nearest to a decimal step; adding zero turns -0.0 into 0.0.
    return np.rint(value / step) / (1.0 / step) + 0.0 if step > 0.0 else value


@_compiled
def _orifice(drop: float) -> float:
    return drop / math.sqrt(100.0 * (abs(drop) + LAMINAR_KPA))


@_compiled
def _flow(robot: Record, state: Record, work: Record, h: float) -> None:
    """Move the spools, and the air through them and the leaks, at constant volume."""
    supply = robot.supply - robot.supply_sag * state.inflow
    state.inflow = 0.0
    for i in range(SEGMENTS):
        pressure, before = state.pressure[i], state.spool[i]
        target = min(max((work.command[i] - pressure) / robot.valve_band[i], -1.0), 1.0)
        state.spool[i] = target + (before - target) * work.spool_decay[i]
        spool = 0.5 * (before + state.spool[i])
        area = work.opening[i] * max(abs(spool) - robot.valve_overlap[i], 0.0)
        to_air = robot.valve_flow[i] * _orifice(pressure)
        if spool > 0.0:
            flow = area * robot.valve_flow[i] * _orifice(supply - pressure)
            state.inflow += flow
        else:
            flow = -area * to_air
        state.pressure[i] += h * (flow - work.leak[i] * to_air) / _volume(robot, state, i)


@_compiled
def _volume(robot: Record, state: Record, i: int) -> float:
    # The floor keeps a chamber that is forced far backwards from turning inside out.
    return max(1.0 + robot.swelling[i] * state.bend[i], 0.2)


@_compiled
def _drift(robot: Record, state: Record, work: Record, h: float) -> None:
    """Advance the bends at constant rate, and with them what depends on the path that they take."""
    for i in range(SEGMENTS):
        change, volume = h * state.bend_rate[i], _volume(robot, state, i)
        middle = state.bend[i] + 0.5 * change
        state.bend[i] += change
        state.pressure[i] += (state.pressure[i] + ATMOSPHERE_KPA) * (volume / _volume(robot, state, i) - 1.0)
        state.creep[i] = middle + (state.creep[i] - middle) * work.creep_decay[i]
        slip, sign = abs(change) / robot.friction_bend[i], math.copysign(1.0, change)
        # exp(-slip) to second order: cheaper, and still between 0 and 1 for any slip.
        state.friction[i] = sign + (state.friction[i] - sign) / (1.0 + slip * (1.0 + 0.5 * slip))


@_compiled
def _shape(robot: Record, state: Record, work: Record, base: complex) -> None:
    """Chain the arcs. An arc's chord has length L sin(x)/x and lies x = bend/2 from its first tangent."""
    tangent, end, bias, spin = base, 0j, 0j, 0.0
    for i in range(SEGMENTS):
        x, rate = 0.5 * state.bend[i], 0.5 * state.bend_rate[i]
        turn = complex(math.cos(x), math.sin(x))
        if abs(x) < 1e-3:
            sinc, slope, curve = 1.0 - x * x / 6.0, -x / 3.0, -1.0 / 3.0
        else:
            sinc = turn.imag / x
            slope = (turn.real - sinc) / x
            curve = -sinc - 2.0 * slope / x
        along, swing = robot.length[i] * tangent * turn, spin + rate
        end += along * sinc
        bias += along * complex(curve * rate * rate - sinc * swing * swing, 2.0 * slope * rate * swing)
        work.end[i], work.end_bias[i] = end, bias
        work.end_slope[i] = along * complex(0.5 * slope, 0.5 * sinc)
        tangent, spin = tangent * turn * turn, swing + rate


@_compiled
def _kick(robot: Record, state: Record, work: Record, h: float) -> None:
    """Advance the bend rates. Damping and stiffness enter implicitly, as the light tip is a stiff mode."""
    for i in range(SEGMENTS):
        bend, k = state.bend[i], work.stiffness[i]
        hardening = robot.hardening[i] * bend * bend
        work.moment[i] = (
            robot.actuation[i] * state.pressure[i]
            + robot.disturbance[i] * state.disturbance[i]
            - k * (bend * (1.0 + hardening) + robot.relaxation[i] * (bend - state.creep[i]))
            - robot.damping[i] * state.bend_rate[i]
            - robot.friction[i] * state.friction[i]
        )
        for j in range(i):
            work.matrix[i, j] = 0.0
        tangent_stiffness = k * (1.0 + 3.0 * hardening + robot.relaxation[i])
        work.matrix[i, i] = 0.5 * h * robot.damping[i] + 0.25 * h * h * tangent_stiffness
    for i in range(SEGMENTS - 1):
        shared = robot.coupling * (state.bend[i] - state.bend[i + 1])
        work.moment[i] -= shared
        work.moment[i + 1] += shared
    for end in range(SEGMENTS):
        mass, load = robot.mass[end], -1j * robot.gravity - work.end_bias[end]
        for i in range(end + 1):
            lever = work.end_slope[i] + 1j * (work.end[end] - work.end[i])
            work.jacobian[i] = lever
            work.moment[i] += mass * (lever.real * load.real + lever.imag * load.imag)
            for j in range(i + 1):
                overlap = lever.real * work.jacobian[j].real + lever.imag * work.jacobian[j].imag
                work.matrix[i, j] += mass * (overlap + robot.gyration * robot.gyration)
    # The matrix is positive definite, so elimination on its lower triangle needs no pivoting.
    for i in range(SEGMENTS):
        for j in range(i + 1, SEGMENTS):
            factor = work.matrix[j, i] / work.matrix[i, i]
            work.moment[j] -= factor * work.moment[i]
            for column in range(i + 1, j + 1):
                work.matrix[j, column] -= factor * work.matrix[column, i]
    for i in range(SEGMENTS - 1, -1, -1):
        for j in range(i + 1, SEGMENTS):
            work.moment[i] -= work.matrix[j, i] * work.moment[j]
        work.moment[i] /= work.matrix[i, i]
        state.bend_rate[i] += h * work.moment[i]


@_compiled
def _expose(robot: Record, state: Record, work: Record) -> None:
    """Take a camera frame. A lost frame draws the same random numbers, so that paired runs stay paired."""
    memory = math.exp(-1.0 / (robot.camera_rate * robot.camera_drift_time))
    state.frame_lost = _uniform(state) < (robot.loss_persistence if state.frame_lost else robot.frame_loss)
    state.frame_due = -1 if state.frame_lost else round(robot.camera_latency * RATE_HZ)
    for i in range(SEGMENTS):
        state.hidden[i] = _uniform(state) < (robot.loss_persistence if state.hidden[i] else robot.marker_loss)
        end = work.end[i]
        seen = end * (1.0 + robot.lens_distortion * (end.real * end.real + end.imag * end.imag))
        for axis in range(2):
            white, shock = _normals(state)
            channel = 2 * i + axis
            state.camera_drift[channel] = _wander(state.camera_drift[channel], memory, shock)
            noise = robot.camera_noise * white + robot.camera_drift * state.camera_drift[channel]
            value = _quantise((seen.imag if axis else seen.real) + noise, robot.camera_step)
            state.frame[channel] = np.nan if state.hidden[i] else value


@_compiled
def _measure(robot: Record, state: Record, work: Record, memory: float) -> None:
    for i in range(SEGMENTS):
        white, shock = _normals(state)
        state.pressure_drift[i] = _wander(state.pressure_drift[i], memory, shock)
        noise = robot.pressure_noise[i] * white + robot.pressure_drift[i] * state.pressure_drift[i]
        state.sensors[i] = _quantise(state.pressure[i] + noise, robot.pressure_step)
        state.truth[i] = state.pressure[i]
        state.truth[SEGMENTS + 2 * i] = work.end[i].real
        state.truth[SEGMENTS + 2 * i + 1] = work.end[i].imag
    if state.frame_due == 0:
        for channel in range(2 * SEGMENTS):
            state.sensors[SEGMENTS + channel] = state.frame[channel]
    state.frame_due -= 1


@_compiled
def _base(robot: Record) -> complex:
    return complex(math.sin(robot.tilt), -math.cos(robot.tilt))


@_compiled
def switch_on(robots: NDArray[np.void], states: NDArray[np.void], workspace: NDArray[np.void]) -> None:
    """Take the first readings of seeded, otherwise zeroed states, with the noise already stationary."""
    work = workspace[0]
    for b in range(len(states)):
        robot, state = robots[b], states[b]
        for i in range(SEGMENTS):
            state.disturbance[i], state.pressure_drift[i] = _normals(state)
            state.camera_drift[2 * i], state.camera_drift[2 * i + 1] = _normals(state)
        _shape(robot, state, work, _base(robot))
        _expose(robot, state, work)
        state.frame_due = 0  # the camera was already watching the robot at rest
        _measure(robot, state, work, 1.0)


@_compiled
def _at(values: Floats, b: int, tick: int, i: int) -> float:
    """Index as if broadcast. Real broadcast views would compile the kernel anew for each memory layout."""
    return values[min(b, values.shape[0] - 1), min(tick, values.shape[1] - 1), min(i, values.shape[2] - 1)]


@_compiled
def advance(
    robots: NDArray[np.void],
    states: NDArray[np.void],
    workspace: NDArray[np.void],
    substeps: int,
    commands: Floats,
    leak: Floats,
    stiffness: Floats,
    occlusion: Floats,
    sensors: Floats,
    truth: Floats,
) -> None:
    """Fill `sensors` and `truth` (robots, ticks, 12). The four inputs broadcast to (robots, ticks, 4)."""
    work, h = workspace[0], 1.0 / (RATE_HZ * substeps)
    for b in range(len(states)):
        robot, state = robots[b], states[b]
        base = _base(robot)
        disturbance_memory = math.exp(-1.0 / (RATE_HZ * robot.disturbance_time))
        pressure_memory = math.exp(-1.0 / (RATE_HZ * robot.pressure_drift_time))
        for i in range(SEGMENTS):
            work.spool_decay[i] = math.exp(-h / robot.valve_lag[i])
            work.creep_decay[i] = math.exp(-0.5 * h / robot.relaxation_time[i])
        for tick in range(sensors.shape[1]):
            for channel in range(3 * SEGMENTS):
                sensors[b, tick, channel] = state.sensors[channel]
                truth[b, tick, channel] = state.truth[channel]
            for i in range(SEGMENTS):
                work.command[i] = min(max(_at(commands, b, tick, i), 0.0), robot.command_limit)
                work.leak[i] = _at(leak, b, tick, i)
                work.stiffness[i] = robot.stiffness[i] * _at(stiffness, b, tick, i)
                work.opening[i] = 1.0 - _at(occlusion, b, tick, i)
            for i in range(0, SEGMENTS, 2):
                first, second = _normals(state)
                state.disturbance[i] = _wander(state.disturbance[i], disturbance_memory, first)
                state.disturbance[i + 1] = _wander(state.disturbance[i + 1], disturbance_memory, second)
            for _ in range(substeps):
                _flow(robot, state, work, h)
                _drift(robot, state, work, 0.5 * h)
                _shape(robot, state, work, base)
                _kick(robot, state, work, h)
                _drift(robot, state, work, 0.5 * h)
            _shape(robot, state, work, base)
            state.frame_phase += robot.camera_rate / RATE_HZ
            if state.frame_phase >= 1.0:
                state.frame_phase -= 1.0
                _expose(robot, state, work)
            _measure(robot, state, work, pressure_memory)
