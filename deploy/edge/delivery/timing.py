"""Whether `Gate.step` is quick enough on this device."""

from dataclasses import dataclass

from softgate.edge.delivery.vectors import synthetic_inputs
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate
from softgate.edge.runtime.latency import Times, measure_latency

STEP_SHARE = 0.2
"""Of the budget. A shadow deployment runs two gates, which together must stay under the half at which a gate hedges."""


@dataclass(frozen=True)
class Timing:
    cycles: int
    wall_us: Times
    cpu_us: Times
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
    taken = measure_latency(Gate(bundle), list(zip(*synthetic_inputs(bundle), strict=True)), cycles, paced)
    return Timing(cycles, taken.wall, taken.cpu, 1000 * STEP_SHARE * (budget_ms or 1000 / bundle.rate_hz))
