"""Reads each run with the channels that the settings choose, in their stated order or else in that of the first."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from softgate.components.logs import channels
from softgate.components.logs.channels import MissingChannelError
from softgate.components.logs.log import Log, Rows, open_log
from softgate.components.logs.names import is_counter_name
from softgate.components.logs.readers.table import listing
from softgate.components.logs.recording import Recording, read_recording
from softgate.components.logs.settings import IngestSettings
from softgate.edge.errors import InputError


class Chooser:
    def __init__(self, settings: IngestSettings, root: Path | None, labels: str | None) -> None:
        self.settings, self.root, self.labels = settings, root, labels
        self.first = ""
        self.sensors: list[str] = []
        self.commands: list[str] = []
        """With the context after them."""
        self.context: list[str] = []

    def held_by(self, path: Path) -> frozenset[str]:
        """The chosen channels that one file has, whatever it lacks."""
        log = self._open([path])
        reserved = self._reserved(log)
        names = [name for name in log.names if name not in reserved]
        found = (name for pattern in self._patterns for name in channels.match(pattern, names))
        return frozenset(
            name.casefold() for name in found if name in self._patterns or not is_counter_name(name)
        )

    def read(self, paths: Sequence[Path]) -> tuple[Rows, Recording]:
        settings, log = self.settings, self._open(paths)
        reserved = self._reserved(log)
        sensors = self._ordered(channels.select(log, settings.sensors, "sensor", reserved))
        commands = self._ordered(channels.select(log, settings.commands, "command", reserved))
        context = self._ordered(channels.select(log, settings.context, "context", reserved))
        roles = {"sensor": sensors, "command": commands, "context": context}
        for (one, own), (other, theirs) in combinations(roles.items(), 2):
            if both := [name for name in own if name in theirs]:
                raise InputError(
                    f"{log.name}: {listing(both)} would be both {one} and {other}. Its columns are "
                    f"{listing(log.names)}. Narrow the patterns so that each column has one role."
                )
        commands += context
        if not self.first:
            self.first = log.name
            self.sensors, self.commands, self.context = map(self._as_stated, (sensors, commands, context))
        sensors = _in_order(sensors, log.name, self.sensors, self.first)
        commands = _in_order(commands, log.name, self.commands, self.first)
        episode = log.episode_column()
        rows = log.rows(sensors + commands, self._labels(log))
        return rows, read_recording(rows, sensors, commands, episode, settings.hole_s)

    def _as_stated(self, names: list[str]) -> list[str]:
        """Whatever case this log gives them."""
        order = self.settings.order
        lacking = {name.casefold(): name for name in order if name not in names}
        return [name if name in order else lacking.pop(name.casefold(), name) for name in names]

    def _ordered(self, names: list[str]) -> list[str]:
        order, stated = self.settings.order, dict(zip(names, self._as_stated(names), strict=True))
        return sorted(
            names, key=lambda name: order.index(stated[name]) if stated[name] in order else len(order)
        )

    @property
    def _patterns(self) -> list[str]:
        return self.settings.sensors + self.settings.commands + self.settings.context

    def _open(self, paths: Sequence[Path]) -> Log:
        labels = [name for name in (self.settings.episode, self.labels) if name]
        return open_log(paths, self.settings.hints, self._patterns + labels, self.root)

    def _labels(self, log: Log) -> list[str]:
        return [
            found
            for name in (self.settings.episode, self.labels)
            if name and (found := channels.find(log, name))
        ]

    def _reserved(self, log: Log) -> list[str]:
        return log.clocks(self._patterns) + self._labels(log)


def _in_order(own: list[str], log: str, wanted: list[str], first_log: str) -> list[str]:
    """This log's names for the first log's channels."""
    if set(own) == set(wanted):
        return wanted
    by_fold = {name.casefold(): name for name in own}
    folded = [name.casefold() for name in wanted]
    if len(by_fold) == len(own) and sorted(by_fold) == sorted(folded):
        return [by_fold[name] for name in folded]
    lacking = [name for name in wanted if name not in own]
    if not lacking:
        log, first_log, lacking = first_log, log, [name for name in own if name not in wanted]
    raise MissingChannelError(
        f"{log}: the column {listing(lacking)} is missing, which {first_log} has. Every log needs the same "
        "channels: narrow the patterns, or leave one of the logs out."
    )
