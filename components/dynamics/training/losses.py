"""The losses that the teacher and the student share. Each sensor counts alike, however often it is read."""

import torch
from torch import Tensor

from softgate.components.dynamics.networks.backbone import Backbone, Encoded, Spread, look_up
from softgate.edge.trust.residuals import RESIDUAL_LIMIT

_FORECAST_FROM = 0.2  # of the far share: from twice the usual interval


def sensor_mean(values: Tensor, present: Tensor) -> Tensor:
    """The mean over sensors of each one's mean over the present entries of (n, S)."""
    return ((values * present).sum(0) / present.sum(0).clamp(min=1)).mean()


def reading_loss(backbone: Backbone, spread: Spread, ticks: Encoded) -> Tensor:
    """The readings' negative log likelihood, plus the log of the squared error many steps ahead.

    Likelihood alone would explain the largest movements away as noise, and those matter most to a controller.
    """
    ahead = ticks.present & (look_up(backbone.far_share, ticks.age) > _FORECAST_FROM)
    count = ahead.sum(0)
    squares = ((spread.centre - ticks.target).square() * ahead).sum(0) / count.clamp(min=1)
    return (
        sensor_mean(spread.surprisal(ticks.target), ticks.present)
        + (torch.log(squares + 1e-4) * (count > 0)).mean()
    )


def correlation_loss(loadings: Tensor, deviates: Tensor, present: Tensor) -> Tensor:
    """The negative log density of the Gaussian copula, (...,), from loadings (..., S, rank) and deviates (..., S).

    It is 0 for independent sensors, and leaves each sensor's own distribution as it is.
    """
    loadings, z = loadings * present[..., None], deviates.clamp(-RESIDUAL_LIMIT, RESIDUAL_LIMIT) * present
    size = 1 + loadings.square().sum(-1)
    scaled = z * size.sqrt()
    gram = loadings.mT @ loadings + torch.eye(loadings.shape[-1], device=z.device)
    root = torch.linalg.cholesky_ex(gram).L
    common = torch.linalg.solve_triangular(root, loadings.mT @ scaled[..., None], upper=False)
    squares = (scaled.square() - z.square() - size.log()).sum(-1) - common.square().sum((-1, -2))
    return (0.5 * squares + root.diagonal(dim1=-2, dim2=-1).log().sum(-1)) / z.shape[-1]
