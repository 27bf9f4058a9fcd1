"""Teaching a healthy model what wear looks like. Its own weights stay as they are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from softgate.components.augmentation.copies import Copies
from softgate.components.augmentation.runs import Truth, WornRun, split_worn_runs
from softgate.components.compute.mapping import Mapper, in_turn
from softgate.components.dynamics.backbone import to_array
from softgate.components.dynamics.settings import ConditioningSettings
from softgate.components.dynamics.threads import one_thread
from softgate.components.dynamics.training import Lesson, Plan, Progress, teach
from softgate.components.dynamics.wear_examples import (
    Examples,
    effect_examples,
    joined,
    recorded_examples,
    signature_examples,
)
from softgate.components.dynamics.wear_heads import EffectHead, Head, SignatureHead
from softgate.edge.effects import Effects
from softgate.edge.faults import STIFFNESS, Fault
from softgate.edge.model import Model, WearModel
from softgate.edge.signatures import Signatures

_HELD_OUT_EVERY = 10
_MOST_HELD_OUT = 8000
_BATCH = 512
_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 0.1
_STEPS_A_STRETCH, _STEPS = 3, (250, 4000)
_SIZE_FLOOR = 0.02  # of a fault's largest
_DOUBT: dict[Truth, float] = {"recorded": 0.15, "twin": 0.15, "augmentation": 0.35}
"""How wrong a source of truth may itself be about the size of an effect."""

Batch = Sequence[Tensor]
Kind = type[SignatureHead | EffectHead]


class _HeadLesson(Lesson):
    """The loss is the share of each fault's effect that is left unexplained, averaged over faults."""

    model: Head
    energy: Tensor

    def __init__(self, kind: Kind, parts: list[Examples], plan: Plan) -> None:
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


def _teaches(run: WornRun, copies: Copies, near: bool) -> bool:
    """A label that leaves out the sign of a change in stiffness would contradict the copies.

    One that leaves out the part is a fault of its own, with no signature: that would vie with those of the parts.
    Alarms take its name from the control charts' patterns.
    """
    if run.fault in copies.truths:
        return run.fault.kind != STIFFNESS or run.severity is not None
    partless = run.fault.part is None and any(fault.kind == run.fault.kind for fault in copies.truths)
    return not (near and partless)


def _quiet(*_: object) -> None:
    """Only one of the heads that train side by side shows its progress."""


def _learn(kind: Kind, parts: list[Examples], plan: Plan, seed: int, progress: Progress) -> _HeadLesson:
    torch.manual_seed(seed)
    lesson = _HeadLesson(kind, parts, plan)
    teach(lesson, partial(lesson.batches, seed), progress)
    return lesson


class _Job(NamedTuple):
    kind: Kind
    model: Model
    recorded: Sequence[WornRun]
    progress: Progress


def condition(
    model: Model,
    fold_models: Sequence[Model],
    copies: Copies,
    recorded: Sequence[WornRun],
    settings: ConditioningSettings,
    seed: int,
    progress: Progress,
    mapper: Mapper = in_turn,
) -> list[Model]:
    """The model with its wear heads, and then each fold's. With no faults to learn, they are left as they are.

    A fold's model learns its signatures without its share of the recorded runs. Nothing asks it what if.
    """
    taught = [run for run in recorded if _teaches(run, copies, near=False)]
    truths: dict[Fault, Truth] = copies.truths | {run.fault: "recorded" for run in taught}
    faults = tuple(truths)

    def learn(job: _Job) -> Signatures | Effects | None:
        rng, near = np.random.default_rng(seed), job.kind is SignatureHead
        draw = signature_examples if near else effect_examples
        parts = [draw(job.model, stretch, len(faults), rng) for stretch in copies]
        for run in filter(partial(_teaches, copies=copies, near=near), job.recorded):
            parts += recorded_examples(job.model, run, faults.index(run.fault), len(faults), near, rng)
        if not parts:
            return None
        with one_thread():
            lesson = _learn(job.kind, parts, _plan(settings, len(parts)), seed, job.progress)
            if isinstance(lesson.model, SignatureHead):
                return lesson.model.to_signatures()
            assert isinstance(lesson.model, EffectHead)
            left = to_array(lesson.held_out_shares()).astype(np.float64).clip(max=0.8)
        return lesson.model.to_effects(np.sqrt(left / (1 - left) + [_DOUBT[truths[f]] ** 2 for f in faults]))

    shares = split_worn_runs(recorded, len(fold_models))
    jobs = [_Job(EffectHead, model, taught, progress), _Job(SignatureHead, model, taught, _quiet)]
    jobs += [
        _Job(SignatureHead, each, learned, _quiet)
        for each, (learned, _) in zip(fold_models, shares, strict=True)
    ]
    effects, own, *others = mapper(learn, jobs) if faults else (None, None)
    if not (isinstance(effects, Effects) and isinstance(own, Signatures)):
        return [model, *fold_models]
    silent = Signatures(*(0 * each for each in own))
    heads = [own, *(each if isinstance(each, Signatures) else silent for each in others)]
    return [
        replace(each, wear=WearModel(faults, head, effects))
        for each, head in zip((model, *fold_models), heads, strict=True)
    ]
