"""The rasteriser in plain PyTorch, on any device: it serves on a GPU, and checks the compiled one.

It lists only the pixels in each splat's box, sorts that list by pixel, and takes the transmittance as a running sum.
"""

import torch
from torch import Tensor

from softgate.components.scenes.capture.cameras import Camera
from softgate.components.scenes.splatting.kernels import (
    BLUR,
    LEAST_ALPHA,
    LEAST_LIGHT,
    MARGIN,
    MOST_ALPHA,
    NEAR,
)
from softgate.components.scenes.splatting.splats import Cloud


def render_plain(cloud: Cloud, camera: Camera) -> Tensor:
    """(height, width, 5): red, green, blue, depth and alpha."""
    pose, intrinsics, size = map(
        cloud.means.new_tensor, (camera.pose, camera.intrinsics, (camera.width, camera.height))
    )
    focal, centre, turn = intrinsics.diagonal()[:2], intrinsics[:2, 2], pose[:3, :3].T
    seen = (cloud.means - pose[:3, 3]) @ turn.T
    finite = (seen.sum(1) + cloud.covariances.sum((1, 2))).isfinite()
    order = seen[:, 2].argsort()
    order = order[(finite & (seen[:, 2] > NEAR) & (cloud.opacities >= LEAST_ALPHA))[order]]
    seen, (_, covariances, colours, opacities) = seen[order], (each[order] for each in cloud)

    slopes = seen[:, :2] / seen[:, 2:]
    near = slopes.clamp((-MARGIN * size - centre) / focal, ((1 + MARGIN) * size - centre) / focal)
    jacobians = (focal / seen[:, 2:])[..., None] * (turn[:2] - near[..., None] * turn[2])
    spread = jacobians @ covariances @ jacobians.mT
    xx, xy, yy = spread[:, 0, 0] + BLUR, (spread[:, 0, 1] + spread[:, 1, 0]) / 2, spread[:, 1, 1] + BLUR
    determinants = xx * yy - xy * xy
    middles, conics = focal * slopes + centre, torch.stack([yy, -xy, xx], 1) / determinants[:, None]

    with torch.no_grad():
        halves = (2 * (opacities / LEAST_ALPHA).log()[:, None] * torch.stack([xx, yy], 1)).sqrt()
        low = (middles - halves).ceil().clamp(0 * size, size).long()
        sides = (middles + halves + 1).floor().clamp(0 * size, size).long() - low
        counts = sides.prod(1) * ((determinants > 0) & determinants.isfinite() & (xx > 0))
        splat = torch.repeat_interleave(counts)
        within = torch.arange(len(splat), device=splat.device) - (counts.cumsum(0) - counts)[splat]
        x, y = low[splat, 0] + within % sides[splat, 0], low[splat, 1] + within // sides[splat, 0]
        pixel, by_pixel = (y * camera.width + x).int().sort(stable=True)
        pixel, splat, x, y = pixel.long(), splat[by_pixel], x[by_pixel], y[by_pixel]
        _, lengths = pixel.unique_consecutive(return_counts=True)
        first = torch.repeat_interleave(lengths.cumsum(0) - lengths, lengths)

    u, v, a, b, c, opacity = (
        torch.cat([middles, conics, opacities[:, None]], 1).index_select(0, splat).unbind(1)
    )
    dx, dy = x - u, y - v
    alpha = (opacity * (-0.5 * (a * dx * dx + c * dy * dy) - b * dx * dy).exp()).clamp(max=MOST_ALPHA)
    alpha = alpha * (alpha >= LEAST_ALPHA)
    dimming = (-alpha).log1p().double()
    before = dimming.cumsum(0) - dimming
    light = (before - before.index_select(0, first)).exp().to(alpha.dtype)
    shares = alpha * light * (light * (1 - alpha) >= LEAST_LIGHT)
    values = torch.cat([colours, seen[:, 2:], torch.ones_like(seen[:, 2:])], 1).index_select(0, splat)
    picture = values.new_zeros(camera.height * camera.width, 5).index_add(0, pixel, shares[:, None] * values)
    return picture.view(camera.height, camera.width, 5)
