"""How alike a drawing and a photograph are, where the robot does not hide the object."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from softgate.components.scenes.capture.cameras import Camera
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.splatting.rendering import Picture

_WINDOW, _SIGMA = 11, 1.5
_STRUCTURE_SHARE = 0.1


class Photo(NamedTuple):
    camera: Camera
    rgb: Tensor
    """(height, width, 3) from 0 to 1"""
    object: Tensor
    """(height, width) 0 or 1"""
    clear: Tensor
    """(height, width) 0 where the robot shows"""
    depth: Tensor | None
    """(height, width) in metres; 0 where unknown"""

    @classmethod
    def of(cls, camera: Camera, shot: Footage, margin: int | None = None, device: str = "cpu") -> "Photo":
        """One frame. With a `margin` in pixels, it is cropped to the object."""
        if margin is not None and shot.object.any():
            pixels = np.argwhere(shot.object)
            top, left = np.maximum(pixels.min(axis=0) - margin, 0)
            bottom, right = np.minimum(pixels.max(axis=0) + margin + 1, shot.object.shape)
            camera, shot = camera.cropped(left, top, right - left, bottom - top), shot[top:bottom, left:right]

        def floats(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array.astype(np.float32)).to(device)

        depth = None if shot.depth is None else floats(shot.depth) / 1000
        return cls(camera, floats(shot.rgb) / 255, floats(shot.object), floats(~shot.robot), depth)


@lru_cache(512)
def _smoothing(size: int, device: torch.device) -> Tensor:
    """Each row is the Gaussian window at one place where it fits whole."""
    width = min(_WINDOW, size)
    starts = torch.arange(size - width + 1, device=device)[:, None]
    offsets = torch.arange(size, device=device) - starts - (width - 1) / 2
    weights = (-offsets.square() / (2 * _SIGMA**2)).exp() * (offsets.abs() < width / 2)
    return weights / weights.sum(1, keepdim=True)


def ssim(one: Tensor, other: Tensor) -> Tensor:
    """The mean structural similarity (Wang et al. 2004) of two (height, width, 3) pictures."""
    a, b = one.permute(2, 0, 1), other.permute(2, 0, 1)
    down, across = (_smoothing(size, one.device) for size in one.shape[:2])
    mean_a, mean_b, squares, product = (down @ (torch.cat([a, b, a * a + b * b, a * b]) @ across.T)).chunk(4)
    both, apart = mean_a * mean_b, mean_a.square() + mean_b.square()
    return (
        (2 * both + 1e-4) * (2 * (product - both) + 9e-4) / ((apart + 1e-4) * (squares - apart + 9e-4))
    ).mean()


def image_loss(drawn: Picture, photo: Photo, background: Tensor) -> Tensor:
    """0.9 squared error and 0.1 D-SSIM, with both objects before one `background` colour and the robot cut out."""
    wanted = torch.lerp(background.expand_as(photo.rgb), photo.rgb, photo.object[..., None])
    found = torch.lerp(wanted, drawn.over(background), photo.clear[..., None])
    squared = (found - wanted).square().mean()
    return (1 - _STRUCTURE_SHARE) * squared + _STRUCTURE_SHARE * (1 - ssim(found, wanted)) / 2


def psnr(squared_error: float) -> float:
    return float(-10 * np.log10(max(squared_error, 1e-10)))
