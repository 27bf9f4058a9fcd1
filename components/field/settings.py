"""The `field` section of `params.yaml`."""

from pydantic import Field

from softgate.components.settings import Section


class FieldSettings(Section):
    clear_s: float = Field(default=300.0, ge=0)
    """How far from any alarm a recorded stretch must be if it is to be trained on."""
