"""What the teacher's training and the student's share: the streams of ticks, and the loss on held-out logs."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from softgate.components.dynamics.backbone import Backbone, Spread
from softgate.components.dynamics.encoding import Encoded, chunk_length, encode, encode_all, sample_chunks
from softgate.components.dynamics.folds import Fold
from softgate.components.dynamics.objective import correlation_loss, reading_loss
from softgate.components.dynamics.streams import Chunk, chunks
from softgate.components.dynamics.training import Course, Lesson, Plan, Progress, teach
from softgate.components.dynamics.widening import measure_misses, widening_for
from softgate.edge.prior import Prior

_CHECKING_TICKS = 10_000
_FEWEST_STREAMS = 16
_JOINT_TICKS = 512


class StreamLesson(Lesson):
    """Trains `model`, of which `backbone` is a part or the whole. The fold may hold nothing out."""

    def __init__(
        self, model: nn.Module, backbone: Backbone, prior: Prior, fold: Fold, plan: Plan, seed: int
    ) -> None:
        super().__init__(model, plan)
        self.backbone, self.prior, self.fold, self.seed = backbone, prior, fold, seed
        self.generator = torch.Generator().manual_seed(seed)
        self._checking = sample_chunks(prior, fold.held_out, _CHECKING_TICKS, seed) if fold.held_out else []
        self._carried: Tensor | None = None

    def take_rank(self, rank: int) -> None:
        super().take_rank(rank)
        if rank:
            self.generator.manual_seed(self.own_seed(self.seed))

    def encode(self, chunk: Chunk) -> Encoded:
        ticks, self._carried = encode(self.backbone, chunk, self._carried)
        return ticks

    def joint_rows(self, ticks: Encoded) -> Tensor:
        """Neighbouring ticks say much the same of the joint distribution, so it gets a few with many readings."""
        chances = ticks.present.sum(-1).cpu() + 1e-6
        count = min(self.own_share(_JOINT_TICKS), len(chances))
        return torch.multinomial(chances, count, generator=self.generator).to(self.device)

    def joint_loss(self, features: Tensor, spread: Spread, ticks: Encoded, targets: Tensor) -> Tensor:
        """Of `targets` (..., ticks, S). It moves the loadings alone."""
        loadings = self.backbone.loadings(features.detach(), ticks.age)
        return correlation_loss(loadings, spread.deviate(targets).detach(), ticks.present).mean()

    def held_out_loss(self) -> Tensor:
        """As it will be once widened, so that overconfidence which is mended later does not count."""
        if not self._checking:
            return super().held_out_loss()
        backbone, ticks = self.backbone, encode_all(self.backbone, self._checking)
        misses = measure_misses(backbone, ticks, sum(map(len, self.fold.held_out)))
        backbone.widening.copy_(torch.from_numpy(widening_for([misses], len(self.prior.error) - 1)))
        spread = backbone.spread(backbone.features(ticks.inputs, ticks.state), ticks.age)
        backbone.widening.fill_(1.0)
        return reading_loss(backbone, spread, ticks)

    def run(self, batch_ticks: int, progress: Progress) -> Course:
        return teach(self, partial(self._batches, batch_ticks), progress)

    def _batches(self, batch_ticks: int) -> Iterator[Chunk]:
        length, fitting = chunk_length(self.prior), self.fold.fitting
        streams = min(max(batch_ticks // length, 1), max(_FEWEST_STREAMS, sum(map(len, fitting)) // length))
        return chunks(self.prior, fitting, self.own_share(streams), length, self.own_seed(self.seed))
