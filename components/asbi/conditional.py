"""A learned density q(target | given, action): a regression for each action, and one network for all that they miss."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from softgate.components.asbi.features import FEW, Compression, squash
from softgate.components.asbi.mixture import Floats, Mixture, root_of, scatter_of
from softgate.components.asbi.network import Examples, train
from softgate.components.asbi.regression import regress

_HELD_OUT = 8  # one row in so many
_AT_ONCE = 20_000


class Pairs(NamedTuple):
    """Of one action. `given` must be scaled already."""

    given: Floats
    target: Floats


def _stack(parts: Sequence[Examples]) -> Examples:
    return Examples(*(torch.cat(each) for each in zip(*parts, strict=True)))


class Conditional:
    def __init__(self, data: Sequence[Pairs], actions: Floats, steps: int, rng: np.random.Generator) -> None:
        """`data` has an entry for each row of `actions`."""
        spread = actions.std(axis=0)
        self._actions = (actions - actions.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
        held = [np.arange(len(each.target)) % _HELD_OUT == 0 for each in data]
        training = [Pairs(given[~out], target[~out]) for (given, target), out in zip(data, held, strict=True)]
        given, target = (np.concatenate(each) for each in zip(*training, strict=True))
        self._compression = Compression.of(given) if given.shape[1] > FEW else None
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
        self._network = train(_stack(examples), _stack(held_out), len(data), steps, int(rng.integers(2**31)))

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
