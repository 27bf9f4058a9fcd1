"""The losses that the teacher and the student share. Each sensor counts alike, however often it is read."""

import numpy as np
import torch
from scipy import special
from torch import Tensor

from softgate.components.dynamics.ages import by_age
from softgate.components.dynamics.backbone import Backbone, Spread, look_up, to_array
from softgate.components.dynamics.encoding import Encoded

_FORECAST_FROM = 0.2  # of the far share: from twice the usual interval
_COVERAGE = 0.9
_INDEPENDENT_FORECASTS = 30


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


@torch.no_grad()
def widen(backbone: Backbone, held_out: Encoded, distinct_ticks: int) -> None:
    """Set the widening by which 90% intervals cover 90% of `held_out`, at every horizon.

    A network is surer than it should be of data it has not seen. `held_out` was drawn from `distinct_ticks` of
    logs; the fewer forecasts these hold, the more each sensor borrows from the others, and the less it may narrow.
    """
    backbone.widening.fill_(1.0)
    spread = backbone.spread(backbone.features(held_out.inputs, held_out.state), held_out.age)
    misses = to_array(((held_out.target - spread.centre) / spread.scale).abs())
    ages = len(backbone.widening)
    observed = by_age(
        to_array(held_out.age),
        np.where(to_array(held_out.present), misses, np.nan),
        ages - 1,
        lambda each: np.quantile(each, _COVERAGE),
    )
    wanted = special.stdtrit(to_array(backbone.freedom_by_age()), (1 + _COVERAGE) / 2)
    own = np.log(observed / wanted)
    forecasts = distinct_ticks / np.maximum(np.arange(ages), 1)[:, None]
    share = forecasts / (forecasts + _INDEPENDENT_FORECASTS)
    backbone.widening.copy_(
        torch.from_numpy(np.exp(share * own + (1 - share) * own.mean(1, keepdims=True).clip(min=0)))
    )
