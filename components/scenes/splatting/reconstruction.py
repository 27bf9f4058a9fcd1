"""Fitting splats to one instant, seen by several cameras."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial import KDTree

from softgate.components.scenes.cameras import Camera
from softgate.components.scenes.footage import Footage
from softgate.components.scenes.splatting.devices import drawing_device
from softgate.components.scenes.splatting.likeness import Photo, image_loss
from softgate.components.scenes.splatting.rendering import render
from softgate.components.scenes.splatting.seeding import seed_points
from softgate.components.scenes.splatting.splats import DC, Splats

_MARGIN = 6
_RATES = Splats(means=0.06, log_scales=0.03, quaternions=0.02, logits=0.1, harmonics=0.06)  # type: ignore[arg-type]
"""That of the means is in spacings."""
_LAST_RATE = 0.05
_DEPTH_WEIGHT = 0.01
_SMALLEST, _LARGEST = 0.2, 2.0  # in spacings: a needle fits the photographs, and no other view or shape
_FAINT, _RESEED_STEPS = 0.05, 100


def reconstruct(
    cameras: Sequence[Camera], shots: Sequence[Footage], count: int, steps: int, seed: int = 0
) -> Splats:
    """One frame from each camera. Each step fits one view, before a random colour so that alpha follows the mask."""
    rng, device = np.random.default_rng(seed), drawing_device()
    points, colours = seed_points(cameras, shots, count, rng)
    spacing = float(np.median(KDTree(points).query(points, 4)[0][:, 1:]))
    start = (
        points,
        np.full((count, 3), np.log(0.6 * spacing)),
        np.tile((1, 0, 0, 0), (count, 1)),
        np.ones(count),
    )
    splats = Splats(
        *(
            torch.tensor(each, dtype=torch.float32, device=device, requires_grad=True)
            for each in (*start, (colours[:, None] - 0.5) / DC)
        )
    )
    rates = _RATES._replace(means=_RATES.means * spacing)
    optimiser = torch.optim.Adam(
        [{"params": [p], "lr": r} for p, r in zip(splats, rates, strict=True)], eps=1e-15, fused=True
    )
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, _LAST_RATE ** (1 / steps))
    photos = [
        Photo.of(c, shot, _MARGIN, device)
        for c, shot in zip(cameras, shots, strict=True)
        if shot.object.any()
    ]
    for step in range(steps):
        photo = photos[step % len(photos)]
        with torch.enable_grad():
            drawn = render(splats.cloud(), photo.camera)
            loss = image_loss(drawn, photo, photo.rgb.new_tensor(rng.random(3)))
            if photo.depth is not None:
                misses = (drawn.depth - drawn.alpha * photo.depth) * photo.object * (photo.depth > 0)
                loss = loss + _DEPTH_WEIGHT * misses.abs().mean() / spacing
            optimiser.zero_grad()
            loss.backward()
        optimiser.step()
        schedule.step()
        with torch.no_grad():
            splats.log_scales.clamp_(np.log(_SMALLEST * spacing), np.log(_LARGEST * spacing))
            if step % _RESEED_STEPS == _RESEED_STEPS - 1 and step < 0.7 * steps:
                _reseed(splats, rng)
    return Splats(*(each.detach().cpu() for each in splats))


def _reseed(splats: Splats, rng: np.random.Generator) -> None:
    """A splat that has faded becomes half of one of the largest."""
    faded = torch.nonzero(splats.logits.sigmoid() < _FAINT)[: len(splats.means) // 4, 0]
    largest = (splats.log_scales.sum(1) + splats.logits.sigmoid().log()).topk(len(faded)).indices
    splats.log_scales[largest] -= 0.2
    for each in splats:
        each[faded] = each[largest]
    jitter = splats.means.new_tensor(rng.normal(0, 0.5, (len(faded), 3)))
    splats.means[faded] += jitter * splats.log_scales[faded].mean(1, keepdim=True).exp()
