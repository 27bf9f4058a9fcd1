"""The integrator of `kernels`, for `LANES` copies of one body at once, and with no history for an adjoint."""

import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.jit import compiled
from softgate.components.scenes.simulator.kernels import (
    AXIS_X,
    AXIS_Y,
    BEND_DAMPING,
    BENDING,
    DAMPING,
    DRAG,
    FASTEST,
    FRICTION,
    GRAVITY,
    LENGTH,
    SIDE_FRICTION,
    SQUEEZE,
    STRETCH,
    TINY,
)
from softgate.components.scenes.simulator.lanes import get, if_above, put, root, spread


@compiled
def integrate_lanes(
    x: NDArray, v: NDArray, f: NDArray, nodes: NDArray, springs: NDArray, edges: NDArray, ring: NDArray, bend: NDArray,
    mass: NDArray, floor: NDArray, h: float, substeps: int,
) -> None:  # fmt: skip
    """Move `x` and `v` on, in place; `f` is room for the forces. The first five have the copies as their last axis.

    The points after the first `len(nodes)` keep their velocity. A copy that lacks an edge has zeros for its spring.
    """
    for _ in range(substeps):
        for i in range(len(x)):
            for k in range(3):
                put(f, i, k, 0.0)
        for e in range(len(edges)):
            i, j = edges[e, 0], edges[e, 1]
            dx, dy, dz = get(x, j, 0) - get(x, i, 0), get(x, j, 1) - get(x, i, 1), get(x, j, 2) - get(x, i, 2)
            ux, uy, uz = get(v, j, 0) - get(v, i, 0), get(v, j, 1) - get(v, i, 1), get(v, j, 2) - get(v, i, 2)
            length = root(dx * dx + dy * dy + dz * dz + TINY)
            strain, inverse = length - get(springs, e, LENGTH), 1.0 / length
            stiffness = if_above(strain, 0.0, get(springs, e, STRETCH), get(springs, e, SQUEEZE))
            rate = (ux * dx + uy * dy + uz * dz) * inverse
            pull = (stiffness * strain + get(springs, e, DAMPING) * rate) * inverse
            put(f, i, 0, get(f, i, 0) + pull * dx)
            put(f, i, 1, get(f, i, 1) + pull * dy)
            put(f, i, 2, get(f, i, 2) + pull * dz)
            put(f, j, 0, get(f, j, 0) - pull * dx)
            put(f, j, 1, get(f, j, 1) - pull * dy)
            put(f, j, 2, get(f, j, 2) - pull * dz)
        for i in range(len(ring)):
            stiffness, damping = get(nodes, i, BENDING), get(nodes, i, BEND_DAMPING)
            rx = ry = rz = spread(0.0)
            for n in range(ring.shape[1]):
                j, a = ring[i, n], bend[i, n]
                rx = rx + a * (stiffness * get(x, j, 0) + damping * get(v, j, 0))
                ry = ry + a * (stiffness * get(x, j, 1) + damping * get(v, j, 1))
                rz = rz + a * (stiffness * get(x, j, 2) + damping * get(v, j, 2))
            for n in range(ring.shape[1]):
                j, a = ring[i, n], bend[i, n]
                put(f, j, 0, get(f, j, 0) - a * rx)
                put(f, j, 1, get(f, j, 1) - a * ry)
                put(f, j, 2, get(f, j, 2) - a * rz)
        for i in range(len(nodes)):
            kept, scale = 1.0 - h * get(nodes, i, DRAG), h / np.float64(mass[i])
            for k in range(3):
                w = kept * get(v, i, k) + scale * get(f, i, k) + h * (get(nodes, i, k) - GRAVITY * (k == 2))
                put(v, i, k, if_above(w, FASTEST, FASTEST, if_above(w, -FASTEST, w, -FASTEST)))
        for i in range(len(nodes)):
            vx, vy, vz = get(v, i, 0), get(v, i, 1), get(v, i, 2)
            impulse = (floor[i] - get(x, i, 2)) * (1 / h) - vz
            speed, c, s = root(vx * vx + vy * vy + TINY), get(nodes, i, AXIS_X), get(nodes, i, AXIS_Y)
            first = speed + get(nodes, i, FRICTION) * impulse
            second = speed + get(nodes, i, SIDE_FRICTION) * impulse
            share = speed / (first * second)  # one division serves both directions
            along, across = (c * vx + s * vy) * share * second, (c * vy - s * vx) * share * first
            put(v, i, 0, if_above(impulse, 0.0, c * along - s * across, vx))
            put(v, i, 1, if_above(impulse, 0.0, s * along + c * across, vy))
            put(v, i, 2, if_above(impulse, 0.0, vz + impulse, vz))
        for i in range(len(x)):
            for k in range(3):
                put(x, i, k, get(x, i, k) + h * get(v, i, k))
