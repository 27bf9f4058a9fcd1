"""The integrator, and its adjoint.

In each substep h, with the table's impulse J ≥ 0 and the sliding speed s:

    w = v + h (f / m + push + gravity − drag · v)
    v_z = w_z + J,    v_xy = w_xy · s / (s + friction · J),    x += h v

f is the sum of each edge's pull, k (l − L) + c dl/dt along it, and of each ring's resistance to bending.
The first `len(nodes)` points are free. The rest, and any that is `driven`, keep the velocity that they are given.
"""

import math

import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.jit import compiled

GRAVITY = 9.81
DRAG, FRICTION, SIDE_FRICTION, BENDING, BEND_DAMPING, AXIS_X, AXIS_Y = range(3, 10)
"""The columns of `nodes`, after the three of the push. Friction differs along and across a level axis: a rope rolls."""
STRETCH, SQUEEZE, LENGTH, DAMPING = range(4)
"""The columns of `springs`."""
FASTEST = 10.0  # m/s: it keeps any rollout finite
TINY = 1e-8


@compiled
def integrate(
    xs: NDArray, vs: NDArray, ws: NDArray, nodes: NDArray, springs: NDArray, edges: NDArray, ring: NDArray,
    bend: NDArray, mass: NDArray, floor: NDArray, driven: NDArray, h: float,
) -> None:  # fmt: skip
    """From xs[0] and vs[0], fill the (substeps + 1, points, 3) histories."""
    f = np.empty(xs.shape[1:])
    for step in range(len(xs) - 1):
        x, v, w = xs[step], vs[step], ws[step]
        f[:] = 0.0
        for e in range(len(edges)):
            i, j = edges[e, 0], edges[e, 1]
            dx, dy, dz = x[j, 0] - x[i, 0], x[j, 1] - x[i, 1], x[j, 2] - x[i, 2]
            length = math.sqrt(dx * dx + dy * dy + dz * dz + TINY)
            rate = ((v[j, 0] - v[i, 0]) * dx + (v[j, 1] - v[i, 1]) * dy + (v[j, 2] - v[i, 2]) * dz) / length
            strain = length - springs[e, LENGTH]
            pull = (
                springs[e, STRETCH if strain > 0 else SQUEEZE] * strain + springs[e, DAMPING] * rate
            ) / length
            f[i, 0], f[i, 1], f[i, 2] = f[i, 0] + pull * dx, f[i, 1] + pull * dy, f[i, 2] + pull * dz
            f[j, 0], f[j, 1], f[j, 2] = f[j, 0] - pull * dx, f[j, 1] - pull * dy, f[j, 2] - pull * dz
        for i in range(len(ring)):
            stiffness, damping, rx, ry, rz = nodes[i, BENDING], nodes[i, BEND_DAMPING], 0.0, 0.0, 0.0
            for n in range(ring.shape[1]):
                j, a = ring[i, n], bend[i, n]
                rx += a * (stiffness * x[j, 0] + damping * v[j, 0])
                ry += a * (stiffness * x[j, 1] + damping * v[j, 1])
                rz += a * (stiffness * x[j, 2] + damping * v[j, 2])
            for n in range(ring.shape[1]):
                j, a = ring[i, n], bend[i, n]
                f[j, 0], f[j, 1], f[j, 2] = f[j, 0] - a * rx, f[j, 1] - a * ry, f[j, 2] - a * rz
        for i in range(len(x)):
            vx, vy, vz = v[i, 0], v[i, 1], v[i, 2]
            if i < len(nodes) and not driven[i]:
                kept, scale = 1 - h * nodes[i, DRAG], h / mass[i]
                vx = min(max(kept * vx + scale * f[i, 0] + h * nodes[i, 0], -FASTEST), FASTEST)
                vy = min(max(kept * vy + scale * f[i, 1] + h * nodes[i, 1], -FASTEST), FASTEST)
                vz = min(max(kept * vz + scale * f[i, 2] + h * (nodes[i, 2] - GRAVITY), -FASTEST), FASTEST)
                w[i, 0], w[i, 1], w[i, 2] = vx, vy, vz
                impulse = (floor[i] - x[i, 2]) / h - vz
                if impulse > 0:
                    speed = math.sqrt(vx * vx + vy * vy + TINY)
                    c, s = nodes[i, AXIS_X], nodes[i, AXIS_Y]
                    along = (c * vx + s * vy) * speed / (speed + nodes[i, FRICTION] * impulse)
                    across = (c * vy - s * vx) * speed / (speed + nodes[i, SIDE_FRICTION] * impulse)
                    vx, vy, vz = c * along - s * across, s * along + c * across, vz + impulse
            vs[step + 1, i, 0], vs[step + 1, i, 1], vs[step + 1, i, 2] = vx, vy, vz
            xs[step + 1, i, 0], xs[step + 1, i, 1] = x[i, 0] + h * vx, x[i, 1] + h * vy
            xs[step + 1, i, 2] = x[i, 2] + h * vz


@compiled
def integrate_back(
    xs: NDArray, vs: NDArray, ws: NDArray, nodes: NDArray, springs: NDArray, edges: NDArray, ring: NDArray,
    bend: NDArray, mass: NDArray, floor: NDArray, driven: NDArray, h: float,
    gx: NDArray, gv: NDArray, by_nodes: NDArray, by_springs: NDArray,
) -> None:  # fmt: skip
    """`gx` and `gv` come in as the gradients of the last state, and leave as those of the first."""
    gf = np.zeros(xs.shape[1:])
    for step in range(len(xs) - 2, -1, -1):
        x, v, w = xs[step], vs[step], ws[step]
        for i in range(len(nodes)):
            if driven[i]:
                continue
            ax, ay, az = gv[i, 0] + h * gx[i, 0], gv[i, 1] + h * gx[i, 1], gv[i, 2] + h * gx[i, 2]
            impulse = (floor[i] - x[i, 2]) / h - w[i, 2]
            if impulse > 0:
                speed, c, s = (
                    math.sqrt(w[i, 0] ** 2 + w[i, 1] ** 2 + TINY),
                    nodes[i, AXIS_X],
                    nodes[i, AXIS_Y],
                )
                by_x = by_y = by_speed = by_impulse = 0.0
                for column, ux, uy in ((FRICTION, c, s), (SIDE_FRICTION, -s, c)):
                    brake, by_slide = nodes[i, column] * impulse, ax * ux + ay * uy
                    share = speed / (speed + brake)
                    by_share = by_slide * (ux * w[i, 0] + uy * w[i, 1]) / (speed + brake) ** 2
                    by_x, by_y = by_x + share * by_slide * ux, by_y + share * by_slide * uy
                    by_speed += by_share * brake
                    by_impulse -= by_share * speed * nodes[i, column]
                    by_nodes[i, column] -= by_share * speed * impulse
                gx[i, 2] -= (az + by_impulse) / h
                ax, ay, az = by_x + by_speed * w[i, 0] / speed, by_y + by_speed * w[i, 1] / speed, -by_impulse
            by_nodes[i, DRAG] -= h * (ax * v[i, 0] + ay * v[i, 1] + az * v[i, 2])
            for k, a in enumerate((ax, ay, az)):
                by_nodes[i, k] += h * a
                gv[i, k], gf[i, k] = a * (1 - h * nodes[i, DRAG]), a * h / mass[i]
        for e in range(len(edges)):
            i, j = edges[e, 0], edges[e, 1]
            dx, dy, dz = x[j, 0] - x[i, 0], x[j, 1] - x[i, 1], x[j, 2] - x[i, 2]
            length = math.sqrt(dx * dx + dy * dy + dz * dz + TINY)
            ux, uy, uz = dx / length, dy / length, dz / length
            rx, ry, rz = v[j, 0] - v[i, 0], v[j, 1] - v[i, 1], v[j, 2] - v[i, 2]
            qx, qy, qz = gf[i, 0] - gf[j, 0], gf[i, 1] - gf[j, 1], gf[i, 2] - gf[j, 2]
            strain, rate, by_pull = (
                length - springs[e, LENGTH],
                rx * ux + ry * uy + rz * uz,
                qx * ux + qy * uy + qz * uz,
            )
            side = STRETCH if strain > 0 else SQUEEZE
            stiffness, viscous = springs[e, side], by_pull * springs[e, DAMPING]
            by_springs[e, side] += by_pull * strain
            by_springs[e, LENGTH] -= by_pull * stiffness
            by_springs[e, DAMPING] += by_pull * rate
            pull = stiffness * strain + springs[e, DAMPING] * rate
            along = by_pull * stiffness - (pull * by_pull + viscous * rate) / length
            for k, q, r, u in ((0, qx, rx, ux), (1, qy, ry, uy), (2, qz, rz, uz)):
                by_offset = (pull * q + viscous * r) / length + along * u
                gx[i, k], gx[j, k] = gx[i, k] - by_offset, gx[j, k] + by_offset
                gv[i, k], gv[j, k] = gv[i, k] - viscous * u, gv[j, k] + viscous * u
        for i in range(len(ring)):
            qx = qy = qz = by_stiffness = by_damping = 0.0
            for n in range(ring.shape[1]):
                j, a = ring[i, n], bend[i, n]
                qx, qy, qz = qx + a * gf[j, 0], qy + a * gf[j, 1], qz + a * gf[j, 2]
            for n in range(ring.shape[1]):
                j, a = ring[i, n], bend[i, n]
                by_stiffness += a * (qx * x[j, 0] + qy * x[j, 1] + qz * x[j, 2])
                by_damping += a * (qx * v[j, 0] + qy * v[j, 1] + qz * v[j, 2])
                k, c = a * nodes[i, BENDING], a * nodes[i, BEND_DAMPING]
                gx[j, 0], gx[j, 1], gx[j, 2] = gx[j, 0] - k * qx, gx[j, 1] - k * qy, gx[j, 2] - k * qz
                gv[j, 0], gv[j, 1], gv[j, 2] = gv[j, 0] - c * qx, gv[j, 1] - c * qy, gv[j, 2] - c * qz
            by_nodes[i, BENDING] -= by_stiffness
            by_nodes[i, BEND_DAMPING] -= by_damping


@compiled
def turn_with(rotations: NDArray, rest: NDArray, x: NDArray, ring: NDArray) -> None:
    """Turn each (3, 3) rotation towards the one that best carries its ring from rest (Müller et al. 2016).

    It starts from where it was, so a rope, which shows no twist, is given none.
    """
    turned = np.empty(3)
    for i in range(len(x)):
        r = rotations[i]
        for _ in range(3):
            wx = wy = wz = total = 0.0
            for j in ring[i, 1:]:
                for k in range(3):
                    turned[k] = 0.0
                    for c in range(3):
                        turned[k] += r[k, c] * (rest[j, c] - rest[i, c])
                dx, dy, dz = x[j, 0] - x[i, 0], x[j, 1] - x[i, 1], x[j, 2] - x[i, 2]
                wx, wy = wx + turned[1] * dz - turned[2] * dy, wy + turned[2] * dx - turned[0] * dz
                wz += turned[0] * dy - turned[1] * dx
                total += math.sqrt(
                    (dx * dx + dy * dy + dz * dz) * (turned[0] ** 2 + turned[1] ** 2 + turned[2] ** 2)
                )
            size = math.sqrt(wx * wx + wy * wy + wz * wz) + TINY**2
            wx, wy, wz, angle = wx / size, wy / size, wz / size, size / (total + TINY**2)
            sine, cosine = math.sin(angle), math.cos(angle)
            for c in range(3):
                a, b, d = r[0, c], r[1, c], r[2, c]
                along = (wx * a + wy * b + wz * d) * (1 - cosine)
                r[0, c] = a * cosine + (wy * d - wz * b) * sine + wx * along
                r[1, c] = b * cosine + (wz * a - wx * d) * sine + wy * along
                r[2, c] = d * cosine + (wx * b - wy * a) * sine + wz * along
