"""The empty scene as each camera sees it, and a prediction drawn before it."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.splatting.rendering import Picture

_FRAMES = 40


class Backdrop(NamedTuple):
    rgb: Tensor
    depth: Tensor
    """In metres; 0 without depth."""

    @classmethod
    def of(cls, footage: Sequence[Footage]) -> "Backdrop":
        """From one camera's sequences: each pixel's median where it shows neither object nor robot."""
        shots = [
            own[k]
            for own in footage
            for k in np.linspace(0, len(own.rgb) - 1, -(-_FRAMES // len(footage)) + 1, dtype=int)
        ]
        layers = np.array(
            [np.dstack([s.rgb / 255, 0 * s.object if s.depth is None else s.depth / 1000]) for s in shots]
        )
        layers[np.array([each.object | each.robot for each in shots])] = np.nan
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            median = np.nanmedian(layers, axis=0)
        nearest = ndimage.distance_transform_edt(
            np.isnan(median[..., 0]), return_distances=False, return_indices=True
        )
        filled = torch.tensor(np.nan_to_num(median[*nearest]), dtype=torch.float32)
        return cls(filled[..., :3], filled[..., 3])

    def behind(self, drawn: Picture) -> tuple[Tensor, Tensor]:
        return drawn.over(self.rgb).clamp(0, 1), drawn.depth + (1 - drawn.alpha) * self.depth
