"""How long a whole `Gate.step` takes when Python calls it."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from softgate.components.logs.episodes import Episode
from softgate.edge.gate import Gate

_MOST_ROWS = 20_000


@dataclass(frozen=True)
class Times:
    """In µs, each including one reading of the clock."""

    p50: float
    p99: float
    p999: float
    worst: float


@dataclass(frozen=True)
class Latency:
    cycles: int
    wall: Times
    cpu: Times
    """On a shared machine the wall clock's tail is the scheduler's, so only this one decides a release."""


def _times(gate: Gate, episodes: Sequence[Episode], cycles: int, clock: Callable[[], int]) -> Times:
    rows = itertools.chain.from_iterable(zip(e.sensors, e.last_commands, strict=True) for e in episodes)
    spent = np.empty(cycles)
    gate.reset()
    for i, (sensors, command) in zip(
        range(cycles), itertools.cycle(list(itertools.islice(rows, _MOST_ROWS))), strict=False
    ):
        start = clock()
        gate.step(sensors, command)
        spent[i] = clock() - start
    return Times(*(np.quantile(spent, [0.5, 0.99, 0.999, 1.0]) / 1000).tolist())


def measure_latency(gate: Gate, episodes: Sequence[Episode], cycles: int) -> Latency:
    """Free-running over recorded rows, once for each clock."""
    wall, cpu = (
        _times(gate, episodes, cycles, clock) for clock in (time.perf_counter_ns, time.thread_time_ns)
    )
    return Latency(cycles, wall, cpu)
