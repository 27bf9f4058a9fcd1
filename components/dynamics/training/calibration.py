"""Correcting a network's overconfidence, from the folds' errors on logs that they never saw.

The *widening* is the factor, by sensor and horizon, at which 90% intervals cover 90% of those errors. The *coupling*
shrinks the correlations to fit those errors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import special

from softgate.components.dynamics.linear import by_age
from softgate.components.dynamics.networks.backbone import Backbone, Encoded, look_up, to_array
from softgate.components.dynamics.training.losses import correlation_loss

_COVERAGE = 0.9
_INDEPENDENT_FORECASTS = 30
_COUPLINGS = (0.0, 0.25, 0.5, 0.75, 1.0)
_COUPLING_ROWS = 4000


class Misses(NamedTuple):
    """One network's errors on held-out ticks."""

    age: NDArray[np.int32]
    """(ticks, S)"""
    size: NDArray[np.float32]
    """(ticks, S) the error divided by the half width of the 90% interval; NaN where there was nothing to score"""
    distinct_ticks: int
    """The length of the logs that the ticks were drawn from."""


@torch.no_grad()
def measure_misses(backbone: Backbone, held_out: Encoded, distinct_ticks: int) -> Misses:
    """The errors of the network, measured against its intervals before widening."""
    spread = backbone.spread(backbone.features(held_out.inputs, held_out.state), held_out.age)
    reach = torch.from_numpy(special.stdtrit(to_array(backbone.freedom_by_age()), (1 + _COVERAGE) / 2))
    width = spread.scale * look_up(reach.to(spread.scale) / backbone.widening, held_out.age)
    size = torch.where(held_out.present, (held_out.target - spread.centre).abs() / width, torch.nan)
    return Misses(to_array(held_out.age), to_array(size), distinct_ticks)


def widening_for(parts: Sequence[Misses], horizon: int) -> NDArray[np.float64]:
    """(horizon + 1, S). With few forecasts, each sensor is shrunk towards the sensors' mean, and narrows less."""
    age, size = (np.concatenate([part[field] for part in parts]) for field in range(2))
    own = np.log(by_age(age, size, horizon, lambda each: np.quantile(each, _COVERAGE)))
    forecasts = sum(part.distinct_ticks for part in parts) / np.maximum(np.arange(horizon + 1), 1)[:, None]
    share = forecasts / (forecasts + _INDEPENDENT_FORECASTS)
    return np.exp(share * own + (1 - share) * own.mean(1, keepdims=True).clip(min=0))


def with_more_data(widening: NDArray[np.float64], share: float) -> NDArray[np.float64]:
    """The widening of a network trained on all the logs, from that of folds trained on a `share` of them.

    The excess of a network's error variance on new logs over that in training falls in proportion as its logs grow.
    """
    return np.sqrt(np.minimum(widening**2, 1 + share * (widening**2 - 1)))


@torch.no_grad()
def coupling_losses(backbone: Backbone, held_out: Encoded) -> NDArray[np.float64]:
    """(couplings, 2): each coupling's loss on next readings and on forecasts. Widen the backbone first."""
    ticks = held_out.rows(slice(None, None, len(held_out.age) // _COUPLING_ROWS + 1))
    features = backbone.features(ticks.inputs, ticks.state)
    far = look_up(backbone.far_share, ticks.age).mean(-1)
    deviates = backbone.spread(features, ticks.age).deviate(ticks.target)
    sides = torch.stack([1 - far, far], 1)
    loadings = backbone.loadings(features, ticks.age)
    losses = [correlation_loss(each * loadings, deviates, ticks.present) @ sides for each in _COUPLINGS]
    return to_array(torch.stack(losses).double()) / len(far)


def coupling_for(losses: Sequence[NDArray[np.float64]]) -> NDArray[np.float64]:
    return np.take(_COUPLINGS, np.sum(losses, axis=0).argmin(axis=0))
