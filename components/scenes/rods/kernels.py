"""A discrete elastic rod, stepped implicitly, for eight materials at once.

Each edge has a frame, whose z is along it. A joint's strain Ω is twice the vector part of the quaternion from one frame
to the next: two bends and a twist. Its moment is

    M = K (Ω − Ω₀) + β K dΩ/dt + r K z + μ

with K the stiffness, Ω₀ the rest shape, β the damping, z the strain that internal friction holds (Dahl's model, with
creep), and μ what the start shape shows of stresses from before the start. Forces are per unit of mass per length.

A step is one Newton iteration on the second-order backward difference formula. Its unknowns are each node's position
and each edge's roll, so the matrix is banded.
"""

from typing import Any

from softgate.components.scenes.rods.vectors import (
    Lanes,
    Quaternion,
    cross,
    dot,
    get,
    in_lanes,
    plus,
    positive,
    product,
    put,
    rotated,
    scaled,
)
from softgate.components.scenes.simulator.lanes import root, spread
from softgate.edge.jit import kernel, long_handle_driver, routine

# The columns of a material: for each node, with the edge after it, and for the rod as a whole.
MASS, LENGTH, SPAN = range(3)
STIFFNESS, REST, OFFSET, RECALL, FADING, PULL, NODE_COLUMNS = range(3, 24, 3)
WHOLE = (
    *("stretch", "hardening", "damping", "twist_damping", "drag", "air", "sway", "stick", "slip", "creep"),
    *("floor", "slope_x", "slope_y", "friction", "anchor", "doubt", "kept", "smooth_speed", "rough_speed"),
)
_STRETCH, _HARDENING, _DAMPING, _TWIST_DAMPING, _DRAG, _AIR, _SWAY, _STICK, _SLIP, _CREEP = range(10)
_FLOOR, _SLOPE_X, _SLOPE_Y, _FRICTION, _ANCHOR, _DOUBT, _KEPT, _SMOOTH_SPEED, _ROUGH_SPEED = range(10, 19)

# The columns of the state. A name with 1 or 2 is the value that many steps ago.
_X, _X1, _X2, _V1, _V2, _STRAIN, _STRAIN1, _STRAIN2, _STUCK, _MEMORY, _TANGENT = range(0, 33, 3)
_FORCE, _FIRMNESS, _MOMENT, _RATE, _FRAME = range(33, 48, 3)
_INVERSE, _TENSION, _SUPPORT, _SLIDING, STATE_COLUMNS = range(49, 54)
BAND = 11

_FIXED = 1e14
_TABLE, _TABLE_DAMPING, _CREEPING = 3e4, 100.0, 0.004  # 1/s², 1/s and m/s
_SETTLING, _REMEMBERING = 8, 2
_MOST_MOVE, _MOST_ROLL = 0.5, 0.7  # in one iteration: edge lengths, and radians


@kernel
def _frame(state: Any, edge: int) -> Quaternion:
    return get(state, edge, _FRAME), state[edge, _FRAME + 3]


@kernel
def _set_frame(state: Any, edge: int, frame: Quaternion) -> None:
    put(state, edge, _FRAME, frame[0])
    state[edge, _FRAME + 3] = frame[1]


@kernel
def _rolled(frame: Quaternion, angle: Lanes) -> Quaternion:
    """By 4 atan(angle / 4), about its own z."""
    quarter, zero = 0.25 * angle, spread(0.0)
    size = 1.0 / (1.0 + quarter * quarter)
    return product(frame, ((zero, zero, 2.0 * quarter * size), 2.0 * size - 1.0))


@routine
def _measure(state: Any) -> None:
    """Turn each frame onto its edge by the shortest way, and find the strains."""
    zero = spread(0.0)
    for i in range(len(state) - 1):
        edge, frame = plus(get(state, i + 1, _X), get(state, i, _X), -1.0), _frame(state, i)
        inverse = 1.0 / root(dot(edge, edge) + 1e-14)
        tangent, before = scaled(edge, inverse), rotated(frame, (zero, zero, zero + 1.0))
        axis, cosine = product((cross(before, tangent), 1.0 + 1e-12 + dot(before, tangent)), frame)
        size = 1.0 / root(dot(axis, axis) + cosine * cosine)
        _set_frame(state, i, (scaled(axis, size), cosine * size))
        put(state, i, _TANGENT, tangent)
        state[i, _INVERSE] = inverse
    for i in range(1, len(state) - 1):
        axis, cosine = _frame(state, i - 1)
        put(state, i, _STRAIN, scaled(product((scaled(axis, -1.0), cosine), _frame(state, i))[0], 2.0))


@routine
def _add_joints(state: Any, nodes: Any, whole: Any, band: Any, step: Any) -> None:
    """The elastic moments, on top of the state's `_MOMENT`, whose slope is `_RATE`."""
    zero = spread(0.0)
    for i in range(1, len(state) - 1):
        (axis, cosine), strain, size = _frame(state, i - 1), get(state, i, _STRAIN), zero
        back, ahead = (scaled(axis, -1.0), cosine), _frame(state, i)
        one, other = get(state, i - 1, _TANGENT), get(state, i, _TANGENT)
        bent = whole[_HARDENING] * (strain[0] * strain[0] + strain[1] * strain[1])
        for c in range(3):
            unit = (spread(c == 0), spread(c == 1), spread(c == 2))
            turn = product(product(ahead, (unit, zero)), back)[0]
            p, q = (
                scaled(cross(turn, one), state[i - 1, _INVERSE]),
                scaled(cross(turn, other), state[i, _INVERSE]),
            )
            m = plus(scaled(p, -1.0), q, -1.0)
            slopes = (
                p[0],
                p[1],
                p[2],
                0.0 - dot(turn, one),
                m[0],
                m[1],
                m[2],
                dot(turn, other),
                q[0],
                q[1],
                q[2],
            )
            stiffness, harder = nodes[i, STIFFNESS + c], bent * (c < 2)
            elastic = stiffness * (1.0 + harder) * (state[i, _STRAIN + c] - nodes[i, REST + c])
            moment, rate = (
                state[i, _MOMENT + c] + elastic,
                state[i, _RATE + c] + stiffness * (1.0 + 3.0 * harder),
            )
            size += moment * moment
            last = len(band) - 1  # a spare row, since a tuple is slow to index by a variable
            for k, slope in enumerate(slopes):
                band[last, k] = slope
            for k in range(BAND):
                own = rate * band[last, k]
                step[4 * i - 4 + k] -= moment * band[last, k]
                for j in range(BAND - k):
                    band[4 * i - 4 + k, j] += own * band[last, k + j]
        # A bound on the part of the Hessian that is left out. It steadies the iteration and moves no equilibrium.
        size = 0.5 * root(size)
        for edge in (i - 1, i):
            band[4 * edge + 3, 0] += size
            state[edge, _TENSION] += size * state[edge, _INVERSE]


@routine
def _add_edges(state: Any, nodes: Any, whole: Any, gripped: Any, band: Any, step: Any) -> None:
    for i in range(len(state) - 1):
        if gripped[i] >= 0:
            band[4 * i + 3, 0] += _FIXED
            continue
        along, across = whole[_STRETCH] / nodes[i, LENGTH], state[i, _TENSION] * state[i, _INVERSE]
        tension = along * (1.0 / state[i, _INVERSE] - nodes[i, LENGTH])
        band[4 * i + 3, 0] += 1e-3 * nodes[i, STIFFNESS]
        for a in range(3):
            step[4 * i + a] += tension * state[i, _TANGENT + a]
            step[4 * i + 4 + a] -= tension * state[i, _TANGENT + a]
            for b in range(3):
                entry = (along - across) * state[i, _TANGENT + a] * state[i, _TANGENT + b] + across * (a == b)
                band[4 * i + a, 4 + b - a] -= entry
                if b >= a:
                    band[4 * i + a, b - a] += entry
                    band[4 * i + 4 + a, b - a] += entry


@routine
def _solve(band: Any, step: Any, size: int) -> None:
    """In place, by LDLᵀ. Both have `BAND` rows of zeros to spare."""
    for r in range(size):
        inverse = 1.0 / band[r, 0]
        for k in range(1, BAND):
            factor = band[r, k] * inverse
            step[r + k] -= factor * step[r]
            for j in range(BAND - k):
                band[r + k, j] -= factor * band[r, k + j]
        band[r, 0] = inverse
    for r in range(size - 1, -1, -1):
        rest = step[r]
        for k in range(BAND - 1, 0, -1):
            rest -= band[r, k] * step[r + k]
        step[r] = rest * band[r, 0]


@routine
def _iterate(state: Any, nodes: Any, whole: Any, held: Any, gripped: Any, band: Any, step: Any) -> None:
    """One Newton iteration, under the state's `_FORCE`, whose slope is `_FIRMNESS`."""
    count, zero = len(state), spread(0.0)
    for r in range(len(band)):
        step[r] = zero
        for k in range(BAND):
            band[r, k] = zero
    for i in range(count):
        for a in range(3):
            band[4 * i + a, 0] = state[i, _FIRMNESS + a] + _FIXED * (held[i] >= 0)
            step[4 * i + a] = state[i, _FORCE + a]
    _add_joints(state, nodes, whole, band, step)
    _add_edges(state, nodes, whole, gripped, band, step)
    _solve(band, step, 4 * count - 1)
    worst = zero
    for i in range(count - 1):
        change = (
            step[4 * i + 4] - step[4 * i],
            step[4 * i + 5] - step[4 * i + 1],
            step[4 * i + 6] - step[4 * i + 2],
        )
        longer = 1.0 / state[i, _INVERSE] + dot(change, get(state, i, _TANGENT))
        state[i, _TENSION] = positive(whole[_STRETCH] * (longer / nodes[i, LENGTH] - 1.0))
        worst += positive(
            dot(change, change) * state[i, _INVERSE] * state[i, _INVERSE] / _MOST_MOVE**2 - worst
        )
        worst += positive(step[4 * i + 3] * step[4 * i + 3] / _MOST_ROLL**2 - worst)
    share = 1.0 / root(1.0 + positive(worst - 1.0))
    for i in range(count):
        put(state, i, _X, plus(get(state, i, _X), (step[4 * i], step[4 * i + 1], step[4 * i + 2]), share))
        _set_frame(state, i, _rolled(_frame(state, i), share * step[4 * i + 3]))
    _measure(state)


@kernel
def _depth(state: Any, whole: Any, i: int) -> Lanes:
    x = get(state, i, _X)
    return positive(whole[_FLOOR] + whole[_SLOPE_X] * x[0] + whole[_SLOPE_Y] * x[1] - x[2])


@routine
def _hold(state: Any, held: Any, gripped: Any, path: Any, frames: Any, cues: Any, roll: Any, at: int) -> None:
    """Put the held nodes on their path. A grip's roll is not seen, so it is a learnt function of the `cues`."""
    for i in range(len(state)):
        if held[i] >= 0:
            for a in range(3):
                state[i, _X + a] = spread(path[at, held[i], a])
        grip = gripped[i]
        if grip >= 0:
            angle = spread(0.0)
            for k in range(cues.shape[2]):
                angle += roll[grip, k] * cues[at, grip, k]
            axis = (spread(frames[at, grip, 0]), spread(frames[at, grip, 1]), spread(frames[at, grip, 2]))
            _set_frame(state, i, _rolled((axis, spread(frames[at, grip, 3])), angle))
    _measure(state)


@routine
def _load_start(state: Any, nodes: Any, whole: Any, marked: Any, remembering: bool) -> None:
    """The loads that settle the rod into its markers' first places.

    While `remembering`, stiff springs in the joints share with the markers whatever force is out of balance. The
    markers' share is the acceleration at the start, and the joints' is the stress that the rod remembers.
    """
    for i in range(len(state)):
        firmness = nodes[i, MASS] * whole[_DOUBT if remembering else _ANCHOR]
        if remembering:
            away = plus(get(state, i, _X2), get(state, i, _X), -1.0)
        else:
            marker = plus(
                get(state, i, _X), rotated(_frame(state, min(i, len(state) - 2)), get(nodes, i, OFFSET)), 1.0
            )
            away = scaled(plus(get(state, i, _X1), marker, -1.0), 1.0 * marked[i])
            firmness *= 1.0 if marked[i] else 0.02
        lying = _depth(state, whole, i)
        put(state, i, _FORCE, plus(get(nodes, i, PULL), away, firmness))
        put(
            state,
            i,
            _FIRMNESS,
            (firmness, firmness, firmness + _TABLE * nodes[i, MASS] * lying / (lying + 1e-5)),
        )
        state[i, _FORCE + 2] += _TABLE * nodes[i, MASS] * lying
        for c in range(3):
            rate = nodes[i, RECALL + c] * remembering
            state[i, _RATE + c] = rate
            state[i, _MOMENT + c] = rate * (state[i, _STRAIN + c] - state[i, _STRAIN1 + c])


@routine
def _load_motion(state: Any, nodes: Any, whole: Any, carried: Any, h: float) -> None:
    """Inertia, gravity, the air and the table on each node, and all but the elastic moment in each joint."""
    per = 1.5 / h
    for i in range(len(state)):
        mass, moved = nodes[i, MASS], plus(get(state, i, _X), get(state, i, _X1), -1.0)
        v = scaled(moved, 1.0 / h)  # the formula's velocity, at a guess that goes straight on
        gained = plus(plus(v, get(state, i, _V1), -4.0 / 3.0), get(state, i, _V2), 1.0 / 3.0)
        drag = whole[_DRAG] + whole[_AIR] * root(dot(v, v)) + whole[_SWAY]
        force = plus(plus(scaled(gained, -per), v, 0.0 - drag), carried, whole[_SWAY])
        depth = _depth(state, whole, i)
        touching, firmness = depth / (depth + 1e-5), per * (per + drag)
        rubbing = whole[_FRICTION] * state[i, _SUPPORT] / (root(v[0] * v[0] + v[1] * v[1]) + _CREEPING)
        lift = _TABLE * depth - _TABLE_DAMPING * touching * v[2]
        force = plus(force, (0.0 - rubbing * v[0], 0.0 - rubbing * v[1], lift), 1.0)
        put(state, i, _FORCE, plus(get(nodes, i, PULL), force, mass))
        flat, up = firmness + per * rubbing, firmness + touching * (_TABLE + per * _TABLE_DAMPING)
        put(state, i, _FIRMNESS, scaled((flat, flat, up), mass))
        for c in range(3):
            change = state[i, _STRAIN + c] - state[i, _STRAIN1 + c]
            speed = change - (state[i, _STRAIN1 + c] - state[i, _STRAIN2 + c]) * (1.0 / 3.0)
            viscous, stuck = (
                per * whole[_DAMPING if c < 2 else _TWIST_DAMPING],
                whole[_STICK] * state[i, _SLIDING],
            )
            stiffness = nodes[i, STIFFNESS + c]
            inner = viscous * speed + stuck * (state[i, _STUCK + c] + change)
            state[i, _MOMENT + c] = stiffness * inner + state[i, _MEMORY + c]
            state[i, _RATE + c] = stiffness * (viscous + stuck)


@routine
def _close_step(state: Any, nodes: Any, whole: Any, h: float) -> None:
    """Move the history on, and guess that each node goes straight on."""
    for i in range(len(state)):
        x, before = get(state, i, _X), get(state, i, _X1)
        state[i, _SUPPORT] = _TABLE * _depth(state, whole, i)
        put(state, i, _V2, get(state, i, _V1))
        put(state, i, _V1, scaled(plus(plus(x, before, -4.0 / 3.0), get(state, i, _X2), 1.0 / 3.0), 1.5 / h))
        put(state, i, _X2, before)
        put(state, i, _X1, x)
        put(state, i, _X, plus(scaled(x, 2.0), before, -1.0))
        change = plus(get(state, i, _STRAIN), get(state, i, _STRAIN1), -1.0)
        put(state, i, _STUCK, scaled(plus(get(state, i, _STUCK), change, 1.0), state[i, _SLIDING]))
        slid = whole[_SLIP] * root(dot(change, change) + 1e-12) / nodes[i, SPAN]
        state[i, _SLIDING] = 1.0 / (1.0 + slid + h * whole[_CREEP])
        put(state, i, _STRAIN2, get(state, i, _STRAIN1))
        put(state, i, _STRAIN1, get(state, i, _STRAIN))
        for c in range(3):
            state[i, _MEMORY + c] *= 1.0 - h * nodes[i, FADING + c]


@routine
def _set_going(state: Any, nodes: Any, whole: Any, speeds: Any, h: float) -> None:
    """From the settled rod, make up the steps before the start."""
    for i in range(len(state)):
        for a in range(3):
            memory = state[i, _RATE + a] * (state[i, _STRAIN + a] - state[i, _STRAIN1 + a])
            state[i, _MEMORY + a] = whole[_KEPT] * memory
            state[i, _STRAIN1 + a] = state[i, _STRAIN + a]
            v = (
                speeds[0, i, a]
                + whole[_SMOOTH_SPEED] * speeds[1, i, a]
                + whole[_ROUGH_SPEED] * speeds[2, i, a]
            )
            state[i, _V1 + a] = v
            state[i, _X1 + a], state[i, _X2 + a] = state[i, _X + a] - h * v, state[i, _X + a] - 2.0 * h * v
    _close_step(state, nodes, whole, h)


@long_handle_driver
def roll_out(material: Any, mesh: Any, run: Any, h: float, every: int, scratch: Any, out: Any) -> None:
    """Write the markers' places to `out`, (n, markers, 3, LANES), after each `every` steps of `h` seconds.

    The first three are the arrays of a `Material`, a `Mesh` and a `Run`. The state in `scratch` must be zeros.
    """
    zero = spread(0.0)
    nodes, whole, roll = in_lanes(material[0], zero), in_lanes(material[1], zero), in_lanes(material[2], zero)
    held, gripped, marked, markers = mesh
    places, turns, speeds, path, frames, cues = run
    state, band, step, found = (
        in_lanes(scratch[0], zero),
        in_lanes(scratch[1], zero),
        in_lanes(scratch[2], zero),
        in_lanes(out, zero),
    )
    for i in range(len(state)):
        for a in range(3):
            state[i, _X + a] = state[i, _X1 + a] = spread(places[i, a])
        for a in range(4):
            state[i, _FRAME + a] = spread(turns[min(i, len(turns) - 1), a])
    for at in range(-_SETTLING - _REMEMBERING, len(found) * every):
        _hold(state, held, gripped, path, frames, cues, roll, max(at + 1, 0))
        if at == -_REMEMBERING:
            for i in range(len(state)):
                put(state, i, _X2, get(state, i, _X))
                put(state, i, _STRAIN1, get(state, i, _STRAIN))
        if at < 0:
            _load_start(state, nodes, whole, marked, at >= -_REMEMBERING)
        else:
            carried = (zero, zero, zero)
            for k in range(path.shape[1]):
                now, then = path[at + 1, k], path[at, k]
                moved = (spread(now[0] - then[0]), spread(now[1] - then[1]), spread(now[2] - then[2]))
                carried = plus(carried, moved, 1.0 / (h * path.shape[1]))
            _load_motion(state, nodes, whole, carried, h)
        _iterate(state, nodes, whole, held, gripped, band, step)
        if at == -1:
            _set_going(state, nodes, whole, speeds, h)
        elif at >= 0:
            for k in range(len(markers) if (at + 1) % every == 0 else 0):
                i = markers[k]
                offset = rotated(_frame(state, min(i, len(state) - 2)), get(nodes, i, OFFSET))
                put(found[at // every], k, 0, plus(get(state, i, _X), offset, 1.0))
            _close_step(state, nodes, whole, h)
