"""The rasteriser's forward and backward passes.

A splat at t = W (μ − c) in the camera has the covariance S = J W Σ Wᵀ Jᵀ + BLUR in the picture, where J is the
projection's Jacobian. At an offset d from its centre, α = opacity · exp(−dᵀ S⁻¹ d / 2). Front to back,

    pixel = Σ α_i T_i (r, g, b, depth, 1)_i,    T_i = Π_{j<i} (1 − α_j)

A thread takes every `bands`-th row, so none writes another's pixels.
"""

import math

import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.compiling import compiled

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
def _span(own: NDArray, box: NDArray, dy: float, reach: float) -> tuple[int, int]:
    """The columns of one row in which α is large enough."""
    room = (own[B] * own[B] - own[A] * own[C]) * dy * dy + own[A] * reach
    if room < 0:
        return 0, 0
    centre, half = own[U] - own[B] * dy / own[A], math.sqrt(room) / own[A]
    return math.ceil(max(centre - half, box[0])), min(math.floor(min(centre + half, box[1])) + 1, box[1])


@compiled
def blend(flat: NDArray, boxes: NDArray, order: NDArray, picture: NDArray, band: int, bands: int) -> None:
    """`picture` is (height, width, 5) and starts at zero."""
    light = np.ones(((len(picture) + bands - 1) // bands, picture.shape[1]), flat.dtype)
    for i in order:
        own, box = flat[i], boxes[i]
        reach = 2 * math.log(own[OPACITY] / LEAST_ALPHA)
        for y in range(box[2] + (band - box[2]) % bands, box[3], bands):
            dy, left = y - own[V], light[y // bands]
            first, stop = _span(own, box, dy, reach)
            for x in range(first, stop):
                if left[x] == 0:
                    continue
                dx = x - own[U]
                power = -0.5 * (own[A] * dx * dx + own[C] * dy * dy) - own[B] * dx * dy
                share = min(own[OPACITY] * math.exp(np.float32(power)), MOST_ALPHA) * left[x]
                if left[x] - share < LEAST_LIGHT:
                    left[x] = 0
                    continue
                left[x] -= share
                for k in range(4):
                    picture[y, x, k] += share * own[RED + k]
                picture[y, x, 4] += share


@compiled
def blend_back(
    flat: NDArray,
    boxes: NDArray,
    order: NDArray,
    picture: NDArray,
    pull: NDArray,
    out: NDArray,
    band: int,
    bands: int,
) -> None:
    """From `pull`, the picture's gradient, to that of `flat`.

    It goes front to back again. What lies behind a splat is the whole pixel less what has been passed.
    """
    light = np.zeros(((len(picture) + bands - 1) // bands, picture.shape[1]), flat.dtype)
    behind = np.empty(light.shape)
    for y in range(band, len(picture), bands):
        for x in range(picture.shape[1]):
            if picture[y, x, 4] > 0:
                total = 0.0
                for k in range(5):
                    total += np.float64(pull[y, x, k]) * picture[y, x, k]
                light[y // bands, x], behind[y // bands, x] = 1, total
    for i in order:
        own, box = flat[i], boxes[i]
        reach = 2 * math.log(own[OPACITY] / LEAST_ALPHA)
        whole = by_x = by_y = by_xx = by_xy = by_yy = red = green = blue = depth = 0.0
        for y in range(box[2] + (band - box[2]) % bands, box[3], bands):
            dy, left, rest = y - own[V], light[y // bands], behind[y // bands]
            first, stop = _span(own, box, dy, reach)
            for x in range(first, stop):
                if left[x] == 0:
                    continue
                dx = x - own[U]
                power = -0.5 * (own[A] * dx * dx + own[C] * dy * dy) - own[B] * dx * dy
                alpha = min(own[OPACITY] * math.exp(np.float32(power)), MOST_ALPHA)
                share = alpha * left[x]
                if left[x] - share < LEAST_LIGHT:
                    left[x] = 0
                    continue
                r, g, b, d = pull[y, x, 0], pull[y, x, 1], pull[y, x, 2], pull[y, x, 3]
                worth = r * own[RED] + g * own[GREEN] + b * own[BLUE] + d * own[DEPTH] + pull[y, x, 4]
                red, green, blue, depth = (
                    red + share * r,
                    green + share * g,
                    blue + share * b,
                    depth + share * d,
                )
                left[x] -= share
                rest[x] -= share * worth
                if alpha < MOST_ALPHA:
                    by_power = share * worth - alpha * rest[x] / (1 - alpha)
                    whole, by_x, by_y = whole + by_power, by_x + by_power * dx, by_y + by_power * dy
                    by_xx, by_xy = by_xx + by_power * dx * dx, by_xy + by_power * dx * dy
                    by_yy += by_power * dy * dy
        out[i, U], out[i, V] = own[A] * by_x + own[B] * by_y, own[C] * by_y + own[B] * by_x
        out[i, A], out[i, B], out[i, C], out[i, OPACITY] = (
            -by_xx / 2,
            -by_xy,
            -by_yy / 2,
            whole / own[OPACITY],
        )
        out[i, RED], out[i, GREEN], out[i, BLUE], out[i, DEPTH] = red, green, blue, depth


@compiled
def project_back(
    means: NDArray,
    covariances: NDArray,
    pose: NDArray,
    lens: NDArray,
    flat: NDArray,
    order: NDArray,
    pull: NDArray,
    by_means: NDArray,
    by_covariances: NDArray,
) -> None:
    m, sm, by_j = np.empty((2, 3)), np.empty((2, 3)), np.empty((2, 3))
    for i in order:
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
