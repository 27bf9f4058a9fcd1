"""What recorders and people have noted: alarms, tares, new gates, repairs, checks and accepted changes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from softgate.components.report import suspects
from softgate.components.trend.records import Event
from softgate.edge.errors import InputError
from softgate.edge.recorder.folder import RECORD_FORMAT, SIGNATURE
from softgate.edge.recorder.tares import TARES
from softgate.pipelines.field.journal import Checked, Entry, Outcome, read_journal
from softgate.pipelines.field.outcomes import alarm_folders, read_alarm
from softgate.pipelines.trend.sources import Source
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import short

_LONGEST_LOG = timedelta(minutes=10)
_GATE = re.compile(re.escape(SIGNATURE).encode() + rb"\d+, gate (\w+)")


def _iso(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


class Noted:
    """For one robot's logs. A record that is damaged is left out, and named in `problems`."""

    def __init__(self, sources: Sequence[Source], workspace: Workspace | None, alone: bool) -> None:
        """Unless the robot is `alone` in its workspace, only the journal's entries on its own alarms are its."""
        self.events: list[Event] = []
        self.problems: list[str] = []
        self._tared: dict[object, str] = {}
        journal: list[Entry] = []
        try:
            journal = read_journal(workspace) if workspace else []
        except InputError as error:
            self.problems.append(str(error))
        outcomes = {each.alarm: each for each in journal if isinstance(each, Outcome)}
        own = self._read_recorders(sources, outcomes)
        kept: list[Entry] = [each for each in journal if not isinstance(each, Outcome) and alone]
        kept += [
            each for name, each in outcomes.items() if each.outcome != "false" and (alone or name in own)
        ]
        self.events += [*map(_entry, kept), *_new_gates(sources)]

    def tared(self, source: Source) -> bool:
        """Whether its recorder had noted a tare by its end."""
        return source.at >= self._tared.get(source.recorder, "~")

    def _read_recorders(self, sources: Sequence[Source], outcomes: dict[str, Outcome]) -> set[str]:
        """Returns the names of their alarms."""
        names = set()
        for recorder in dict.fromkeys(each.recorder for each in sources if each.recorder):
            for folder in (each for each in alarm_folders(recorder) if each.parents[1] == recorder):
                names.add(folder.name)
                try:
                    alarm = read_alarm(folder)
                except InputError as error:
                    self.problems.append(str(error))
                    continue
                outcome = outcomes[alarm.name].outcome if alarm.name in outcomes else "open"
                text = f"Alarm {alarm.name[:8].lstrip('0')}: {suspects.name(alarm.suspect)} ({outcome})."
                self.events.append(Event("alarm", text, alarm.at))
            if (path := recorder / TARES).exists():
                try:
                    with RECORD_FORMAT.reading(path) as stored:
                        tares = [(datetime.fromisoformat(t["at"]), t["offsets"]) for t in stored["tares"]]
                        self.events += [Event("tare", _tare(offsets), _iso(at)) for at, offsets in tares]
                        self._tared[recorder] = min((_iso(at - _LONGEST_LOG) for at, _ in tares), default="~")
                except InputError as error:
                    self.problems.append(str(error))
        return names


def _tare(offsets: dict[str, float]) -> str:
    if not offsets:
        return "The tare was cleared."
    furthest = max(offsets, key=lambda name: abs(offsets[name]))
    return f"The gate was tared ({furthest} by {offsets[furthest]:+.3g})."


def _entry(entry: Entry) -> Event:
    if isinstance(entry, Checked):
        return Event("check", f"The check of {entry.log} answered: {entry.answer}.", _iso(entry.at))
    note = f" ({entry.note})" if entry.note else ""
    if isinstance(entry, Outcome):
        text = f"{entry.outcome.capitalize()}{f': {entry.part}' if entry.part else ''}{note}."
        return Event("repair", text, _iso(entry.at), entry.part)
    return Event("reference", f"The changed robot was accepted as healthy{note}.", _iso(entry.at))


def _new_gates(sources: Sequence[Source]) -> Iterator[Event]:
    gates = []
    for each in sorted((each for each in sources if each.recorder), key=lambda each: each.at):
        with suppress(OSError), each.paths[0].open("rb") as file:
            if found := _GATE.match(file.read(200)):
                gates.append((each.at, found[1].decode()))
    for (_, before), (at, digest) in pairwise(gates):
        if digest != before:
            yield Event("gate", f"The robot began to run the gate {short(digest)}.", at)
