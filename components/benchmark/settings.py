"""Settings of the benchmark, and the limits that a candidate must meet."""

from pydantic import Field

from softgate.components.settings import Section


class BenchmarkSettings(Section):
    latency_cycles: int = Field(default=100_000, ge=100)
    """Cycles to time. The 99.9th percentile needs at least 10,000."""


class ReleaseSettings(Section):
    min_trust_share: float = Field(default=0.8, ge=0, le=1)
    """The least share of healthy cycles spent in trust."""
