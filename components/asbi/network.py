"""The mixture-density network, and its training."""

import copy
import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from softgate.components.asbi.mixture import Mixture

_WIDTH = 96
_MOST_COMPONENTS, _FEWEST_COMPONENTS, _MEANS = 16, 4, 64  # with many parameters, each component costs much
_BATCH, _RATE, _DECAY = 192, 6e-3, 0.05
_CHECK_STEPS, _PATIENCE = 50, 6
_EVENNESS, _EVEN_SHARE = 0.3, 0.7
_FAINTEST = 1e-6


class Examples(NamedTuple):
    inputs: Tensor
    action: Tensor
    """(n,) indices"""
    target: Tensor


class Network(nn.Module):
    """It starts as nearly a standard normal, whatever the input."""

    def __init__(self, inputs: int, actions: int, size: int) -> None:
        super().__init__()
        self.size, self.above = size, torch.triu_indices(size, size, 1)
        self.components = min(max(_MEANS // size, _FEWEST_COMPONENTS), _MOST_COMPONENTS)
        self.entry, self.action = nn.Linear(inputs, _WIDTH), nn.Embedding(actions, _WIDTH)
        self.body = nn.Sequential(
            nn.SiLU(), nn.Linear(_WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH), nn.SiLU()
        )
        self.head = nn.Linear(_WIDTH, self.components * (1 + 2 * size + self.above.shape[1]))
        with torch.no_grad():
            self.action.weight.zero_()
            self.head.weight.zero_()
            bias = self.head.bias.zero_().view(self.components, -1)
            bias[:, 1 : 1 + size].normal_(std=0.4 / math.sqrt(size))
            bias[:, 1 + size : 1 + 2 * size] += torch.linspace(-0.3, 0.4, self.components)[:, None] / size

    def forward(self, inputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each component's log-weight, mean, log-precisions and shear: diag(precisions) @ (1 + shear) whitens it."""
        hidden = self.body(self.entry(inputs) + self.action(action))
        out = self.head(hidden).view(len(inputs), self.components, -1)
        logits, means, sharpness, shear = out.split([1, self.size, self.size, self.above.shape[1]], dim=2)
        return logits[..., 0].log_softmax(dim=1), means, sharpness.clamp(-4.0, 9.0), shear * 2 / self.size

    def log_density(self, examples: Examples, evenness: float = 0.0) -> Tensor:
        """`evenness` rewards even weights. Without it early in training, most components die and never return."""
        log_weights, means, sharpness, shear = self(examples.inputs, examples.action)
        apart = examples.target[:, None] - means
        white = apart.index_add(2, self.above[0], shear * apart.index_select(2, self.above[1]))
        each = log_weights + (sharpness - (white * sharpness.exp()).square() / 2).sum(dim=2)
        density = each.logsumexp(dim=1) - self.size / 2 * math.log(2 * math.pi)
        return density + evenness * log_weights.mean(dim=1) if evenness else density

    def mixture(self, inputs: Tensor, action: Tensor) -> Mixture:
        """For one row."""
        log_weights, means, sharpness, shear = (each[0].double().numpy() for each in self(inputs, action))
        whiteners = np.tile(np.eye(self.size), (self.components, 1, 1))
        whiteners[:, *self.above.numpy()] = shear
        weights, roots = np.exp(log_weights), np.linalg.inv(np.exp(sharpness)[..., None] * whiteners)
        kept = weights > _FAINTEST
        return Mixture(weights[kept] / weights[kept].sum(), means[kept], roots[kept])


def train(training: Examples, held_out: Examples, actions: int, steps: int, seed: int) -> Network:
    """Returns the running average of the weights at its best on `held_out`."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(seed)
        network = Network(training.inputs.shape[1], actions, training.target.shape[1]).float()
        average, best, least, waited = copy.deepcopy(network).requires_grad_(False), None, math.inf, 0
        weights, averages = list(network.parameters()), list(average.parameters())
        optimiser = torch.optim.AdamW(weights, _RATE, weight_decay=_DECAY, fused=True)
        for step in range(steps + 1):
            if step % _CHECK_STEPS == 0 or step == steps:
                loss, waited = -float(average.log_density(held_out).mean()), waited + 1
                if best is None or loss < least:
                    best, least, waited = copy.deepcopy(average), loss, 0
                if waited >= _PATIENCE:
                    break
            optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / 30, 1.0, 2 * (1 - step / steps))
            rows = torch.randint(len(training.target), (_BATCH,))
            optimiser.zero_grad()
            evenness = _EVENNESS * max(1 - step / steps / _EVEN_SHARE, 0.0)
            network.log_density(
                Examples(*(each[rows] for each in training)), evenness
            ).mean().neg().backward()
            nn.utils.clip_grad_norm_(weights, 3.0, foreach=True)
            optimiser.step()
            with torch.no_grad():
                for mean, weight in zip(averages, weights, strict=True):
                    mean.lerp_(weight, max(10 / (step + 10), 0.02))
    assert best is not None
    return best
