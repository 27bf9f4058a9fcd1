"""The `closed_loop` section of `params.yaml`."""

from pydantic import Field

from softgate.components.logs.settings import Name
from softgate.components.settings import Section


class ClosedLoopSettings(Section):
    episodes: int = Field(default=1000, ge=5, le=100_000)
    """The most episodes that each policy runs. With a twin of your own, `twin.budget_s` limits them too."""
    tracked: list[Name] = Field(default=[])
    """The sensors that must follow a path. Empty means the pose sensors, or all if there are none."""
    tolerance: float = Field(default=25.0, gt=0)
    """The error at which an episode fails, in percent of the tracked sensors' motion. The demo robot has its own."""
