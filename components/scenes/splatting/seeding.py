"""Where the splats start: on the depth maps if there are any, and otherwise in the visual hull."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.distance import pdist

from softgate.components.scenes.cameras import Camera, Floats
from softgate.components.scenes.footage import Footage
from softgate.edge.errors import InputError

_RAYS, _DEPTHS, _MOST_POINTS = 1500, 1200, 12_000


def farthest_points(points: Floats, count: int) -> NDArray[np.intp]:
    """The indices of `count` points that lie evenly through the rest."""
    chosen, apart = (
        [int(np.square(points - points.mean(axis=0)).sum(axis=1).argmax())],
        np.full(len(points), np.inf),
    )
    columns = np.ascontiguousarray(points.T)
    while len(chosen) < count:
        np.minimum(apart, np.square(columns - points[chosen[-1], :, None]).sum(axis=0), out=apart)
        chosen.append(int(apart.argmax()))
    return np.array(chosen)


def seed_points(
    cameras: Sequence[Camera], shots: Sequence[Footage], count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """(count, 3) positions and colours."""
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
    if (
        shot.depth is None
    ):  # a camera that does not frame a point says nothing of it, so take the best attested
        inside &= views >= (views * inside).max(axis=1, keepdims=True, initial=2)
    rays = np.flatnonzero(inside.any(axis=1))
    # The surface lies within the hull, and nearer its front than its back.
    steps = (inside[rays].cumsum(axis=1) >= 0.3 * inside[rays].sum(axis=1, keepdims=True)).argmax(axis=1)
    return points[rays, steps], shot.rgb[*pixels[rays].T] / 255, depths[rays, steps] / camera.focal
