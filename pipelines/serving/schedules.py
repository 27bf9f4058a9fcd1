"""The schedules in `params.yaml`, as Prefect reads them.

They are checked here and not with the other settings, since each job loads those, and a mistake would stop it.
"""

import asyncio
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from prefect.client.schemas.schedules import CronSchedule
from prefect.server.schemas.schedules import CronSchedule as ServersSchedule

from softgate.edge.errors import InputError
from softgate.pipelines.workspace.paths import Workspace

_FORM = 'Give minute, hour, day, month and weekday, as "0 2 * * *".'


@dataclass(frozen=True)
class Schedule:
    line: str
    zone: str

    def for_prefect(self) -> CronSchedule:
        return CronSchedule(cron=self.line, timezone=self.zone)

    def next_run(self, now: datetime) -> datetime:
        """By the code that Prefect's server schedules with. It raises a `ValueError` if there is none."""
        (date,) = asyncio.run(ServersSchedule(cron=self.line, timezone=self.zone).get_dates(1, now))
        return datetime.fromtimestamp(date.timestamp(), ZoneInfo(self.zone))

    def in_words(self, now: datetime) -> str:
        return f"{self.line} ({self.zone}), next on {self.next_run(now):%a %Y-%m-%d at %H:%M}"


def schedules_of(workspace: Workspace) -> dict[str, Schedule]:
    """Of each job that has one. One that Prefect would refuse, misread or never run raises `InputError`."""
    settings = workspace.settings.serve
    if not _is_zone(settings.timezone):
        raise InputError(
            f"{workspace.params}: serve.timezone is {settings.timezone!r}, which Prefect does not know as a time "
            'zone. Give one such as "Europe/Zurich".'
        )
    lines = {"retrain": settings.retrain, "rotate": settings.rotate}
    schedules = {job: Schedule(line, settings.timezone) for job, line in lines.items() if line is not None}
    for job, schedule in schedules.items():
        if fault := _fault_of(schedule):
            raise InputError(f"{workspace.params}: serve.{job} is {schedule.line!r}, which {fault}")
    return schedules


def _is_zone(name: str) -> bool:
    try:
        Schedule("0 0 * * *", name).for_prefect()
    except ValueError:
        return False
    return bool(name)


def _fault_of(schedule: Schedule) -> str | None:
    if len(schedule.line.split()) > 5:  # Prefect takes a sixth for the second, which other programs put first
        return f"has more than five fields. Leave out any seconds and years. {_FORM}"
    if re.search(
        r"\br", schedule.line, re.IGNORECASE
    ):  # Prefect would draw it afresh each time that it looks
        return f"has a random field. {_FORM}"
    try:
        schedule.for_prefect()
    except ValueError:
        return f"is not a cron line. {_FORM}"
    try:
        schedule.next_run(datetime.now(UTC))
    except ValueError:
        return "names a date that never comes. Correct it, or write null for never."
    return None
