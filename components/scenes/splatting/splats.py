"""Gaussian splats as they are stored and fitted, and as they are drawn."""

from typing import NamedTuple

import torch
from torch import Tensor

DC = 0.28209479177387814
"""The constant spherical harmonic."""


class Cloud(NamedTuple):
    """What a rasteriser takes."""

    means: Tensor
    """(N, 3)"""
    covariances: Tensor
    """(N, 3, 3)"""
    colours: Tensor
    """(N, 3)"""
    opacities: Tensor
    """(N,)"""


class Splats(NamedTuple):
    means: Tensor
    """(N, 3)"""
    log_scales: Tensor
    """(N, 3)"""
    quaternions: Tensor
    """(N, 4) as w, x, y, z; of any length"""
    logits: Tensor
    """(N,) of the opacity"""
    harmonics: Tensor
    """(N, 1, 3), or 4, 9 or 16 in the middle if the colour depends on the view"""

    def cloud(self, eye: Tensor | None = None) -> Cloud:
        """Without `eye`, (3,), each colour is its mean over all views."""
        axes = rotation_matrices(self.quaternions) * self.log_scales.exp()[:, None]
        colours = 0.5 + DC * self.harmonics[:, 0]
        if eye is not None and self.harmonics.shape[1] > 1:
            basis = _harmonics(torch.nn.functional.normalize(self.means - eye, dim=1))
            colours = colours + (basis[:, : self.harmonics.shape[1] - 1, None] * self.harmonics[:, 1:]).sum(1)
        covariances = (axes[:, :, None] * axes[:, None]).sum(3)  # faster than many tiny matrix products
        return Cloud(self.means, covariances, colours.clamp(min=0), self.logits.sigmoid())


def rotation_matrices(quaternions: Tensor) -> Tensor:
    """(..., 4) to (..., 3, 3)."""
    w, x, y, z = torch.nn.functional.normalize(quaternions, dim=-1).unbind(-1)
    rows = (
        (0.5 - y * y - z * z, x * y - w * z, x * z + w * y),
        (x * y + w * z, 0.5 - x * x - z * z, y * z - w * x),
        (x * z - w * y, y * z + w * x, 0.5 - x * x - y * y),
    )
    return 2 * torch.stack([entry for row in rows for entry in row], -1).unflatten(-1, (3, 3))


def _harmonics(directions: Tensor) -> Tensor:
    """(N, 15): the real spherical harmonics of degrees 1 to 3, with the Condon-Shortley sign."""
    x, y, z = directions.unbind(1)
    xx, yy, zz = x * x, y * y, z * z
    terms = (
        (3 / 4, -y), (3 / 4, z), (3 / 4, -x),
        (15 / 4, x * y), (15 / 4, -y * z), (5 / 16, 3 * zz - 1), (15 / 4, -x * z), (15 / 16, xx - yy),
        (35 / 32, y * (yy - 3 * xx)), (105 / 4, x * y * z), (21 / 32, y * (1 - 5 * zz)), (7 / 16, z * (5 * zz - 3)),
        (21 / 32, x * (1 - 5 * zz)), (105 / 16, z * (xx - yy)), (35 / 32, x * (3 * yy - xx)),
    )  # fmt: skip
    return torch.stack([(square / torch.pi) ** 0.5 * term for square, term in terms], 1)
