"""The network of `softgate.edge.model.network` in PyTorch. The teacher and the student are both built on it."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from softgate.components.dynamics.streams import Chunk, chunks
from softgate.components.logs.episodes import Episode
from softgate.edge.model.correlation import LOADING_LIMIT, MOST_RANK
from softgate.edge.model.linear import LinearModel, input_count
from softgate.edge.model.network import LOG_SCALE_LIMIT, Network

_FEWEST_FREEDOM = 2.5
_HALF_FAR_INTERVALS = 4

_CHUNK_TICKS = 48


class Layers(nn.Module):
    """The GRU and the head: what `model.onnx` holds."""

    def __init__(self, inputs: int, hidden: int, width: int, sensors: int) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, hidden)
        self.head = nn.Linear(inputs + hidden, 2 * width)
        self.out = nn.Linear(hidden + width, 4 * sensors)

    @staticmethod
    def of(network: Network) -> "Layers":
        sizes = len(network.input_weights), len(network.state_weights), len(network.head_bias) // 2
        layers = Layers(*sizes, sensors=network.freedom.shape[1]).requires_grad_(False)
        for name, weights in layers.weights().items():
            weights.copy_(torch.from_numpy(getattr(network, name)))
        return layers

    def features(self, inputs: Tensor, state: Tensor) -> Tensor:
        """(..., hidden + width) from the inputs and the GRU's state after them."""
        a, b = self.head(torch.cat([inputs, state], -1)).chunk(2, -1)
        return torch.cat([state, nn.functional.silu(a) * b], -1)

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One step: (1, batch, inputs) and (1, batch, hidden) to `out` and the next state."""
        _, state = self.gru(inputs, state)
        return self.out(self.features(inputs, state)), state

    def weights(self) -> dict[str, Tensor]:
        """Views of the parameters, under the names and in the layout of `Network`."""
        gru = dict(self.gru.named_parameters())
        return {
            "input_weights": gru["weight_ih_l0"].T,
            "input_bias": gru["bias_ih_l0"],
            "state_weights": gru["weight_hh_l0"].T,
            "state_bias": gru["bias_hh_l0"],
            "head_weights": self.head.weight.T,
            "head_bias": self.head.bias,
            "out_weights": self.out.weight.T,
            "out_bias": self.out.bias,
        }


class Spread(NamedTuple):
    """Student-t distributions of the linear model's residuals, each (..., S), in units of its typical error."""

    centre: Tensor
    scale: Tensor
    freedom: Tensor

    def rows(self, index: Tensor) -> "Spread":
        return Spread(*(each[index] for each in self))

    def surprisal(self, target: Tensor) -> Tensor:
        """The negative log density."""
        return -torch.distributions.StudentT(self.freedom, self.centre, self.scale, False).log_prob(target)

    def deviate(self, target: Tensor) -> Tensor:
        """The standard normal value with the same tail probability, as the gate computes it."""
        t, freedom = (target - self.centre) / self.scale, self.freedom
        size = torch.sqrt(freedom * torch.log1p(t * t / freedom)) * (8 * freedom + 1) / (8 * freedom + 3)
        return size.copysign(t)


class Backbone(Layers):
    far_share: Tensor
    widening: Tensor
    coupling: Tensor
    """(2,) multiplies the loadings, near and far. Like the widening, it is measured on held-out logs."""

    def __init__(self, linear: LinearModel, hidden: int, width: int) -> None:
        ages, sensors = linear.error.shape
        super().__init__(input_count(linear), hidden, width, sensors)
        self.tails = nn.Parameter(torch.ones(2 * sensors))
        overdue = np.maximum(np.arange(ages)[:, None] / linear.interval - 1, 0)
        self.register_buffer("far_share", torch.tensor(overdue / (overdue + _HALF_FAR_INTERVALS)).float())
        self.register_buffer("widening", torch.ones(ages, sensors))
        self.register_buffer("coupling", torch.ones(2))
        self.rank = min(sensors - 1, MOST_RANK)
        self.loading_weights = nn.Parameter(0.01 * torch.randn(hidden + width, 2 * sensors * self.rank))
        self.loading_bias = nn.Parameter(0.1 * torch.randn(2 * sensors * self.rank))
        with torch.no_grad():
            # The units start out remembering from a tick up to a quarter of the horizon, whatever the rate.
            keeping = self.weights()["state_bias"][hidden : 2 * hidden]
            keeping.copy_(torch.linspace(0, math.log(max(ages / 4, 2)), hidden))
            # Training starts from the linear model alone.
            self.out.weight.mul_(0.1)
            self.out.bias.zero_()

    def spread(self, features: Tensor, age: Tensor) -> Spread:
        far = look_up(self.far_share, age)
        near_centre, far_centre, near_scale, far_scale = self.out(features).chunk(4, -1)
        log_scale = torch.lerp(near_scale, far_scale, far).clamp(-LOG_SCALE_LIMIT, LOG_SCALE_LIMIT)
        scale = log_scale.exp() * look_up(self.widening, age)
        return Spread(torch.lerp(near_centre, far_centre, far), scale, self._freedom(far))

    def loadings(self, features: Tensor, age: Tensor) -> Tensor:
        """(..., S, rank), as in `softgate.edge.model.correlation`."""
        out = (features @ self.loading_weights + self.loading_bias) * self._coupling_by_column()
        near, far = out.unflatten(-1, (2, age.shape[-1], self.rank)).unbind(-3)
        return torch.lerp(near, far, look_up(self.far_share, age)[..., None]).clamp(
            -LOADING_LIMIT, LOADING_LIMIT
        )

    def _coupling_by_column(self) -> Tensor:
        return self.coupling.repeat_interleave(len(self.loading_bias) // 2)

    def _freedom(self, far: Tensor) -> Tensor:
        near_tails, far_tails = self.tails.exp().chunk(2)
        return _FEWEST_FREEDOM + torch.lerp(near_tails, far_tails, far)

    def freedom_by_age(self) -> Tensor:
        return self._freedom(self.far_share)

    @torch.no_grad()
    def take_up(self, network: Network) -> None:
        """The inverse of `to_network`, except for the widening and the loadings, which training sets anew."""
        for name, weights in self.weights().items():
            weights.copy_(torch.from_numpy(getattr(network, name)))
        far, excess = network.far_share, network.freedom - _FEWEST_FREEDOM
        slope = (excess[-1] - excess[0]) / np.maximum(far[-1] - far[0], 1e-9)
        ends = np.r_[excess[0] - slope * far[0], excess[0] + slope * (1 - far[0])]
        self.tails.copy_(torch.from_numpy(np.log(np.maximum(ends, 1e-6))))

    def to_network(self) -> Network:
        return Network(
            **{name: to_array(each) for name, each in self.weights().items()},
            far_share=to_array(self.far_share.double()),
            widening=to_array(self.widening.double()),
            freedom=to_array(self.freedom_by_age().double()),
            loading_weights=to_array(self.loading_weights * self._coupling_by_column()),
            loading_bias=to_array(self.loading_bias * self._coupling_by_column()),
        )


def look_up(table: Tensor, age: Tensor) -> Tensor:
    """Each sensor's entry in a table (horizon + 1, S), for ages (..., S)."""
    return table.gather(0, age.reshape(-1, age.shape[-1]).long()).reshape(age.shape)


def to_array(tensor: Tensor) -> NDArray:
    return tensor.detach().cpu().contiguous().numpy().copy()


class Encoded(NamedTuple):
    """One row for each tick."""

    inputs: Tensor
    state: Tensor
    target: Tensor
    """In the linear model's typical errors; 0 where it is not `present`."""
    present: Tensor
    age: Tensor

    def rows(self, index: Tensor | slice) -> "Encoded":
        return Encoded(*(each[index] for each in self))


def chunk_length(linear: LinearModel) -> int:
    """How far gradients reach back. The linear model carries the long memory, so this can be short."""
    return min(_CHUNK_TICKS, len(linear.error) + len(linear.error) // 3)


def encode(backbone: Backbone, chunk: Chunk, state: Tensor | None) -> tuple[Encoded, Tensor]:
    """One chunk, from the state (1, streams, hidden) that the last one left."""
    device = backbone.tails.device
    inputs, target, age, restarted = (torch.from_numpy(a).to(device) for a in (*chunk.ticks, chunk.restarted))
    states, last = backbone.gru(inputs, None if state is None else state.detach() * ~restarted[:, None])
    present = target.isfinite()
    return Encoded(*(a.flatten(0, 1) for a in (inputs, states, target.nan_to_num(), present, age))), last


def sample_chunks(linear: LinearModel, episodes: Sequence[Episode], ticks: int, seed: int) -> list[Chunk]:
    """About `ticks` ticks, in streams that run for several horizons and are masked only once they have settled."""
    length = chunk_length(linear)
    count = max(4, 12 * len(linear.error) // length)
    return list(
        islice(chunks(linear, episodes, max(4, ticks // (count * length)), length, seed, True), count)
    )


@torch.no_grad()
def encode_all(backbone: Backbone, sample: Sequence[Chunk]) -> Encoded:
    """The ticks of consecutive chunks in which there is something to score."""
    parts, state = [], None
    for chunk in sample:
        encoded, state = encode(backbone, chunk, state)
        parts.append(encoded.rows(encoded.present.any(-1)))
    return Encoded(*map(torch.cat, zip(*parts, strict=True)))
