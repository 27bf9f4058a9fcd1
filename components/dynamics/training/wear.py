"""Training the two wear heads on a healthy model, whose own weights stay as they are.

A worn copy's target is its residual minus that of the same rows without wear, so the robot's noise and the student's
own errors cancel. A recorded run has no healthy counterpart, so its target is the residual itself.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from softgate.components.augmentation.samples import Copies, Stretch
from softgate.components.augmentation.worn_runs import Truth, WornRun, split_worn_runs
from softgate.components.compute.workers import Mapper, in_turn
from softgate.components.dynamics.networks.backbone import to_array
from softgate.components.dynamics.networks.wear_heads import EffectHead, Head, SignatureHead
from softgate.components.dynamics.settings import ConditioningSettings
from softgate.components.dynamics.training.trainer import Progress, TrainingModule, TrainingPlan, train_module
from softgate.components.logs.episodes import Episode
from softgate.components.threads import one_thread
from softgate.edge.faults import STIFFNESS, Fault
from softgate.edge.model.linear import InputHistory, new_input_history
from softgate.edge.model.network import Activations, new_activations
from softgate.edge.model.offline import Observation, observe
from softgate.edge.model.student import Model, WearModel
from softgate.edge.model.wear_heads import WILDEST, Effects, Signatures, clock

_ROWS = 64  # from each stretch: neighbouring ticks say much the same
_RECORDED_STRETCHES = 200

State = tuple[InputHistory, Activations]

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


class Examples(NamedTuple):
    """F faults and S sensors."""

    features: NDArray[np.float32]
    """(rows, features)"""
    severity: NDArray[np.float32]
    """(rows, F)"""
    target: NDArray[np.float32]
    """(rows, F, S); NaN where nothing is known"""
    weight: NDArray[np.floating]
    """(rows, S) multiplies the error before it is squared"""


def joined(parts: Sequence[Examples]) -> Examples:
    return Examples(*(np.concatenate(each, dtype=np.float32) for each in zip(*parts, strict=True)))


def _observe(model: Model, state: State, episode: Episode, rows: slice, masked: bool = False) -> Observation:
    return observe(
        model.linear, model.network, state, episode.sensors[rows], episode.last_commands[rows], masked
    )


def _branch(model: Model, state: State, episode: Episode, rows: slice, masked: bool = False) -> Observation:
    return _observe(model, copy.deepcopy(state), episode, rows, masked)


def _open_loop(model: Model, state: State, episode: Episode, start: int, mask_from: int) -> Observation:
    """A forecast to the episode's end, from a branch that has seen the rows from `start` to `mask_from`."""
    state = copy.deepcopy(state)
    _observe(model, state, episode, slice(start, mask_from))
    return _observe(model, state, episode, slice(mask_from, None), masked=True)


def _pick(seen: Observation, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Rows at random, and mostly those in which the rarest sensors were read."""
    present = np.isfinite(seen.miss)
    chances = (present / np.maximum(present.sum(axis=0), 1)).sum(axis=1)
    count = min(count, int(np.count_nonzero(chances)))
    return rng.choice(len(chances), count, False, chances / chances.sum()) if count else np.arange(0)


def _near(seen: Observation, rows: NDArray[np.intp], severity: NDArray, change: NDArray) -> Examples:
    """`change` is (rows, F, S) in standard deviations. Targets are in typical errors, and weighted by the scale."""
    limit = WILDEST * seen.scale[rows, None]
    target = change.clip(-limit, limit) / seen.unit[rows, None]
    severity = np.broadcast_to(severity, target.shape[:2])
    return Examples(seen.features[rows], severity, target, seen.unit[rows] / seen.scale[rows])


def _far(
    seen: Observation, rows: NDArray[np.intp], horizon: int, severity: NDArray, change: NDArray
) -> Examples:
    features = np.c_[seen.features[rows], clock(rows + 1, horizon)]
    return Examples(
        features, np.broadcast_to(severity, change.shape[:2]), change, np.ones_like(seen.unit[rows])
    )


def _at_onset(model: Model, stretch: Stretch, faults: int) -> tuple[State, Episode, list[Episode], NDArray]:
    """The model's state, the healthy rows, each worn copy, and the severities. The stretch's faults come first."""
    sensors, state = len(model.sensors), (new_input_history(model.linear), new_activations(model.network))
    healthy = stretch.episode(sensors)
    copies = [stretch.episode(sensors, k) for k in range(len(stretch.severity))]
    _observe(model, state, healthy, slice(stretch.onset))
    return state, healthy, copies, np.pad(stretch.severity, (0, faults - len(copies)), constant_values=1.0)


def signature_examples(model: Model, stretch: Stretch, faults: int, rng: np.random.Generator) -> Examples:
    """Examples of wear that has long been there."""
    sensors, onset = len(model.sensors), stretch.onset
    state, healthy, copies, severity = _at_onset(model, stretch, faults)
    settled = (onset + len(healthy) + 1) // 2  # by then the jolt of switching on has passed
    well, *worn = (_open_loop(model, state, each, onset, settled) for each in (healthy, *copies))
    rows = _pick(well, _ROWS, rng)
    change = np.full((len(rows), faults, sensors), np.nan)
    change[:, : len(worn)] = np.stack([each.miss[rows] - well.miss[rows] for each in worn], axis=1)
    # Each row's features come from a copy drawn at random, so that no wear changes what the head expects of another.
    choices = np.stack([each.features[rows] for each in (well, *worn)])
    features = choices[rng.integers(len(choices), size=len(rows)), np.arange(len(rows))]
    return _near(well, rows, severity, change)._replace(features=features)


def effect_examples(model: Model, stretch: Stretch, faults: int, rng: np.random.Generator) -> Examples:
    """Examples of wear that has just begun."""
    sensors, horizon, onset = len(model.sensors), len(model.linear.error) - 1, stretch.onset
    state, healthy, copies, severity = _at_onset(model, stretch, faults)
    ahead = slice(onset, onset + horizon)
    well, far = _branch(model, state, healthy, ahead, masked=True), []
    rows = _pick(well, _ROWS, rng)
    shared = np.full((len(rows), faults, sensors), np.nan)
    for k, each in enumerate(copies):
        if np.array_equal(each.commands, healthy.commands):
            moved = (each.sensors - healthy.sensors)[ahead][rows] / model.linear.spread[:sensors]
            shared[:, k] = np.where(np.isnan(well.miss[rows]), np.nan, moved)
        else:
            seen, few = _branch(model, state, each, ahead, masked=True), rng.permutation(rows)[: _ROWS // 4]
            change = np.full((len(few), faults, sensors), np.nan)
            change[:, k] = seen.miss[few] - well.miss[few]
            far.append(_far(seen, few, horizon, severity, change))
    return joined([*far, _far(well, rows, horizon, severity, shared)])


def severity_of(run: WornRun) -> NDArray[np.float64]:
    """The severity at each tick.

    If the label has neither a severity nor a limit, wear with an onset is taken to reach the limit at the run's end,
    and wear that was there from the first row is taken to be at the limit.
    """
    since = np.arange(run.ticks, dtype=np.float64) - run.onset
    if run.severity is not None or (run.limit is None and run.onset == 0):
        return np.where(since >= 0, 1.0 if run.severity is None else run.severity, 0.0)
    return since.clip(min=0) / max((run.ticks if run.limit is None else run.limit) - run.onset, 1)


def recorded_examples(
    model: Model, run: WornRun, fault: int, faults: int, near: bool, rng: np.random.Generator
) -> Iterator[Examples]:
    """A recorded run's examples: for the signature head if `near`, and else for the effect head."""
    horizon, severities, first = len(model.linear.error) - 1, severity_of(run), 0
    step = max(horizon, (run.ticks - run.onset) // _RECORDED_STRETCHES)

    for episode in run.episodes:
        state = new_input_history(model.linear), new_activations(model.network)
        lead = min(horizon, len(episode) // 3)
        _observe(model, state, episode, slice(lead))
        for start in range(lead, len(episode), step):
            seen = _branch(model, state, episode, slice(start, start + horizon), masked=True)
            _observe(model, state, episode, slice(start, start + step))
            severity = severities[first + start : first + start + len(seen.miss), None]
            if severity[0] != 0:
                rows = _pick(seen, _ROWS, rng)
                change = np.where(np.arange(faults)[:, None] == fault, seen.miss[rows, None], np.nan)
                own = severity[rows]
                yield _near(seen, rows, own, change) if near else _far(seen, rows, horizon, own, change)
        first += len(episode)


class _HeadModule(TrainingModule):
    """The loss is the share of each fault's effect that is left unexplained, averaged over faults."""

    model: Head
    energy: Tensor

    def __init__(self, kind: Kind, parts: list[Examples], plan: TrainingPlan) -> None:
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
        """(F,); `silent` scores a head that predicts no effect."""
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


def _plan(settings: ConditioningSettings, stretches: int) -> TrainingPlan:
    steps = settings.steps or min(max(_STEPS_A_STRETCH * stretches, _STEPS[0]), _STEPS[1])
    return TrainingPlan(
        steps, _LEARNING_RATE, _WEIGHT_DECAY, settings.accelerator, settings.devices, settings.strategy
    )


def _teaches(run: WornRun, copies: Copies, near: bool) -> bool:
    """Whether a head may learn from the run. A stiffness label with no sign could contradict the copies.

    A label with no part is a fault of its own, and gets no signature, which would compete with those of the parts.
    Alarms name it from the control charts' patterns.
    """
    if run.fault in copies.truths:
        return run.fault.kind != STIFFNESS or run.severity is not None
    partless = run.fault.part is None and any(fault.kind == run.fault.kind for fault in copies.truths)
    return not (near and partless)


def _quiet(*_: object) -> None:
    """Only one of the heads that train side by side shows its progress."""


def _learn(
    kind: Kind, parts: list[Examples], plan: TrainingPlan, seed: int, progress: Progress
) -> _HeadModule:
    torch.manual_seed(seed)
    module = _HeadModule(kind, parts, plan)
    train_module(module, partial(module.batches, seed), progress)
    return module


class _Job(NamedTuple):
    name: str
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
    checkpoints: Path | None = None,
) -> list[Model]:
    """The model with its wear heads, and then each fold's. With no faults to learn, they are left as they are.

    A fold's model learns its signatures without its share of the recorded runs. It makes no what-if forecasts, so
    it gets no effect head of its own. Each training goes on from what the same call has left in `checkpoints`.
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
            plan = _plan(settings, len(parts)).kept_in(checkpoints, job.name)
            module = _learn(job.kind, parts, plan, seed, job.progress)
            if isinstance(module.model, SignatureHead):
                return module.model.to_signatures()
            assert isinstance(module.model, EffectHead)
            left = to_array(module.held_out_shares()).astype(np.float64).clip(max=0.8)
        return module.model.to_effects(np.sqrt(left / (1 - left) + [_DOUBT[truths[f]] ** 2 for f in faults]))

    shares = split_worn_runs(recorded, len(fold_models))
    jobs = [
        _Job("effects", EffectHead, model, taught, progress),
        _Job("signatures", SignatureHead, model, taught, _quiet),
    ]
    jobs += [
        _Job(f"fold-{index}", SignatureHead, each, learned, _quiet)
        for index, (each, (learned, _)) in enumerate(zip(fold_models, shares, strict=True))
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
