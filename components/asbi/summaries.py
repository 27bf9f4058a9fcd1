"""Learned summaries of a long series.

Principal components keep what moves the series most, and lose what comes at a random phase or time: a resonance, a
delay between channels, the shape of a pulse. So a wide bank of measures that ignore phase is set beside them, and small
networks learn from both what tells of the parameters.
"""

import math
from itertools import combinations, pairwise

import numpy as np
import torch
from scipy import fft
from torch import Tensor, nn

from softgate.components.asbi.beliefs import Floats
from softgate.components.asbi.estimator import Compression, Scaling, squash

_SHORTEST = 64
_CHANNELS, _COUPLED = 6, 4  # with more, the leading combinations of them are measured
_BANDS, _LAGS, _CROSS_LAGS, _WINDOWS = 48, 24, 8, 8
_QUANTILES = np.array([0.0, 0.02, 0.2, 0.5, 0.8, 0.98, 1.0])
_COMPONENTS, _VALUES_AT_ONCE = 32, 1_000_000
_TINY = 1e-12

_BINS, _BY_CHANCE, _LEAST_RELEVANCE = 8, 40.0, 0.05  # noise gives a χ² of 7 over so many bins, and never 40
_FOLDS, _WIDTH = 3, 64
_BATCH, _RATE, _DECAY, _CHECK_STEPS = 96, 5e-3, 0.3, 50


def is_long(x: Floats) -> bool:
    """Of observations (n, times) or (n, times, channels)."""
    return x.shape[1] >= _SHORTEST


def _spaced(count: int, end: int) -> np.ndarray:
    """Up to `count` whole numbers from 1 to `end`, which lie closest together at first."""
    return np.unique(np.round(1 + (end - 1) * np.linspace(0, 1, count) ** 2).astype(int))


def _bank(series: Floats) -> Floats:
    """From (n, channels, times) to (n, measures)."""
    ticks = series.shape[2]
    spectrum = fft.rfft(series - series.mean(axis=2, keepdims=True))
    power, bands = np.abs(spectrum) ** 2, _spaced(_BANDS + 1, spectrum.shape[2])[:-1]
    sizes = np.sqrt(series.var(axis=2, keepdims=True) + _TINY)
    measures = [np.log(np.add.reduceat(power, bands, axis=2) + _TINY), np.log(sizes)]
    measures.append(fft.irfft(power, ticks)[..., _spaced(_LAGS, ticks // 8)] / sizes**2)
    measures.append(power.argmax(axis=2))
    reach = ticks // 4
    lags = _spaced(_CROSS_LAGS, reach)
    starts = reach + np.unique(np.r_[-lags, 0, lags])
    for one, other in combinations(range(min(series.shape[1], _COUPLED)), 2):
        crossed = fft.irfft(spectrum[:, one] * spectrum[:, other].conj(), ticks)
        crossed = crossed[:, np.arange(-reach, reach + 1)] / (sizes[:, one] * sizes[:, other])
        measures += [np.add.reduceat(crossed, starts, axis=1), np.abs(crossed).argmax(axis=1)]
    for each in (series, np.diff(series, axis=2)):
        measures.append(np.sort(each, axis=2)[..., np.round(_QUANTILES * (ticks - 2)).astype(int)] / sizes)
        windows = np.array_split(each, _WINDOWS, axis=2)
        measures.append(np.log(np.stack([window.var(axis=2) for window in windows], axis=2) + _TINY))
    return np.concatenate([each.reshape(len(series), -1) for each in measures], axis=1, dtype=np.float64)


class _Measures:
    """The standardised bank, and the samples' principal components."""

    def __init__(self, x: Floats) -> None:
        some = x.reshape(len(x), x.shape[1], -1)[: max(_VALUES_AT_ONCE // x[0].size, 8 * _COMPONENTS)]
        self._centre = np.median(some, axis=0)
        apart = (some - self._centre).reshape(-1, some.shape[2])
        spread = np.quantile(np.abs(apart), 0.68, axis=0)
        self._spread = np.where(spread > 0, spread, apart.std(axis=0) + _TINY)
        self._axes = np.eye(some.shape[2])
        if some.shape[2] > _CHANNELS:
            white = squash(apart / self._spread)
            self._axes = np.linalg.eigh(white.T @ white)[1][:, ::-1][:, :_CHANNELS]
        self._compression = Compression.of(self._samples(some), _COMPONENTS)
        self._scaling = Scaling.of(self._raw(some)[:, None])

    def _samples(self, x: Floats) -> Floats:
        return squash((x - self._centre) / self._spread).reshape(len(x), -1)

    def _raw(self, x: Floats) -> Floats:
        x, measured = x.reshape(len(x), *self._centre.shape), []
        for part in np.array_split(x, min(math.ceil(x.size / _VALUES_AT_ONCE), len(x))):
            series = ((part - self._centre.mean(axis=0)) / self._spread @ self._axes).transpose(0, 2, 1)
            measured.append(
                np.c_[self._compression(self._samples(part)), _bank(np.ascontiguousarray(series))]
            )
        return np.concatenate(measured)

    def __call__(self, x: Floats) -> Tensor:
        return torch.tensor(self._scaling(self._raw(x)[:, None]), dtype=torch.float32)


def _relevance(measures: Tensor, z: Floats) -> Tensor:
    """Near 1 for a measure that plainly varies with a parameter. The rest are turned down, or they are memorised."""
    bins = nn.functional.one_hot(
        torch.tensor(z.argsort(axis=0).argsort(axis=0).T * _BINS // len(z)), _BINS
    ).float()
    between = ((bins.mT @ (measures - measures.mean(dim=0))).square() / bins.sum(dim=1)[..., None]).sum(dim=1)
    evidence = (between.amax(dim=0) / (measures.var(dim=0) + _TINY) / _BY_CHANCE).square()
    return (evidence / (1 + evidence)).clamp(min=_LEAST_RELEVANCE)


class _Networks(nn.Module):
    """One for each fold, run together. Each gives the mean and the log-spread of every target."""

    def __init__(self, inputs: int, targets: int) -> None:
        super().__init__()
        sizes = list(pairwise((inputs, _WIDTH, _WIDTH, 2 * targets)))
        self.weights = nn.ParameterList(
            torch.randn(_FOLDS, *each) * 0.5 / math.sqrt(each[0]) for each in sizes
        )
        self.biases = nn.ParameterList(torch.zeros(_FOLDS, 1, out) for _, out in sizes)

    def forward(self, hidden: Tensor) -> Tensor:
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = torch.baddbmm(bias, nn.functional.silu(hidden) if layer else hidden, weight)
        return hidden


def _loss(outputs: Tensor, targets: Tensor) -> Tensor:
    mean, spread = outputs.chunk(2, dim=2)
    return (spread + ((targets - mean) * (-spread.clamp(min=-7)).exp()).square() / 2).mean()


def summarise(
    x: Floats, z: Floats, observed: Floats, steps: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Summaries of the simulations `x` and of the observation: estimates of each parameter, and of their errors.

    Each simulation is summarised by a network that has not seen it, or its summary would tell more than the robot's.
    """
    measure = _Measures(x)
    inputs = measure(x)
    inputs *= (relevance := _relevance(inputs, z))
    targets = torch.tensor((z - z.mean(axis=0)) / z.std(axis=0), dtype=torch.float32)
    fold = torch.arange(len(x)) % _FOLDS
    seen = torch.stack(
        [torch.where(fold != each)[0][: len(x) - -(-len(x) // _FOLDS)] for each in range(_FOLDS)]
    )
    unseen = torch.stack([torch.where(fold == each)[0][: len(x) // _FOLDS] for each in range(_FOLDS)])
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(int(rng.integers(2**31)))
        networks = _Networks(inputs.shape[1], targets.shape[1]).float()
        average = torch.optim.swa_utils.AveragedModel(
            networks, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(0.97)
        ).requires_grad_(False)
        optimiser = torch.optim.AdamW(networks.parameters(), _RATE, weight_decay=_DECAY, fused=True)
        least, best = math.inf, dict[str, Tensor]()
        for step in range(1, steps + 1):
            optimiser.param_groups[0]["lr"] = _RATE * min(step / 30, 1.0, 2 * (1 - step / steps))
            rows = seen[:, torch.randint(seen.shape[1], (_BATCH,))]
            optimiser.zero_grad()
            _loss(networks(inputs[rows]), targets[rows]).backward()
            nn.utils.clip_grad_norm_(networks.parameters(), 3.0, foreach=True)
            optimiser.step()
            average.update_parameters(networks)
            if step % _CHECK_STEPS == 0 or step == steps:
                loss = float(_loss(average(inputs[unseen]), targets[unseen]))
                if not best or loss < least:
                    least, best = (
                        loss,
                        {name: each.clone() for name, each in average.module.state_dict().items()},
                    )
    networks.requires_grad_(False).load_state_dict(best)
    own = networks(inputs.expand(_FOLDS, -1, -1))[fold, torch.arange(len(x))]
    robot = networks((relevance * measure(observed[None])).expand(_FOLDS, -1, -1)).mean(dim=0)[0]
    return own.double().numpy(), robot.double().numpy()
