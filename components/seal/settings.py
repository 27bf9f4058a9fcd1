"""The `seal` section of `params.yaml`."""

from pydantic import Field

from softgate.components.settings import Section


class SealSettings(Section):
    max_looks: int = Field(default=20, ge=1)
    """How many different bundles one seal may score. Each scoring (a look) makes it a little less of a blind test."""
    max_days: int = Field(default=91, ge=1, le=36_500)
    """How long a seal lasts from its first look."""
