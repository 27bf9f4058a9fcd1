"""The faults on which the maintenance monitor is scored: the stand-in robot, wearing out as it works.

Wear starts from nothing at a random onset, in a random segment, and reaches its limit 100 to 1,000 s later.
Tune on `TUNING`, and publish from `SCORING` alone.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from softgate.components.augmentation.worn_runs import Pair, WornRun
from softgate.components.logs.episodes import Episode
from softgate.components.twin.demo import RATE_HZ, demo_episode
from softgate.components.twin.kernel import SEGMENTS
from softgate.components.twin.robot import PARTS, STAND_IN
from softgate.components.twin.wear import LIMITS, segment_wear
from softgate.edge.faults import LEAK, STIFFNESS, Fault

TUNING, SCORING = 1_000_000, 2_000_000
"""The first seeds of two sets of runs that share nothing."""
RUNS = 40
"""Of each kind."""
CRACK = "crack"
"""A leak that no augmentation contains: it opens only above 60 kPa, and grows with the square of time."""

_GROUPS = (*LIMITS, CRACK, "pairs", "healthy", "baselines")
_SEEDS_A_GROUP = 100_000
_ONSET_S = (30.0, 120.0)
_TIME_TO_LIMIT_S = (100.0, 1000.0)
_AFTER_LIMIT_S = 30.0
_SOFTENING_SHARE = 1 / 3
_CRACK_KPA = (60.0, 100.0)
_HEALTHY_RUN_S = 600.0
_PAIR_ONSET_S, _PAIR_WORN_S, _PAIR_SEVERITY = (10.0, 60.0), 2.0, (0.25, 1.0)


def _seeds(first: int, group: str) -> Iterator[int]:
    return count(first + _SEEDS_A_GROUP * _GROUPS.index(group))


def _direction(kind: str, rng: np.random.Generator) -> float:
    return -1.0 if rng.random() < _SOFTENING_SHARE and kind == STIFFNESS else 1.0


def worn_runs(first: int, group: str) -> Iterator[WornRun]:
    """Runs of one of `LIMITS`' kinds, or of `CRACK`, without end. No alarm by the limit is a miss."""
    kind = LEAK if group == CRACK else group
    for seed in _seeds(first, group):
        rng = np.random.default_rng(seed)
        segment, direction = int(rng.integers(SEGMENTS)), _direction(kind, rng)
        onset = round(rng.uniform(*_ONSET_S) * RATE_HZ)
        span = round(np.exp(rng.uniform(*np.log(_TIME_TO_LIMIT_S))) * RATE_HZ)
        ticks = onset + span + round(_AFTER_LIMIT_S * RATE_HZ)
        severity = direction * np.maximum(np.arange(ticks) - onset, 0) / span
        if group == CRACK:
            commands = demo_episode(seed, ticks / RATE_HZ).commands[:, segment]
            severity = severity**2 * np.interp(commands, _CRACK_KPA, (0.0, 1.0))
        wear = segment_wear(STAND_IN, kind, segment, severity, LIMITS[kind])
        run = WornRun(
            (demo_episode(seed, ticks / RATE_HZ, wear),), Fault(kind, PARTS[segment]), onset, onset + span
        )
        yield replace(run, shape=CRACK) if group == CRACK else run


def pairs(first: int) -> Iterator[Pair]:
    """Wear that is switched on for the last 2 s of a run, the kinds in turn, without end."""
    for seed in _seeds(first, "pairs"):
        rng, kind = np.random.default_rng(seed), tuple(LIMITS)[seed % len(LIMITS)]
        segment, severity = int(rng.integers(SEGMENTS)), _direction(kind, rng) * rng.uniform(*_PAIR_SEVERITY)
        onset = round(rng.uniform(*_PAIR_ONSET_S) * RATE_HZ)
        ticks = onset + round(_PAIR_WORN_S * RATE_HZ)
        wear = segment_wear(STAND_IN, kind, segment, severity * (np.arange(ticks) >= onset - 1), LIMITS[kind])
        healthy, worn = demo_episode(seed, ticks / RATE_HZ), demo_episode(seed, ticks / RATE_HZ, wear)
        yield Pair(healthy, worn, Fault(kind, PARTS[segment]), severity, onset)


def healthy_runs(first: int, hours: float, *, for_baselines: bool = False) -> Iterator[Episode]:
    """Fresh healthy runs of ten minutes. Those that set the baselines' thresholds are apart from the rest."""
    seeds = _seeds(first, "baselines" if for_baselines else "healthy")
    for _ in range(round(hours * 3600 / _HEALTHY_RUN_S)):
        yield demo_episode(next(seeds), _HEALTHY_RUN_S)
