"""What the teacher's training and the student's share: the streams of ticks, and the held-out tenth."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from softgate.components.dynamics.backbone import Backbone
from softgate.components.dynamics.encoding import Encoded, chunk_length, encode, encode_all, sample_chunks
from softgate.components.dynamics.holdout import Division
from softgate.components.dynamics.objective import reading_loss, widen
from softgate.components.dynamics.streams import Chunk, chunks
from softgate.components.dynamics.training import CurvePoint, Lesson, Plan, Progress, teach
from softgate.edge.prior import Prior

_CHECKING_TICKS = 20_000
_WIDENING_TICKS = 80_000
_FEWEST_STREAMS = 16
_FLOW_TICKS = 512


class StreamLesson(Lesson):
    """Trains `model`, of which `backbone` is a part or the whole."""

    def __init__(
        self, model: nn.Module, backbone: Backbone, prior: Prior, division: Division, plan: Plan, seed: int
    ) -> None:
        super().__init__(model, plan)
        self.backbone, self.prior, self.division, self.seed = backbone, prior, division, seed
        self.generator = torch.Generator().manual_seed(seed)
        self._checking = sample_chunks(prior, division.held_out, _CHECKING_TICKS, seed)
        self._carried: Tensor | None = None

    def take_rank(self, rank: int) -> None:
        super().take_rank(rank)
        if rank:
            self.generator.manual_seed(self.own_seed(self.seed))

    def encode(self, chunk: Chunk) -> Encoded:
        ticks, self._carried = encode(self.backbone, chunk, self._carried)
        return ticks

    def flow_rows(self, ticks: Encoded) -> Tensor:
        """Neighbouring ticks tell the flow much the same, so it gets a few, mostly those with many readings."""
        chances = ticks.present.sum(-1).cpu() + 1e-6
        count = min(self.own_share(_FLOW_TICKS), len(chances))
        return torch.multinomial(chances, count, generator=self.generator).to(self.device)

    def held_out_loss(self) -> Tensor:
        """As it will be once widened, so that overconfidence which is mended later does not count."""
        backbone, ticks = self.backbone, self._widen(self._checking)
        spread = backbone.spread(backbone.features(ticks.inputs, ticks.state), ticks.age)
        backbone.widening.fill_(1.0)
        return reading_loss(backbone, spread, ticks)

    def run(self, batch_ticks: int, progress: Progress) -> list[CurvePoint]:
        """Train, and leave the backbone widened."""
        curve = teach(self, partial(self._batches, batch_ticks), progress)
        self._widen(sample_chunks(self.prior, self.division.held_out, _WIDENING_TICKS, self.seed))
        return curve

    def _batches(self, batch_ticks: int) -> Iterator[Chunk]:
        length, fitting = chunk_length(self.prior), self.division.fitting
        streams = min(batch_ticks // length, max(_FEWEST_STREAMS, sum(map(len, fitting)) // length))
        return chunks(self.prior, fitting, self.own_share(streams), length, self.own_seed(self.seed))

    def _widen(self, sample: list[Chunk]) -> Encoded:
        ticks = encode_all(self.backbone, sample)
        widen(self.backbone, ticks, sum(map(len, self.division.held_out)))
        return ticks
