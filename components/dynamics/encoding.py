"""Running a backbone's GRU over streams of ticks."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from softgate.components.dynamics.backbone import Backbone
from softgate.components.dynamics.streams import Chunk, chunks
from softgate.components.logs.episodes import Episode
from softgate.edge.prior import Prior

_CHUNK_TICKS = 48


class Encoded(NamedTuple):
    """One row for each tick."""

    inputs: Tensor
    state: Tensor
    target: Tensor
    """In the prior's typical errors; 0 where it is not `present`."""
    present: Tensor
    age: Tensor

    def rows(self, index: Tensor | slice) -> "Encoded":
        return Encoded(*(each[index] for each in self))


def chunk_length(prior: Prior) -> int:
    """How far gradients reach back. The prior carries the long memory, so this can be short."""
    return min(_CHUNK_TICKS, len(prior.error) + len(prior.error) // 3)


def encode(backbone: Backbone, chunk: Chunk, state: Tensor | None) -> tuple[Encoded, Tensor]:
    """One chunk, from the state (1, streams, hidden) that the last one left."""
    device = backbone.tails.device
    inputs, target, age, restarted = (torch.from_numpy(a).to(device) for a in (*chunk.ticks, chunk.restarted))
    states, last = backbone.gru(inputs, None if state is None else state.detach() * ~restarted[:, None])
    present = target.isfinite()
    return Encoded(*(a.flatten(0, 1) for a in (inputs, states, target.nan_to_num(), present, age))), last


def sample_chunks(prior: Prior, episodes: Sequence[Episode], ticks: int, seed: int) -> list[Chunk]:
    """About `ticks` ticks, in streams that run for several horizons and go dark only once they have settled."""
    length = chunk_length(prior)
    count = max(4, 12 * len(prior.error) // length)
    return list(islice(chunks(prior, episodes, max(4, ticks // (count * length)), length, seed, True), count))


@torch.no_grad()
def encode_all(backbone: Backbone, sample: Sequence[Chunk]) -> Encoded:
    """The ticks of consecutive chunks in which there is something to score."""
    parts, state = [], None
    for chunk in sample:
        encoded, state = encode(backbone, chunk, state)
        parts.append(encoded.rows(encoded.present.any(-1)))
    return Encoded(*map(torch.cat, zip(*parts, strict=True)))
