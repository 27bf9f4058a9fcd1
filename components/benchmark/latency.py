"""How long a whole `Gate.step` takes when Python calls it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from softgate.components.logs.episodes import Episode
from softgate.edge.runtime.gate import Gate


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
    rows = [row for each in episodes for row in zip(each.sensors, each.last_commands, strict=True)]
    spent = np.empty(cycles)
    for i in range(cycles):
        if i % len(rows) == 0:
            gate.reset()
            gate.acknowledge()
        sensors, command = rows[i % len(rows)]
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
