"""The `closed_loop` section of `params.yaml`."""

from pydantic import Field

from softgate.components.settings import Section


class ClosedLoopSettings(Section):
    episodes: int = Field(default=1000, ge=5, le=100_000)
    """The episodes that each policy runs. An episode takes about a second of one core, for all policies together."""
