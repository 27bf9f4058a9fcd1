"""The alarms that recorders have left in a folder."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from softgate.components.logs.readers.table import listing
from softgate.edge.decision import Suspect
from softgate.edge.errors import InputError
from softgate.edge.recorder.folder import ALARM_RECORD, ALARMS, LOG, RECORD_FORMAT


@dataclass(frozen=True)
class Alarm:
    folder: Path
    at: str
    suspect: Suspect

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def log(self) -> Path:
        return self.folder / LOG


def read_alarm(folder: Path) -> Alarm:
    with RECORD_FORMAT.reading(folder / ALARM_RECORD) as record:
        return Alarm(folder, str(record["at"]), TypeAdapter(Suspect).validate_python(record["suspect"] or {}))


def alarm_folders(recordings: Path) -> list[Path]:
    """The alarms' folders at any depth, sorted by name."""
    return sorted(
        (path.parent for path in recordings.rglob(f"{ALARMS}/*/{ALARM_RECORD}")), key=lambda each: each.name
    )


def find_alarm(recordings: Path, typed: str) -> Alarm:
    """By its number, its name or its folder."""
    if (Path(typed) / ALARM_RECORD).is_file():
        return read_alarm(Path(typed).absolute())
    folders = alarm_folders(recordings)
    found = [each for each in folders if typed == each.name or typed.zfill(8) == each.name[:8]]
    if len(found) > 1:
        raise InputError(f"{typed} could be {listing([str(each) for each in found])}. Give the folder.")
    if not found:
        names = [each.name for each in folders]
        known = f"It has {listing(names)}" if names else "Copy the recorder's folder there"
        raise InputError(f"{recordings} holds no alarm {typed!r}. {known}.")
    return read_alarm(found[0])
