"""The conditional density estimator: a regression for each action, and a mixture-density network for the rest."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn

from softgate.components.asbi.beliefs import Floats, Mixture, root_of, scatter_of

MOST_FEATURES = 24
"""Up to this many values go to a network as they are. More are taken for a series, and compressed."""
_LAGS = (1, 2, 4, 8, 16)
_PLAIN = 4.0  # standard deviations, within which scaling is linear
_EXACT_RANK = 256

_PENALTIES = np.logspace(-10, 2, 25)  # of the ridge regression, times the number of rows
_LEAST_IF_WIDE = 1e-4  # with about as many columns as rows, less leaves only rounding in the residuals

_MOST_COMPONENTS, _FEWEST_COMPONENTS, _MEANS = 16, 4, 64  # with many parameters, each component costs much
_BATCH, _RATE = 192, 6e-3
_CHECK_STEPS, _PATIENCE = 50, 6
_EVEN_SHARE = 0.7
_FAINTEST = 1e-6

HELD_OUT = 8  # one row in so many
_AT_ONCE = 20_000


def _roughness(x: Floats) -> Floats:
    """(n, features): each channel's variance, and its mean squared change over some lags, as logarithms.

    A noise level or a time constant shows in these, and in no linear function of the series.
    """
    series = x.reshape(len(x), x.shape[1], -1)
    changes = [series[:, lag:] - series[:, :-lag] for lag in _LAGS if 4 * lag <= series.shape[1]]
    powers = np.concatenate([series.var(axis=1), *(np.square(each).mean(axis=1) for each in changes)], axis=1)
    return np.log(powers + np.finfo(float).tiny)


def squash(values: Floats) -> Floats:
    """Leave ordinary values as they are, and pull outliers in."""
    size = np.abs(values)
    return np.where(size > _PLAIN, np.sign(values) * (_PLAIN + np.log1p(np.abs(size - _PLAIN))), values)


@dataclass(frozen=True, eq=False)
class Scaling:
    """Standardises observations of any size and scale, in a way that outliers do not upset."""

    centre: Floats
    spread: Floats
    weight: Floats
    """A series' few measures of roughness count for more than its many samples, or compression would lose them."""

    @staticmethod
    def _columns(x: Floats) -> Floats:
        flat = x.reshape(len(x), -1)
        return np.c_[flat, _roughness(x)] if x.shape[1] > MOST_FEATURES else flat

    @classmethod
    def of(cls, x: Floats) -> "Scaling":
        columns, samples = cls._columns(x), x[0].size
        low, centre, high = np.quantile(columns, (0.16, 0.5, 0.84), axis=0)
        spread = np.where(high > low, (high - low) / 2, columns.std(axis=0))
        constant = np.ptp(columns, axis=0) <= 1e-12 * np.abs(centre)
        weight, extra = np.ones(len(centre)), len(centre) - samples
        weight[samples:] = max(np.sqrt(samples / max(extra, 1)) / 2, 1.0)
        return cls(centre, np.where(constant, 1e-6 * np.abs(centre) + 1e-9, spread), weight)

    def __call__(self, x: Floats) -> Floats:
        return self.weight * squash((self._columns(x) - self.centre) / self.spread)


def decompose(centred: Floats, rank: int = _EXACT_RANK) -> tuple[Floats, Floats, Floats]:
    """The leading part of a singular value decomposition, without the directions in which nothing varies."""
    if min(centred.shape) > _EXACT_RANK:
        left, sizes, right = randomized_svd(centred, rank, n_iter=2, random_state=0)
    else:
        left, sizes, right = np.linalg.svd(centred, full_matrices=False)
    kept = min(int(np.sum(sizes > 1e-9 * sizes[0])), rank)
    return left[:, :kept], sizes[:kept], right[:kept]


@dataclass(frozen=True, eq=False)
class Compression:
    """The leading principal components, each with a variance of 1."""

    mean: Floats
    axes: Floats
    """(components, features)"""
    spreads: Floats

    @classmethod
    def of(cls, features: Floats, count: int = MOST_FEATURES) -> "Compression":
        mean = features.mean(axis=0)
        _, sizes, axes = decompose(features - mean, count)
        return cls(mean, axes, sizes / np.sqrt(len(features)))

    def __call__(self, features: Floats) -> Floats:
        return (features - self.mean) @ self.axes.T / self.spreads

    def left_out(self, features: Floats) -> Floats:
        """(n,): the size of what the components do not hold."""
        return np.linalg.norm(features - self.mean - (self(features) * self.spreads) @ self.axes, axis=1)


@dataclass(frozen=True, eq=False)
class Regression:
    """target ≈ offset + given @ slopes + root @ white noise"""

    offset: Floats
    slopes: Floats
    root: Floats

    def predict(self, given: Floats) -> Floats:
        return self.offset + given @ self.slopes

    def whiten(self, residuals: Floats) -> Floats:
        return np.asarray(np.linalg.solve(self.root, residuals.T), np.float64).T


def regress(given: Floats, target: Floats) -> tuple[Regression, Floats]:
    """Ridge regression, and each row's residual when it is left out, which is as large as a new row's will be.

    All targets share one penalty, or a combination of them that is known exactly would be blurred.
    """
    count, centre, mean = len(given), given.mean(axis=0), target.mean(axis=0)
    left, sizes, right = decompose(given - centre)
    along, squares = left.T @ (target - mean), np.square(left)

    def left_out(penalty: float) -> Floats:
        kept = sizes**2 / (sizes**2 + penalty)
        leverage = 1 / count + squares @ kept
        return (target - mean - left @ (kept[:, None] * along)) / (1 - leverage)[:, None]

    def root(residuals: Floats) -> Floats:
        # A pinch of the diagonal keeps few rows from claiming thin directions, and does not hide real ones from many.
        scatter = scatter_of(residuals)
        return root_of(scatter + np.diag(scatter.diagonal()) * (target.shape[1] / count) ** 2)

    penalties = count * _PENALTIES[_LEAST_IF_WIDE * (2 * len(sizes) > count) <= _PENALTIES]
    penalty = min(penalties, key=lambda each: np.log(root(left_out(each)).diagonal()).sum())
    slopes, residuals = right.T @ ((sizes / (sizes**2 + penalty))[:, None] * along), left_out(penalty)
    return Regression(mean - centre @ slopes, slopes, root(residuals)), residuals


class Recipe(NamedTuple):
    """How a network is made. The defaults suit a posterior, which may have many modes."""

    width: int = 96
    decay: float = 0.05
    evenness: float = 0.3


class Examples(NamedTuple):
    inputs: Tensor
    action: Tensor
    """(n,) indices"""
    target: Tensor


class Network(nn.Module):
    """The mixture-density network. It starts as nearly a standard normal, whatever the input."""

    def __init__(self, inputs: int, actions: int, size: int, width: int) -> None:
        super().__init__()
        self.size, self.above = size, torch.triu_indices(size, size, 1)
        self.components = min(max(_MEANS // size, _FEWEST_COMPONENTS), _MOST_COMPONENTS)
        self.entry, self.action = nn.Linear(inputs, width), nn.Embedding(actions, width)
        self.body = nn.Sequential(
            nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
        )
        self.head = nn.Linear(width, self.components * (1 + 2 * size + self.above.shape[1]))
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


def train(
    training: Examples, held_out: Examples, actions: int, steps: int, recipe: Recipe, seed: int
) -> Network:
    """Returns the running average of the weights at its best on `held_out`."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(seed)
        network = Network(training.inputs.shape[1], actions, training.target.shape[1], recipe.width).float()
        average, best, least, waited = copy.deepcopy(network).requires_grad_(False), None, math.inf, 0
        weights, averages = list(network.parameters()), list(average.parameters())
        optimiser = torch.optim.AdamW(weights, _RATE, weight_decay=recipe.decay, fused=True)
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
            evenness = recipe.evenness * max(1 - step / steps / _EVEN_SHARE, 0.0)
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


class Pairs(NamedTuple):
    """Of one action. `given` must be scaled already."""

    given: Floats
    target: Floats


def _stack(parts: Sequence[Examples]) -> Examples:
    return Examples(*(torch.cat(each) for each in zip(*parts, strict=True)))


class Conditional:
    """A learned density q(target | given, action): a regression for each action, and one network for the rest."""

    def __init__(
        self, data: Sequence[Pairs], actions: Floats, steps: int, recipe: Recipe, rng: np.random.Generator
    ) -> None:
        """`data` has an entry for each row of `actions`."""
        spread = actions.std(axis=0)
        self._actions = (actions - actions.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
        held = [np.arange(len(each.target)) % HELD_OUT == 0 for each in data]
        training = [Pairs(given[~out], target[~out]) for (given, target), out in zip(data, held, strict=True)]
        given, target = (np.concatenate(each) for each in zip(*training, strict=True))
        self._compression = Compression.of(given) if given.shape[1] > MOST_FEATURES else None
        self._centre = target.mean(axis=0)
        self._whitener = np.linalg.inv(root_of(scatter_of(target - self._centre))).T

        fits = [regress(*each) for each in training]
        self._regressions = [regression for regression, _ in fits]
        examples = [
            self._examples(index, each, each.target - residuals)
            for index, (each, (_, residuals)) in enumerate(zip(training, fits, strict=True))
        ]
        held_out = [
            self._examples(index, Pairs(each.given[out], each.target[out]))
            for index, (each, out) in enumerate(zip(data, held, strict=True))
        ]
        self._network = train(
            _stack(examples), _stack(held_out), len(data), steps, recipe, int(rng.integers(2**31))
        )

    def log_density(self, action: int, pairs: Pairs) -> Floats:
        examples = self._examples(action, pairs)
        batches = zip(*(each.split(_AT_ONCE) for each in examples), strict=True)
        white = torch.cat([self._network.log_density(Examples(*each)) for each in batches])
        return white.double().numpy() - np.log(self._regressions[action].root.diagonal()).sum()

    def at(self, action: int, given: Floats) -> Mixture:
        """For one row, (1, features)."""
        regression = self._regressions[action]
        predicted = regression.predict(given)
        examples = self._examples(action, Pairs(given, predicted))
        return self._network.mixture(examples.inputs, examples.action).moved(predicted[0], regression.root)

    def _examples(self, action: int, pairs: Pairs, predicted: Floats | None = None) -> Examples:
        regression, count = self._regressions[action], len(pairs.given)
        predicted = regression.predict(pairs.given) if predicted is None else predicted
        inputs = np.c_[
            squash((predicted - self._centre) @ self._whitener),
            squash(self._compression(pairs.given)) if self._compression else pairs.given,
            np.tile(self._actions[action], (count, 1)),
        ]
        return Examples(
            torch.tensor(inputs, dtype=torch.float32),
            torch.full((count,), action),
            torch.tensor(regression.whiten(pairs.target - predicted), dtype=torch.float32),
        )
