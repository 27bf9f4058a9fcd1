"""How long `Gate.step` takes on this device."""

import time
from dataclasses import dataclass

import numpy as np

from softgate.edge.delivery.vectors import synthetic_inputs
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate

STEP_SHARE = 0.2
"""Of the budget. A shadow deployment runs two gates, which together must stay under the half at which a gate hedges."""


@dataclass(frozen=True)
class Times:
    """In µs, each including the reading of the clocks."""

    p50: float
    p99: float
    p999: float
    worst: float


@dataclass(frozen=True)
class Timing:
    cycles: int
    wall_us: Times
    cpu_us: Times
    """This one decides, since the slowest wall-clock times are due to the scheduler."""
    limit_us: float

    @property
    def fits(self) -> bool:
        return self.cpu_us.p999 <= self.limit_us

    def __str__(self) -> str:
        return (
            f"99.9% of {self.cycles:,} steps take {self.cpu_us.p999:,.0f} µs of CPU time or less, and "
            f"{self.limit_us:,.0f} µs are allowed"
        )


def time_steps(bundle: Bundle, cycles: int, budget_ms: float | None = None, paced: bool = False) -> Timing:
    """Free-running, or `paced` at the control rate, which lets the caches go cold as a real loop does."""
    gate, rows, spent = Gate(bundle), list(zip(*synthetic_inputs(bundle), strict=True)), np.empty((2, cycles))
    began = time.perf_counter()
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
    wall_us, cpu_us = (Times(*(np.quantile(each, [0.5, 0.99, 0.999, 1.0]) / 1000).tolist()) for each in spent)
    return Timing(cycles, wall_us, cpu_us, 1000 * STEP_SHARE * (budget_ms or 1000 / gate.rate_hz))
