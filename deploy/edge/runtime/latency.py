"""How long a whole `Gate.step` takes when Python calls it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softgate.edge.runtime.gate import Gate, Values


@dataclass(frozen=True)
class Times:
    """In µs, each including the reading of the clocks."""

    p50: float
    p99: float
    p999: float
    worst: float


@dataclass(frozen=True)
class Latency:
    cycles: int
    wall: Times
    cpu: Times
    """This one decides, since the slowest wall-clock times are due to the scheduler."""


def measure_latency(
    gate: Gate, rows: Sequence[tuple[Values, Values]], cycles: int, paced: bool = False
) -> Latency:
    """Step through the `rows` of sensors and last commands, again and again.

    It runs free, or `paced` at the control rate, which lets the caches go cold as a real loop does.
    """
    spent, began = np.empty((2, cycles)), time.perf_counter()
    for i in range(cycles):
        if i % len(rows) == 0:
            gate.reset()
            gate.acknowledge()
        if paced:
            time.sleep(max(began + i / gate.rate_hz - time.perf_counter(), 0))
        sensors, command = rows[i % len(rows)]
        wall, cpu = time.perf_counter_ns(), time.thread_time_ns()
        gate.step(sensors, command)
        spent[1, i], spent[0, i] = time.thread_time_ns() - cpu, time.perf_counter_ns() - wall
    return Latency(
        cycles, *(Times(*(np.quantile(each, [0.5, 0.99, 0.999, 1.0]) / 1000).tolist()) for each in spent)
    )
