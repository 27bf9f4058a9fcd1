"""Training in Lightning, at two temporal resolutions.

The first stage asks the network once in `stride` frames, on rollouts from the start that lengthen. The second asks it
in every frame, on short windows. Those start from the simulator's own states, at first the first stage's, so it
learns to go on from its own mistakes.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from softgate.components.dynamics.training.trainer import (
    CurvePoint,
    Progress,
    TrainingModule,
    TrainingPlan,
    train_module,
)
from softgate.components.scenes.capture.settings import NetworkSettings, TrainingSettings
from softgate.components.scenes.sequences import PreparedSequence, drive_of
from softgate.components.scenes.simulator.hierarchy import together
from softgate.components.scenes.simulator.integrator import State
from softgate.components.scenes.simulator.model import Simulator, Step
from softgate.components.scenes.splatting.losses import Photo, image_loss
from softgate.components.scenes.splatting.rendering import render

_UNIT_M, _NOISE_M = 0.01, 0.003
_IMAGE_WEIGHT, _MARGIN = 10.0, 8
_MATERIAL_RATE = 50.0  # times the network's: these few numbers have far to go
_WARM_UP_STEPS = 10
_MOST_GRADIENT_RATIO = 2.0
_REFINING = 0.4  # the second stage's share of the learning rate, after a first
_FIRST_SHARE = 0.3  # of a sequence, in the first rollouts


class _Window(NamedTuple):
    takes: list[int]
    starts: list[int]
    frames: int


class _Stage(TrainingModule):
    model: Simulator

    def __init__(
        self,
        model: Simulator,
        takes: Sequence[PreparedSequence],
        settings: TrainingSettings,
        steps: int,
        stride: int,
        seed: int,
        checkpoints: Path | None,
    ) -> None:
        rate = settings.learning_rate * (_REFINING if stride == 1 and settings.coarse_steps else 1.0)
        super().__init__(model, TrainingPlan(steps, rate, 0.01, "cpu", checkpoints=checkpoints))
        self.takes = takes
        self.settings = settings
        self.stride = stride
        self.rng = np.random.default_rng(seed)
        self.states: dict[int, State] = {}
        """Of all the sequences together, by frame."""
        self.ahead: _Window | None = None
        """The last window that was drawn. Lightning draws one ahead, from the generator that the steps use too."""
        self.first_step = 0

    def memory(self) -> dict[str, Any]:
        states = {at: tuple(state) for at, state in self.states.items()}
        return {"rng": self.rng.bit_generator.state, "states": states, "ahead": tuple(self.ahead or ())}

    def recall(self, memory: dict[str, Any]) -> None:
        self.rng.bit_generator.state = memory["rng"]
        self.states = {at: State(*state) for at, state in memory["states"].items()}
        self.ahead = _Window(*memory["ahead"])

    def batches_after(self, steps: int, batches: Iterable[Any]) -> Iterable[Any]:
        self.first_step = steps + 1
        return chain([self.ahead], batches)

    def configure_optimizers(self) -> Any:
        rate, steps = self.plan.learning_rate, self.plan.steps
        material = {
            "params": self.model.material.parameters(),
            "lr": _MATERIAL_RATE * rate,
            "weight_decay": 0.0,
        }
        groups: list[dict[str, Any]] = [{"params": self.model.network.parameters()}, material]
        optimizer = torch.optim.AdamW(
            groups, rate, (0.9, 0.98), weight_decay=self.plan.weight_decay, fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1.0, (step + 1) / _WARM_UP_STEPS) * (1 - step / steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def windows(self, from_the_start: bool) -> Iterator[_Window]:
        longest, window = max(map(len, self.takes)) - 1, self.settings.window
        for step in count(self.first_step):
            takes = np.resize(
                self.rng.permutation(len(self.takes)), min(self.settings.batch, len(self.takes))
            ).tolist()
            if from_the_start:
                share = min(_FIRST_SHARE + 1.5 * step / self.plan.steps, 1.0)
                self.ahead = _Window(takes, [0] * len(takes), max(round(share * longest), 1))
            else:
                usable = (
                    [f for f in self.states if f <= max(len(self.takes[k]) - window // 2, 1) - 1]
                    for k in takes
                )
                self.ahead = _Window(takes, [int(self.rng.choice(own)) for own in usable], window)
            yield self.ahead

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        return batch

    def training_step(self, window: _Window) -> dict[str, Tensor]:
        takes = [self.takes[k] for k in window.takes]
        body, size = together([each.body for each in takes]), len(takes[0].body.floor)
        state = State.at_rest(body)
        if any(window.starts):
            own = [[f[k * size :][:size] for f in self.states[at]] for k, at in zip(*window[:2], strict=True)]
            state = State(*map(torch.cat, zip(*own, strict=True)))
        frames = np.arange(window.frames + 1)[:, None] + window.starts
        steps = dict(
            self.model.rollout(body, state, drive_of([each.action for each in takes], frames), self.stride)
        )
        for each in steps.values():
            for tensor in (each.state.x, each.state.v):
                tensor.register_hook(partial(_clipped, len(takes)))
        miss = _miss(takes, frames[list(steps)], torch.stack([each.state.x for each in steps.values()]))
        drift = torch.stack([each.drift for each in steps.values()]).mean() / (_UNIT_M * self.stride) ** 2
        effort = torch.stack([each.effort for each in steps.values()]).mean()
        loss = miss + self.settings.momentum * drift + self.settings.restraint * effort
        for _ in range(self.settings.pictures if takes[0].splats else 0):
            k, at = int(self.rng.integers(len(takes))), int(self.rng.choice(list(steps)))
            if frames[at, k] < len(takes[k]):
                rows = slice(k * size, (k + 1) * size)
                mismatch = self._image_loss(takes[k], int(frames[at, k]), steps[at], rows)
                loss = loss + _IMAGE_WEIGHT / self.settings.pictures * mismatch
        return {"loss": loss, "shown": 1000 * _UNIT_M * miss.detach()}

    def on_before_optimizer_step(self, _: Any) -> None:
        for each in self.parameters():  # a rollout through a buckling fold can overflow its gradient
            if each.grad is not None:
                each.grad.nan_to_num_(0.0, 0.0, 0.0)

    def _image_loss(self, take: PreparedSequence, frame: int, step: Step, rows: slice) -> Tensor:
        view = int(self.rng.integers(len(take.footage)))
        photo = Photo.of(take.rig.cameras[view], take.footage[view][frame], _MARGIN)
        cloud = take.skin.carry(take.cloud, step.state.x[rows], step.deformations(rows))
        return image_loss(
            render(cloud, photo.camera), photo, torch.tensor(self.rng.random(3), dtype=torch.float32)
        )

    @torch.no_grad()
    def held_out_loss(self) -> Tensor:
        """Millimetres, on whole rollouts of the training sequences. It renews the windows' starting states too."""
        body = together([each.body for each in self.takes])
        drive, start = drive_of([each.action for each in self.takes]), State.at_rest(body)
        self.states = {0: start} | {
            at: step.state for at, step in self.model.rollout(body, start, drive, self.stride)
        }
        frames = np.array(list(self.states))[:, None].repeat(len(self.takes), 1)
        return (
            1000 * _UNIT_M * _miss(self.takes, frames, torch.stack([each.x for each in self.states.values()]))
        )


def _clipped(bodies: int, gradient: Tensor) -> Tensor:
    """No sequence's gradient may far outgrow the others'. One that buckles chaotically would drown them."""
    own = gradient.nan_to_num(0.0, 0.0, 0.0).reshape(bodies, -1)
    sizes = own.norm(dim=1, keepdim=True) + 1e-20
    return (own * (_MOST_GRADIENT_RATIO * sizes.median() / sizes).clamp(max=1)).view_as(gradient)


def _miss(takes: Sequence[PreparedSequence], frames: np.ndarray, x: Tensor) -> Tensor:
    """The mean distance of (n, M, 3) positions from the tracks at (n, bodies) frames, softened within their noise."""
    rows = [
        (take.tracks, own.clip(max=len(take) - 1), own < len(take))
        for take, own in zip(takes, frames.T, strict=True)
    ]
    targets = torch.from_numpy(np.hstack([tracks.positions[at] for tracks, at, _ in rows]))
    weights = torch.from_numpy(
        np.hstack([tracks.weights[at] * within[:, None] for tracks, at, within in rows])
    )
    distances = ((x - targets).square().sum(2) + _NOISE_M**2).sqrt()
    return (weights * distances).sum() / weights.sum().clamp(min=1) / _UNIT_M


def train(
    takes: Sequence[PreparedSequence],
    network: NetworkSettings,
    settings: TrainingSettings,
    seed: int,
    progress: Progress,
    checkpoints: Path | None = None,
) -> tuple[Simulator, list[CurvePoint]]:
    """Train a simulator on the sequences, and return it with its training curve."""
    torch.manual_seed(seed)
    model, curve = Simulator(network, takes[0].rig.description.rate_hz, takes[0].driven), []
    coarse, fine = (checkpoints and checkpoints / name for name in ("coarse", "fine"))
    first = _Stage(
        model,
        takes,
        settings,
        settings.coarse_steps,
        settings.stride if settings.coarse_steps else 1,
        seed,
        coarse,
    )
    if settings.coarse_steps:
        curve = train_module(first, first.windows(from_the_start=True), progress).curve
    first.held_out_loss()
    second = _Stage(model, takes, settings, settings.steps, 1, seed + 1, fine)
    second.states = first.states
    later = train_module(second, second.windows(from_the_start=False), progress).curve
    return model.requires_grad_(False), curve + [
        each._replace(step=each.step + settings.coarse_steps) for each in later
    ]
