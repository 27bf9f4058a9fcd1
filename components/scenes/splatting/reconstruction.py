"""Fitting splats to one instant, seen by several cameras."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from softgate.components.scenes.capture.cameras import Camera, Floats
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.splatting.losses import Photo, image_loss
from softgate.components.scenes.splatting.rendering import drawing_device, render
from softgate.components.scenes.splatting.splats import DC, Splats
from softgate.edge.errors import InputError

_RAYS, _DEPTHS, _MOST_POINTS = 1500, 1200, 12_000
_CRACK_M, _HIDDEN_M = 0.005, 0.1  # the widest gaps within a piece, and behind the robot
_SMALL, _LARGE = 0.01, 0.2  # shares of the largest piece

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


class _Seen(NamedTuple):
    """Points on the rays of an object's pixels."""

    points: Floats
    colours: Floats
    sizes: Floats
    """Of a pixel at each."""
    support: NDArray[np.int8]
    """How many more of the other cameras see the object there than see none."""
    denied: NDArray[np.bool_]
    """Whether any sees none."""


def seed_points(
    cameras: Sequence[Camera], shots: Sequence[Footage], count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """(count, 3) starting positions and colours: on the depth maps if there are any, and else in the visual hull."""
    # A mask with nothing in it was lost, or else the object is out of its view. It rules out nothing.
    votes = [
        np.where(ndimage.binary_dilation(each.object), 1, each.robot - np.int8(1)) * each.object.any()
        for each in shots
    ]
    found = [_along_rays(view, shot, cameras, votes, rng) for view, shot in enumerate(shots)]
    seen = _Seen(*map(np.concatenate, zip(*found, strict=True)))
    kept = _coherent(seen) if len(seen.points) else np.zeros(0, np.intp)
    points, colours, sizes = seen.points[kept], seen.colours[kept], seen.sizes[kept]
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
    view: int, shot: Footage, cameras: Sequence[Camera], votes: Sequence[NDArray], rng: np.random.Generator
) -> _Seen:
    """`votes` has for each camera 1 where it sees the object, −1 where it sees none, and 0 where it cannot tell."""
    camera, pixels = cameras[view], np.argwhere(shot.object)
    if shot.depth is not None:
        depths = shot.depths_at(pixels)
        pixels, depths = pixels[depths > 0], depths[depths > 0, None]
    else:
        reach = 2 * pdist([each.position for each in cameras]).max(initial=0.0)
        pixels = pixels[rng.permutation(len(pixels))[: _RAYS * bool(reach)]]
        depths = reach * (np.arange(1, _DEPTHS) + rng.random((len(pixels), 1))) / _DEPTHS
    points = camera.position + depths[..., None] * camera.rays(pixels[:, ::-1])[:, None]
    inside, (views, support) = np.ones(depths.shape, np.bool_), np.zeros((2, *depths.shape), np.int8)
    denied = ~inside
    for other, own in zip(cameras, votes, strict=True):
        if other is not camera and own.any():
            y, x, framed = other.pixels(points[inside])
            views[inside] += framed
            support[inside] += framed * own[y, x]
            denied[inside] |= framed & (own[y, x] < 0)
            inside = inside if shot.depth is not None else ~denied
    if shot.depth is None:  # a camera says nothing of points outside its frame, so keep those that most see
        inside &= views >= (views * inside).max(axis=1, keepdims=True, initial=1)
    rays = np.flatnonzero(inside.any(axis=1))
    # The surface lies within the hull, and nearer its front than its back.
    steps = (inside[rays].cumsum(axis=1) >= 0.3 * inside[rays].sum(axis=1, keepdims=True)).argmax(axis=1)
    colours, sizes = shot.rgb[*pixels[rays].T] / 255, depths[rays, steps] / camera.focal
    return _Seen(points[rays, steps], colours, sizes, support[rays, steps], denied[rays, steps])


def _coherent(seen: _Seen) -> NDArray[np.intp]:
    """The points that belong to the object.

    A small piece must be seen by another camera, or be near and denied by none. A mask may lack a piece, so a point
    that one camera denies is kept if it fills a gap.
    """
    size = max(2 * float(np.median(seen.sizes)), _CRACK_M)
    cells, cell = np.unique(np.floor(seen.points / size), axis=0, return_inverse=True)
    pairs = KDTree(cells).query_pairs(1.5, output_type="ndarray").T
    links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(cells), len(cells)))
    piece = connected_components(links, directed=False)[1][cell]
    counts = np.bincount(piece)
    large, support = counts >= _LARGE * counts.max(), np.bincount(piece, seen.support) / counts
    apart = KDTree(seen.points[large[piece]]).query(seen.points)[0]
    near = np.bincount(piece, apart < _HIDDEN_M) > 0
    sound = (counts >= _SMALL * counts.max()) & ((support > 0.3) | (near & (support > -0.3)))
    agreed = (large | sound)[piece] & ~seen.denied
    in_gap = KDTree(seen.points[agreed]).query(seen.points)[0] > size
    return np.flatnonzero(agreed | (large[piece] & in_gap & (seen.support > -2)))


def _reconciled(camera: Camera, shot: Footage, points: Floats) -> Footage:
    """Without the specks that the other cameras deny. A piece that they see and this mask lacks counts as hidden."""
    y, x, framed = camera.pixels(points)
    seeded = np.zeros_like(shot.object)
    seeded[y[framed], x[framed]] = True
    pieces = ndimage.label(ndimage.binary_dilation(shot.object, iterations=2))[0]
    thing = shot.object & np.isin(pieces, pieces[seeded])
    lacking = ndimage.binary_dilation(seeded & (pieces == 0) & ~shot.robot, iterations=3)
    return Footage(shot.rgb, thing, (shot.robot | lacking) & ~thing, shot.depth)


def reconstruct(
    cameras: Sequence[Camera], shots: Sequence[Footage], count: int, steps: int, seed: int = 0
) -> Splats:
    """One frame from each camera. Each step fits one view, before a random colour so that alpha follows the mask."""
    rng, device = np.random.default_rng(seed), drawing_device()
    shots = [each.trimmed() for each in shots]
    points, colours = seed_points(cameras, shots, count, rng)
    shots = [_reconciled(*view, points) for view in zip(cameras, shots, strict=True)]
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
