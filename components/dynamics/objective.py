"""The losses that the teacher and the student share. Each sensor counts alike, however often it is read."""

import torch
from torch import Tensor

from softgate.components.dynamics.backbone import Backbone, look_up

_FORECAST_FROM = 0.2  # of the far share: from twice the usual interval
_SQUARES_WEIGHT = 1.0


def sensor_mean(values: Tensor, present: Tensor) -> Tensor:
    """The mean over sensors of each one's mean over the present entries of (n, S)."""
    return ((values * present).sum(0) / present.sum(0).clamp(min=1)).mean()


def forecast_loss(backbone: Backbone, centre: Tensor, target: Tensor, present: Tensor, age: Tensor) -> Tensor:
    """The log of the squared error many steps ahead.

    Likelihood alone would explain the largest movements away as noise, and those matter most to a controller.
    """
    ahead = present & (look_up(backbone.far_share, age) > _FORECAST_FROM)
    count = ahead.sum(0)
    squares = ((centre - target).square() * ahead).sum(0) / count.clamp(min=1)
    return _SQUARES_WEIGHT * (torch.log(squares + 1e-4) * (count > 0)).mean()
