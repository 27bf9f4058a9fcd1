"""The `compute` section of `params.yaml`."""

import re

from pydantic import Field, field_validator

from softgate.components.settings import Section

_ADDRESS = re.compile(r"((tcp|tls|ws|wss)://)?([\w.-]+|\[[0-9a-fA-F:]+\]):(?P<port>[0-9]{1,5})")


def checked_address(address: str) -> str:
    found = _ADDRESS.fullmatch(address)
    if not found or not 0 < int(found["port"]) < 2**16:
        raise ValueError(f"{address!r} is not a Dask scheduler's address. Write it as tcp://host:8786")
    return address


class ComputeSettings(Section):
    scheduler: str | None = None
    """A Dask scheduler's address, as tcp://host:8786; null does everything on this machine."""
    wait_s: float = Field(default=60, ge=1, le=86_400)
    """How long to wait while the scheduler has no worker. Raise it if workers start on demand."""

    @field_validator("scheduler")
    @classmethod
    def _check_address(cls, address: str | None) -> str | None:
        return None if address is None else checked_address(address)
