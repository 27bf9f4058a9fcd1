"""Noticing the alarms that the robots' recorders have left in `recordings/`."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from softgate.edge.errors import InputError
from softgate.edge.json_file import JsonFormat
from softgate.edge.recorder.folder import ALARM_RECORD, ALARMS, FIELD
from softgate.pipelines.serving.notices import post, tell
from softgate.pipelines.workspace.paths import Workspace

FORMAT = JsonFormat(1)
_MOST_LISTED = 20


@dataclass(frozen=True)
class Alarm:
    folder: str
    """Within the workspace."""
    at: str
    suspect: dict[str, Any]

    @property
    def key(self) -> str:
        """It stays the same if the recorder's folder is moved or copied."""
        return f"{Path(self.folder).name} {self.at}"

    @property
    def is_of_a_sensor(self) -> bool:
        return self.suspect.get("kind") == "sensor_fault"

    def __str__(self) -> str:
        kind, part = self.suspect.get("kind"), self.suspect.get("part")
        what = str(kind or "a change").replace("_", " ") + (f" at {part}" if part else "")
        text = f"Alarm at {self.at}: {what}, in {self.folder}."
        return "".join(sign if sign.isprintable() else " " for sign in text)


@dataclass(frozen=True)
class AlarmLog:
    """The alarms that `softgate serve` has reported so far."""

    seen: tuple[str, ...] = ()
    last: str = ""

    @classmethod
    def load(cls, workspace: Workspace) -> "AlarmLog":
        with suppress(InputError), FORMAT.reading(workspace.state / "alarms.json") as saved:
            return cls(tuple(saved["seen"]), saved["last"])
        return cls()

    def save(self, workspace: Workspace) -> None:
        FORMAT.write(workspace.state / "alarms.json", {"seen": self.seen, "last": self.last})


def proposal_flag(workspace: Workspace) -> Path:
    """A file that exists from an alarm until a job to propose a recalibration has been queued."""
    return workspace.state / "proposal_due"


class AlarmWatch:
    def __init__(self, workspace: Workspace) -> None:
        self.log, self.saved = AlarmLog.load(workspace), True

    def look(self, workspace: Workspace) -> None:
        """Report all new alarms in one notice, so that a month's recordings do not make a hundred."""
        seen = set(self.log.seen)
        found = {alarm.key: alarm for alarm in _alarms(workspace) if alarm.key not in seen}
        if new := sorted(found.values(), key=lambda alarm: alarm.at):
            text = str(new[-1]) + (f" It is the latest of {len(new)} new ones." if len(new) > 1 else "")
            tell("alarm", text)
            listed = [
                {"folder": a.folder, "at": a.at, "suspect": a.suspect or None} for a in new[-_MOST_LISTED:]
            ]
            post(workspace, "alarm", text, alarms=listed)
            self.log, self.saved = AlarmLog((*self.log.seen, *found), str(new[-1])), False
            if not all(alarm.is_of_a_sensor for alarm in new):
                proposal_flag(workspace).touch()
        if not self.saved:
            self.log.save(workspace)
            self.saved = True


def _alarms(workspace: Workspace) -> Iterator[Alarm]:
    """The recorded alarms. One that cannot be read is still being copied, and is read the next time."""
    for top, folders, files in os.walk(workspace.recordings):
        path = Path(top)
        own = ALARMS in folders  # a recorder's field logs are many, and hold no alarm
        folders[:] = [name for name in folders if not name.startswith(".") and not (own and name == FIELD)]
        if ALARM_RECORD in files and path.parent.name == ALARMS:
            with suppress(OSError, ValueError, KeyError, TypeError):
                text = (path / ALARM_RECORD).read_text(encoding="utf-8-sig")
                record = json.loads(text, parse_constant=lambda _: None)
                folder = os.fsencode(path.relative_to(workspace.root)).decode(errors="replace")
                yield Alarm(folder, str(record["at"]), dict(record["suspect"] or {}))
