"""Fitting splats to one instant, seen by several cameras."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from softgate.components.scenes.capture.cameras import Camera, Floats
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.splatting.losses import Photo, image_loss
from softgate.components.scenes.splatting.rendering import drawing_device, render
from softgate.components.scenes.splatting.splats import DC, Splats
from softgate.edge.errors import InputError

_RAYS, _DEPTHS, _MOST_POINTS = 1500, 1200, 12_000

_MARGIN = 6
_RATES = Splats(means=0.06, log_scales=0.03, quaternions=0.02, logits=0.1, harmonics=0.06)  # type: ignore[arg-type]
"""That of the means is in spacings."""
_LAST_RATE = 0.05
_DEPTH_WEIGHT = 0.01
_SMALLEST, _LARGEST = 0.2, 2.0  # in spacings: a needle fits the photographs, and no other view or shape
_FAINT, _RESEED_STEPS = 0.05, 100


def farthest_points(points: Floats, count: int) -> NDArray[np.intp]:
    """The indices of `count` points that lie evenly through the rest."""
    chosen = [int(np.square(points - points.mean(axis=0)).sum(axis=1).argmax())]
    apart = np.full(len(points), np.inf)
    columns = np.ascontiguousarray(points.T)
    while len(chosen) < count:
        np.minimum(apart, np.square(columns - points[chosen[-1], :, None]).sum(axis=0), out=apart)
        chosen.append(int(apart.argmax()))
    return np.array(chosen)


def seed_points(
    cameras: Sequence[Camera], shots: Sequence[Footage], count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """(count, 3) starting positions and colours: on the depth maps if there are any, and else in the visual hull."""
    allowed = [ndimage.binary_dilation(shot.object) | shot.robot for shot in shots]
    found = [
        _along_rays(camera, shot, cameras, allowed, rng) for camera, shot in zip(cameras, shots, strict=True)
    ]
    points, colours, sizes = map(np.concatenate, zip(*found, strict=True))
    if len(points) < 10:
        raise InputError(
            "The cameras agree on no place for the object. Check that the first frame's masks show it, and that the "
            "poses are camera-to-world. Without depth, it takes two cameras or more."
        )
    rows = np.resize(
        rng.permutation(len(points)), np.clip(len(points), 2 * count, max(_MOST_POINTS, 2 * count))
    )
    points = points[rows] + rng.normal(0, 0.2, (len(rows), 3)) * sizes[rows, None]
    chosen = farthest_points(points, count)
    return points[chosen], colours[rows[chosen]]


def _along_rays(
    camera: Camera,
    shot: Footage,
    cameras: Sequence[Camera],
    allowed: Sequence[NDArray],
    rng: np.random.Generator,
) -> tuple[Floats, Floats, Floats]:
    """Points that no camera sees outside the object, their colours, and the size of a pixel at each."""
    pixels = np.argwhere(shot.object if shot.depth is None else shot.object & (shot.depth > 0))
    if shot.depth is not None:
        depths = shot.depth[*pixels.T][:, None] / 1000
    else:
        reach = 2 * pdist([each.position for each in cameras]).max(initial=0.0)
        pixels = pixels[rng.permutation(len(pixels))[: _RAYS * bool(reach)]]
        depths = reach * (np.arange(1, _DEPTHS) + rng.random((len(pixels), 1))) / _DEPTHS
    points = camera.position + depths[..., None] * camera.rays(pixels[:, ::-1])[:, None]
    inside, views = np.ones(depths.shape, np.bool_), np.zeros(depths.shape, np.int8)
    for other, mask in zip(cameras, allowed, strict=True):
        places, ahead = other.project(points[inside])
        x, y = np.rint(places.clip(-1, 1e5)).astype(int).T
        framed = (ahead > 0) & (x >= 0) & (x < other.width) & (y >= 0) & (y < other.height)
        views[inside] += framed
        inside[inside] = ~framed | mask[y * framed, x * framed]
    if shot.depth is None:  # a camera says nothing of points outside its frame, so keep those that most see
        inside &= views >= (views * inside).max(axis=1, keepdims=True, initial=2)
    rays = np.flatnonzero(inside.any(axis=1))
    # The surface lies within the hull, and nearer its front than its back.
    steps = (inside[rays].cumsum(axis=1) >= 0.3 * inside[rays].sum(axis=1, keepdims=True)).argmax(axis=1)
    return points[rays, steps], shot.rgb[*pixels[rays].T] / 255, depths[rays, steps] / camera.focal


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
