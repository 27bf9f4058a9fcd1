"""What the gate saw of healthy and suddenly worn stretches. Other rules for the weight can be tried on it cheaply."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.augmentation.samples import direction, switch_on, windows
from softgate.components.benchmark.held_out import HeldOut
from softgate.components.logs.episodes import Corpus, Episode, thinned
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.engine import Engine

_HEALTHY_TICKS, _PIECE_HORIZONS = 400_000, 20
_WORN_HORIZONS, _ONSET_SHARE = 4, 0.375
_SEVERITY = (0.25, 1.5)
_WORN_STRETCHES = (20, 200)


@dataclass(frozen=True)
class Traces:
    """Stretches end to end, with an entry for each tick."""

    period_s: float
    surprise: NDArray[np.float64]
    soundness: NDArray[np.float32]
    signs: NDArray[np.float32]
    severity: NDArray[np.float32]
    """Of the wear, without its sign; 0 where there is none"""
    ends: NDArray[np.int64]
    """(stretches,) one past the last tick of each"""

    @property
    def spans(self) -> list[slice]:
        return [slice(start, end) for start, end in zip([0, *self.ends], self.ends, strict=False)]

    def then(self, other: "Traces") -> "Traces":
        names = "surprise", "soundness", "signs", "severity"
        joined = (np.concatenate([getattr(self, name), getattr(other, name)]) for name in names)
        surprise, soundness, signs, severity = joined
        return Traces(
            self.period_s, surprise, soundness, signs, severity, np.r_[self.ends, self.ends[-1] + other.ends]
        )


def _record(bundle: Bundle, stretches: Iterable[tuple[Episode, NDArray[np.floating]]]) -> Traces:
    engine, parts = Engine(bundle), []
    for episode, severity in stretches:
        engine.reset(episode.made_up)
        engine.acknowledge()
        seen = engine.replay(episode.sensors, episode.last_commands)
        parts.append((seen.surprise, seen.soundness, seen.signs, severity.astype(np.float32)))
    surprise, soundness, signs, severity = map(np.concatenate, zip(*parts, strict=True))
    return Traces(
        1 / bundle.rate_hz, surprise, soundness, signs, severity, np.cumsum([len(x[0]) for x in parts])
    )


def healthy_traces(bundle: Bundle, corpus: Corpus, share: float = 1.0) -> Traces:
    """A replay of the healthy logs. `share` scales the most ticks that are kept."""
    pieces = thinned(
        corpus.episodes, round(share * _HEALTHY_TICKS), _PIECE_HORIZONS * len(bundle.model.linear.error)
    )
    return _record(bundle, ((piece, np.zeros(len(piece))) for piece in pieces))


def worn_traces(
    bundle: Bundle, augmenter: Augmenter, corpus: Corpus, seed: int, share: float = 1.0
) -> Traces:
    """A replay of stretches that begin healthy and are then suddenly worn. The augmenter must have a fault."""
    rng, horizon = np.random.default_rng(seed), len(bundle.model.linear.error) - 1
    fewest, most = (math.ceil(share * each) for each in _WORN_STRETCHES)
    count = min(max(corpus.ticks // (_WORN_HORIZONS * horizon), fewest), most)
    count = augmenter.affordable(count, fewest, _WORN_HORIZONS * horizon, 2.0 / share)

    def worn(healthy: Episode) -> tuple[Episode, NDArray[np.floating]]:
        fault, size = augmenter.faults[rng.integers(len(augmenter.faults))], rng.uniform(*_SEVERITY)
        onset = max(round(_ONSET_SHARE * len(healthy)), 1)
        pair = switch_on(augmenter, healthy, fault, direction(fault, rng) * size, onset, rng)
        return pair.worn, size * (np.arange(len(healthy)) >= onset)

    longest = max(map(len, corpus.episodes))
    stretches = windows(corpus, _WORN_HORIZONS * horizon, min(horizon, longest - 1), rng)
    return _record(bundle, map(worn, islice(stretches, count)))


def held_out_traces(held_out: Sequence[HeldOut], augmenter: Augmenter, seed: int) -> tuple[Traces, Traces]:
    """Healthy and worn, each gate on its own logs."""
    own = [(each.gate.engine.bundle, each.logs) for each in held_out if each.logs.episodes]
    share = 1 / len(held_out)
    return (
        reduce(Traces.then, (healthy_traces(bundle, logs, share) for bundle, logs in own)),
        reduce(Traces.then, (worn_traces(bundle, augmenter, logs, seed, share) for bundle, logs in own)),
    )
