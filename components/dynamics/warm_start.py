"""Training that starts from a bundle, with the benchmark's energy score as its objective.

A bundle holds the student alone. So its network is tuned first, and a new flow is then fitted around it to make the
teacher that the benchmark compares it with.
"""

import numpy as np
import torch
from torch import Tensor

from softgate.components.dynamics.backbone import Backbone, Spread, look_up
from softgate.components.dynamics.encoding import Encoded, encode_all
from softgate.components.dynamics.holdout import divide
from softgate.components.dynamics.lessons import StreamLesson
from softgate.components.dynamics.objective import sensor_mean
from softgate.components.dynamics.settings import TeacherSettings
from softgate.components.dynamics.streams import Chunk
from softgate.components.dynamics.teacher import Teacher
from softgate.components.dynamics.threads import one_thread
from softgate.components.dynamics.training import CurvePoint, Plan, Progress
from softgate.components.logs.episodes import Corpus
from softgate.edge.errors import InputError
from softgate.edge.model import Model

_PAIRS = 4


def energy_loss(spread: Spread, ticks: Encoded, error: Tensor, generator: torch.Generator) -> Tensor:
    """E|X − y| − ½ E|X − X′| in spreads, without bias. `error` (horizon + 1, S) is the prior's typical one.

    Each tick is weighed by the inverse of its typical error, so that the next step counts as much as a far one. That
    weight owes nothing to the reading, so the score stays proper.
    """
    unit = look_up(error, ticks.age) * ticks.present
    freedom = spread.freedom.detach().cpu().double().numpy()
    rng = np.random.default_rng(int(torch.randint(2**31, (), generator=generator)))
    noise = torch.from_numpy(rng.standard_t(freedom, (2, _PAIRS, *freedom.shape))).to(unit)
    misses = unit * (spread.centre + spread.scale * noise - ticks.target)
    scores = misses.norm(dim=-1).mean((0, 1)) - 0.5 * (misses[0] - misses[1]).norm(dim=-1).mean(0)
    return (scores / unit.norm(dim=-1).clamp(min=1e-12)).sum() / ticks.present.any(-1).sum().clamp(min=1)


class _EnergyLesson(StreamLesson):
    def training_step(self, chunk: Chunk) -> dict[str, Tensor]:
        loss = self._energy(self.encode(chunk), self.generator)
        return {"loss": loss, "shown": loss.detach()}

    def held_out_loss(self) -> Tensor:
        return self._energy(
            encode_all(self.backbone, self._checking), torch.Generator().manual_seed(self.seed)
        )

    def _energy(self, ticks: Encoded, generator: torch.Generator) -> Tensor:
        spread = self.backbone.spread(self.backbone.features(ticks.inputs, ticks.state), ticks.age)
        return energy_loss(spread, ticks, torch.from_numpy(self.prior.error).to(ticks.target), generator)


class _FlowLesson(StreamLesson):
    model: Teacher

    def training_step(self, chunk: Chunk) -> dict[str, Tensor]:
        ticks = self.encode(chunk)
        loss = self._flow_loss(ticks.rows(self.flow_rows(ticks)), self.generator)
        return {"loss": loss, "shown": loss.detach()}

    def held_out_loss(self) -> Tensor:
        ticks = encode_all(self.backbone, self._checking)
        return self._flow_loss(ticks, torch.Generator().manual_seed(self.seed))

    def _flow_loss(self, ticks: Encoded, generator: torch.Generator) -> Tensor:
        features = self.backbone.features(ticks.inputs, ticks.state)
        spread = self.backbone.spread(features, ticks.age)
        residual = (ticks.target - spread.centre) / spread.scale
        return sensor_mean(self.model.flow.loss(residual, features, ticks.present, generator), ticks.present)


def _require_same_robot(start: Model, corpus: Corpus) -> None:
    theirs, ours = ((each.sensors, each.commands, each.rate_hz) for each in (start, corpus))
    if start.zero and corpus.zero and start.zero != corpus.zero:
        raise InputError(
            "params.yaml, field.start_from: that bundle's poses are measured from a mounting whose logs have left "
            "data/. Set it to null, to train from nothing."
        )
    if theirs != ours:
        raise InputError(
            f"params.yaml, field.start_from: that bundle has the sensors, commands and rate {theirs}, and the logs "
            f"have {ours}. Set it to null, to train from nothing."
        )


def tune(
    start: Model, corpus: Corpus, plan: Plan, settings: TeacherSettings, seed: int, progress: Progress
) -> tuple[Teacher, list[CurvePoint]]:
    """The teacher's backbone is the tuned student. The curve is of the energy score."""
    _require_same_robot(start, corpus)
    prior, network = start.prior, start.network
    division = divide(corpus, len(prior.error) - 1)
    with one_thread():
        torch.manual_seed(seed)
        teacher = Teacher(prior, len(network.state_weights), len(network.head_bias) // 2, settings.flow_steps)
        backbone: Backbone = teacher.backbone
        backbone.take_up(network)
        backbone.tails.requires_grad_(False)  # the draws carry no gradient to them
        curve = _EnergyLesson(backbone, backbone, prior, division, plan, seed).run(
            settings.batch_ticks, progress
        )
        backbone.requires_grad_(False).widening.fill_(1.0)
        plan = plan._replace(steps=2 * plan.steps, learning_rate=settings.learning_rate)
        _FlowLesson(teacher, backbone, prior, division, plan, seed).run(settings.batch_ticks, lambda *_: None)
    return teacher, curve
