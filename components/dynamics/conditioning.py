"""Teaching a healthy model what wear looks like. Its own weights stay as they are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
import torch
from torch import Tensor

from softgate.components.augmentation.copies import Copies
from softgate.components.augmentation.runs import Truth, WornRun
from softgate.components.dynamics.backbone import to_array
from softgate.components.dynamics.settings import ConditioningSettings
from softgate.components.dynamics.threads import one_thread
from softgate.components.dynamics.training import Lesson, Plan, Progress, teach
from softgate.components.dynamics.wear_examples import Examples, copy_examples, joined, recorded_examples
from softgate.components.dynamics.wear_heads import EffectHead, Head, SignatureHead
from softgate.edge.faults import STIFFNESS, Fault
from softgate.edge.model import Model, WearModel

_HELD_OUT_EVERY = 10
_MOST_HELD_OUT = 8000
_BATCH = 512
_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 0.1
_STEPS_A_STRETCH, _STEPS = 3, (250, 4000)
_SIZE_FLOOR = 0.02  # of a fault's largest
_DOUBT: dict[Truth, float] = {"recorded": 0.15, "twin": 0.15, "augmentation": 0.35}
"""How wrong a source of truth may itself be about the size of an effect."""

Batch = Sequence[Tensor]


class _HeadLesson(Lesson):
    """The loss is the share of each fault's effect that is left unexplained, averaged over faults."""

    model: Head
    energy: Tensor

    def __init__(self, kind: type[SignatureHead | EffectHead], parts: list[Examples], plan: Plan) -> None:
        held = range(len(parts) - 1, 0, -_HELD_OUT_EVERY)
        fitting = [torch.from_numpy(a) for a in joined([p for i, p in enumerate(parts) if i not in held])]
        held_out = [torch.from_numpy(a) for a in joined([parts[i] for i in held] or parts)]
        features, severity, target, weight = (each[:: len(each) // 50_000 + 1] for each in fitting)
        scaled = target * Head.emphasis(severity)[..., None]
        size = scaled.square().nanmean(0).nan_to_num().sqrt()
        super().__init__(
            kind(features.shape[1], size.maximum(_SIZE_FLOOR * size.amax(1, keepdim=True))), plan
        )
        energy = (target * kind.emphasis(severity)[..., None] * weight[:, None]).square().nansum(-1).mean(0)
        self.register_buffer("energy", energy.clamp(min=1e-12))
        self.fitting, self.held_out = fitting, [each[:: len(each) // _MOST_HELD_OUT + 1] for each in held_out]

    def unexplained(self, batch: Batch, silent: bool = False) -> Tensor:
        """(F,); `silent` scores a head that says nothing."""
        features, severity, target, weight = (each.to(self.device) for each in batch)
        miss = target.nan_to_num() - (0.0 if silent else self.model(features, severity))
        weights = target.isfinite() * weight[:, None] * self.model.emphasis(severity)[..., None]
        return (miss * weights).square().sum(-1).mean(0) / self.energy

    def held_out_shares(self) -> Tensor:
        return (self.unexplained(self.held_out) + 1e-9) / (
            self.unexplained(self.held_out, silent=True) + 1e-9
        )

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        loss = self.unexplained(batch).mean()
        return {"loss": loss, "shown": loss.detach()}

    def held_out_loss(self) -> Tensor:
        return self.held_out_shares().mean()

    def batches(self, seed: int) -> Iterator[Batch]:
        generator = torch.Generator().manual_seed(self.own_seed(seed))
        for _ in count():
            rows = torch.randint(len(self.fitting[0]), (self.own_share(_BATCH),), generator=generator)
            yield [each[rows] for each in self.fitting]


def _plan(settings: ConditioningSettings, stretches: int) -> Plan:
    steps = settings.steps or min(max(_STEPS_A_STRETCH * stretches, _STEPS[0]), _STEPS[1])
    return Plan(
        steps, _LEARNING_RATE, _WEIGHT_DECAY, settings.accelerator, settings.devices, settings.strategy
    )


def _teaches(run: WornRun, copies: Copies) -> bool:
    """A label that leaves out the part, or the sign of a change in stiffness, would contradict the copies."""
    if run.fault in copies.truths:
        return run.fault.kind != STIFFNESS or run.severity is not None
    return run.fault.part is not None or all(fault.kind != run.fault.kind for fault in copies.truths)


def condition(
    model: Model,
    copies: Copies,
    recorded: Sequence[WornRun],
    settings: ConditioningSettings,
    seed: int,
    progress: Progress,
) -> Model:
    """The model with its wear heads. With no faults to learn, it is left as it is."""
    recorded = [run for run in recorded if _teaches(run, copies)]
    truths: dict[Fault, Truth] = copies.truths | {run.fault: "recorded" for run in recorded}
    faults, rng = tuple(truths), np.random.default_rng(seed)
    examples = [copy_examples(model, stretch, len(faults), rng) for stretch in copies]
    for run in recorded:
        examples += recorded_examples(model, run, faults.index(run.fault), len(faults), rng)
    if not examples:
        return model
    near, far = map(list, zip(*examples, strict=True))
    plan = _plan(settings, len(examples))
    with one_thread():
        torch.manual_seed(seed)
        lesson = _HeadLesson(SignatureHead, near, plan)
        teach(lesson, partial(lesson.batches, seed), lambda point, steps: progress(point, 2 * steps))
        assert isinstance(lesson.model, SignatureHead)
        signatures = lesson.model.to_signatures()

        lesson = _HeadLesson(EffectHead, far, plan)
        teach(
            lesson,
            partial(lesson.batches, seed),
            lambda point, steps: progress(point._replace(step=steps + point.step), 2 * steps),
        )
        assert isinstance(lesson.model, EffectHead)
        left = to_array(lesson.held_out_shares()).astype(np.float64).clip(max=0.8)
        effects = lesson.model.to_effects(
            np.sqrt(left / (1 - left) + [_DOUBT[truths[f]] ** 2 for f in faults])
        )
    return replace(model, wear=WearModel(faults, signatures, effects))
