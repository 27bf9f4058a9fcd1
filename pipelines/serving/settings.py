"""The schedules of `softgate serve`."""

from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field

from softgate.components.settings import Section


def _check_cron(text: str) -> str:
    if len(text.split()) not in (5, 6):
        raise ValueError(
            f'{text!r} is no cron line. Give minute, hour, day, month and weekday, as "0 2 * * *"'
        )
    return text


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'there is no time zone called {name!r}. Give one such as "Europe/Zurich"') from None
    return name


Cron = Annotated[str, AfterValidator(_check_cron)]


class ServeSettings(Section):
    retrain: Cron | None = "0 2 * * *"
    """When to look for new logs, settings or code, and run the flow if there are any. A cron line; null for never."""
    rotate: Cron | None = "0 1 * * *"
    """When to see whether the seal is spent, and retire it if the next one is ready."""
    timezone: Annotated[str, AfterValidator(_check_zone)] = "UTC"
    """Of those two."""
    quiet_s: float = Field(default=60.0, ge=0, le=3600)
    """A scheduled run waits until data/ has been still for this long, so that it takes no half-copied log."""
    retries: int = Field(default=3, ge=0, le=10)
    """Further tries after a failure that may pass, such as a server that is down. Bad input is not tried again."""
    retry_delay_s: float = Field(default=60.0, ge=0, le=3600)
    """The wait before the first of them. Each wait is four times the last."""
    max_job_hours: float | None = Field(default=24.0, gt=0)
    """A longer job is ended and reported, or one that hangs would hold up the rest. Null for no limit."""
    poll_s: float = Field(default=5.0, ge=0.1, le=3600)
    """How often the alias, the schedules and recordings/ are looked at."""
