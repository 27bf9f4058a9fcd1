"""The `compute` section of `params.yaml`."""

from softgate.components.settings import Section


class ComputeSettings(Section):
    scheduler: str | None = None
    """A Dask scheduler's address, as tcp://host:8786; null does everything on this machine."""
