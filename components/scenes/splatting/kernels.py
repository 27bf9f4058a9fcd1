"""The rasteriser's forward and backward passes.

A splat at t = W (μ − c) in the camera has the covariance S = J W Σ Wᵀ Jᵀ + BLUR in the picture, where J is the
projection's Jacobian. At an offset d from its centre, α = opacity · exp(−dᵀ S⁻¹ d / 2). Front to back,

    pixel = Σ α_i T_i (r, g, b, depth, 1)_i,    T_i = Π_{j<i} (1 − α_j)

A thread takes every `bands`-th row, so none writes another's pixels.
"""

import math

import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.jit import compiled

BLUR, MOST_ALPHA, LEAST_ALPHA, LEAST_LIGHT, NEAR = 0.3, 0.99, 1 / 255, 1e-4, 0.01
MARGIN = 0.3
"""Of the picture's size. J is taken no further outside than this, where it would blow a splat up."""
U, V, A, B, C, OPACITY, RED, GREEN, BLUE, DEPTH = range(10)
"""The columns of a projected splat; S⁻¹ is [[A, B], [B, C]]."""


@compiled
def _view(
    mean: NDArray, pose: NDArray, lens: NDArray, m: NDArray
) -> tuple[float, float, float, float, float]:
    """Sets m = J W. Returns x/z, y/z, z, and the first two as J takes them. `lens` is fx, fy, cx, cy, width, height."""
    x = y = z = 0.0
    for k in range(3):
        offset = mean[k] - pose[k, 3]
        x, y, z = x + pose[k, 0] * offset, y + pose[k, 1] * offset, z + pose[k, 2] * offset
    x, y = x / z, y / z
    near_x = min(
        max(x, (-MARGIN * lens[4] - lens[2]) / lens[0]), ((1 + MARGIN) * lens[4] - lens[2]) / lens[0]
    )
    near_y = min(
        max(y, (-MARGIN * lens[5] - lens[3]) / lens[1]), ((1 + MARGIN) * lens[5] - lens[3]) / lens[1]
    )
    for k in range(3):
        m[0, k] = lens[0] / z * (pose[k, 0] - near_x * pose[k, 2])
        m[1, k] = lens[1] / z * (pose[k, 1] - near_y * pose[k, 2])
    return x, y, z, near_x, near_y


@compiled
def project(
    means: NDArray, covariances: NDArray, pose: NDArray, lens: NDArray, flat: NDArray, boxes: NDArray
) -> None:
    """Fill the geometry of `flat`, whose opacities are set, and the pixels that each can touch: x0, x1, y0, y1."""
    m = np.empty((2, 3))
    for i in range(len(means)):
        x, y, z, _, _ = _view(means[i], pose, lens, m)
        if not (z > NEAR and flat[i, OPACITY] >= LEAST_ALPHA):
            continue
        xx, xy, yy = BLUR, 0.0, BLUR
        for j in range(3):
            for k in range(3):
                own = covariances[i, j, k]
                xx, xy, yy = (
                    xx + m[0, j] * own * m[0, k],
                    xy + m[0, j] * own * m[1, k],
                    yy + m[1, j] * own * m[1, k],
                )
        u, v, determinant = lens[0] * x + lens[2], lens[1] * y + lens[3], xx * yy - xy * xy
        if not (0 < determinant < np.inf and xx > 0 and abs(u) + abs(v) < np.inf):
            continue
        flat[i, U], flat[i, V], flat[i, DEPTH] = u, v, z
        flat[i, A], flat[i, B], flat[i, C] = yy / determinant, -xy / determinant, xx / determinant
        reach = 2 * math.log(flat[i, OPACITY] / LEAST_ALPHA)
        for axis, centre, half in ((0, u, math.sqrt(reach * xx)), (1, v, math.sqrt(reach * yy))):
            boxes[i, 2 * axis] = math.ceil(min(max(centre - half, 0.0), lens[4 + axis]))
            boxes[i, 2 * axis + 1] = math.floor(min(max(centre + half + 1, 0.0), lens[4 + axis]))


@compiled
def blend(
    flat: NDArray, boxes: NDArray, order: NDArray, rgb: NDArray, depth: NDArray, cover: NDArray, fragments: NDArray,
    ends: NDArray, keep: bool, band: int, bands: int,
) -> None:  # fmt: skip
    """The three pictures start at zero.

    Each splat first lists the pixels that it reaches and that still let light through, in a loop without a branch.
    With `keep` the lists stay in `fragments`, as rows of x, y, α and T, and the n-th splat's stops at `ends[n]`.
    """
    light, end = np.ones(((len(cover) + bands - 1) // bands, cover.shape[1]), flat.dtype), np.uint64(0)
    for n, i in enumerate(order):
        u, v, a, b, c, opacity = flat[i, U], flat[i, V], flat[i, A], flat[i, B], flat[i, C], flat[i, OPACITY]
        least, x0, x1 = math.log(LEAST_ALPHA / opacity), np.uint64(boxes[i, 0]), np.uint64(boxes[i, 1])
        start = end = end if keep else np.uint64(0)
        for row in range(_rows(boxes[i, 2], band, bands), _rows(boxes[i, 3], band, bands)):
            y = row * bands + band
            dy = y - v
            for x in range(x0, x1):
                dx, left = x - u, light[row, x]
                power = -0.5 * (a * dx * dx + c * dy * dy) - b * dx * dy
                fragments[end, 0], fragments[end, 1], fragments[end, 2] = x, row, power
                end += np.uint64((power >= least) & (left > 0))
        for k in range(start, end):
            px, line = np.uint32(fragments[k, 0]), np.uint32(fragments[k, 1])
            py, left = np.uint64(line * bands + band), light[line, px]
            alpha = min(opacity * math.exp(fragments[k, 2]), MOST_ALPHA)
            if left * (1 - alpha) < LEAST_LIGHT:
                left = 0
            share = alpha * left
            light[line, px], fragments[k, 2], fragments[k, 3] = left - share, alpha, left
            for channel in range(3):
                rgb[py, px, channel] += share * flat[i, RED + channel]
            depth[py, px] += share * flat[i, DEPTH]
            cover[py, px] += share
        ends[n] = end


@compiled
def _rows(y: int, band: int, bands: int) -> np.uint64:
    """How many of a band's rows lie above row y."""
    return np.uint64((y - band + bands - 1) // bands)


@compiled
def blend_back(
    flat: NDArray, order: NDArray, by_rgb: NDArray, by_depth: NDArray, by_cover: NDArray, fragments: NDArray,
    ends: NDArray, out: NDArray, band: int, bands: int,
) -> None:  # fmt: skip
    """From the pictures' gradients to that of `flat`, back to front through the fragments that `blend` kept."""
    behind = np.zeros(((len(by_cover) + bands - 1) // bands, by_cover.shape[1]), flat.dtype)
    for n in range(len(order) - 1, -1, -1):
        i = order[n]
        whole = by_x = by_y = by_xx = by_xy = by_yy = red = green = blue = depth = 0.0
        for k in range(ends[n - 1] if n else np.uint64(0), ends[n]):
            x, row, alpha = np.uint32(fragments[k, 0]), np.uint32(fragments[k, 1]), fragments[k, 2]
            y, share = np.uint64(row * bands + band), alpha * fragments[k, 3]
            r, g, b, d = by_rgb[y, x, 0], by_rgb[y, x, 1], by_rgb[y, x, 2], by_depth[y, x]
            red, green, blue, depth = red + share * r, green + share * g, blue + share * b, depth + share * d
            worth = share * (
                r * flat[i, RED]
                + g * flat[i, GREEN]
                + b * flat[i, BLUE]
                + d * flat[i, DEPTH]
                + by_cover[y, x]
            )
            by_power = (worth - alpha * behind[row, x] / (1 - alpha)) * (alpha < MOST_ALPHA)
            behind[row, x] += worth
            dx, dy = x - flat[i, U], y - flat[i, V]
            whole, by_x, by_y = whole + by_power, by_x + by_power * dx, by_y + by_power * dy
            by_xx, by_xy = by_xx + by_power * dx * dx, by_xy + by_power * dx * dy
            by_yy += by_power * dy * dy
        out[i, U], out[i, V] = flat[i, A] * by_x + flat[i, B] * by_y, flat[i, C] * by_y + flat[i, B] * by_x
        out[i, A], out[i, B], out[i, C] = -by_xx / 2, -by_xy, -by_yy / 2
        out[i, OPACITY] = whole / flat[i, OPACITY]
        out[i, RED], out[i, GREEN], out[i, BLUE], out[i, DEPTH] = red, green, blue, depth


@compiled
def project_back(
    means: NDArray,
    covariances: NDArray,
    pose: NDArray,
    lens: NDArray,
    flat: NDArray,
    pull: NDArray,
    by_means: NDArray,
    by_covariances: NDArray,
) -> None:
    m, sm, by_j = np.empty((2, 3)), np.empty((2, 3)), np.empty((2, 3))
    for i in np.flatnonzero(flat[:, DEPTH]):
        x, y, z, near_x, near_y = _view(means[i], pose, lens, m)
        a, b, c, by_a, by_b, by_c = flat[i, A], flat[i, B], flat[i, C], pull[i, A], pull[i, B], pull[i, C]
        # The gradient of S is −S⁻¹ (that of S⁻¹) S⁻¹.
        xx, yy = -(a * a * by_a + a * b * by_b + b * b * by_c), -(b * b * by_a + b * c * by_b + c * c * by_c)
        xy = -(a * b * by_a + (a * c + b * b) * by_b / 2 + b * c * by_c)
        for k in range(3):
            sm[0, k], sm[1, k] = xx * m[0, k] + xy * m[1, k], xy * m[0, k] + yy * m[1, k]
        by_j[:] = 0.0
        for k in range(3):
            for j in range(3):
                by_covariances[i, j, k] = m[0, j] * sm[0, k] + m[1, j] * sm[1, k]
            for row in range(2):
                by_m = 0.0
                for j in range(3):
                    by_m += 2 * sm[row, j] * covariances[i, j, k]
                by_j[row, row] += by_m * pose[k, row]
                by_j[row, 2] += by_m * pose[k, 2]
        by_x = lens[0] * (pull[i, U] - (near_x == x) * by_j[0, 2] / z)
        by_y = lens[1] * (pull[i, V] - (near_y == y) * by_j[1, 2] / z)
        by_size = lens[0] * (by_j[0, 0] - near_x * by_j[0, 2]) + lens[1] * (by_j[1, 1] - near_y * by_j[1, 2])
        by_z = pull[i, DEPTH] - (by_x * x + by_y * y + by_size / z) / z
        for k in range(3):
            by_means[i, k] = (pose[k, 0] * by_x + pose[k, 1] * by_y) / z + pose[k, 2] * by_z
