"""Which files belong to one run, and which channels are read from each run."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pyarrow as pa

from softgate.components.logs.column_names import is_counter_name
from softgate.components.logs.folders import log_name
from softgate.components.logs.ingest import channels
from softgate.components.logs.ingest.channels import MissingChannelError
from softgate.components.logs.ingest.resample import Recording, recording_of
from softgate.components.logs.ingest.streams import Log, StreamRows, open_log
from softgate.components.logs.readers.table import listing
from softgate.components.logs.settings import IngestSettings
from softgate.edge.errors import InputError

Kind = frozenset[str]
"""The channels that a file holds."""


def group_files(held: Mapping[Path, Kind], root: Path | None) -> list[tuple[Path, ...]] | None:
    """Group files that each hold only some channels into runs. None if their channels do not complete each other."""
    everything = frozenset[str]().union(*held.values())
    parts = {path: kind for path, kind in held.items() if kind != everything}
    kinds = set(parts.values())
    if len(kinds) < 2 or not all(kinds) or any(a & b for a, b in combinations(kinds, 2)):
        return None
    if sum(map(len, kinds)) != len(everything):
        return None
    runs: list[tuple[Path, ...]] = [(path,) for path in held if path not in parts]
    crowded = Counter(path.parent for path in parts)

    def folder(path: Path) -> Path:
        """Files that are left over in a folder of several runs do not belong together."""
        return path.parent if crowded[path.parent] == len(kinds) else path

    for key_of in (_shared_words(parts, r"[^\W_]+"), _shared_words(parts, r"\d+|[^\W\d_]+"), folder):
        groups: dict[Hashable, list[Path]] = defaultdict(list)
        for path in parts:
            groups[key_of(path)].append(path)
        for paths in groups.values():
            if len(paths) == len({parts[path] for path in paths}) == len(kinds):
                runs.append(tuple(paths))
        parts = {path: kind for path, kind in parts.items() if not any(path in run for run in runs)}
    if parts:
        path, kind = next(iter(parts.items()))
        raise InputError(
            f"{log_name(path, root)} lacks {listing(sorted(everything - kind))}, and no single file that has them "
            "goes with it. Put the files of each run in a folder of their own, or number them alike, as in "
            "commands_3.csv and poses_3.csv."
        )
    return sorted(runs)


def _shared_words(parts: Mapping[Path, Kind], word: str) -> Callable[[Path], Hashable]:
    """A run is known by the words of a path that files of every kind use, and by any number in it."""

    def words(path: Path) -> list[str]:
        return re.findall(word, str(path.parent / path.name.partition(".")[0]).casefold())

    by_kind: dict[Kind, list[Path]] = defaultdict(list)
    for path, kind in parts.items():
        by_kind[kind].append(path)
    used = [{each for path in paths for each in words(path)} for paths in by_kind.values()]
    shared = set.intersection(*used)
    # A number in all of a kind's names, as in imu1, tells kinds apart. Any other tells runs apart.
    constant = {kind: _in_all(map(words, paths)) for kind, paths in by_kind.items()}

    alike = Counter((path.parent, kind) for path, kind in parts.items())

    def key(path: Path) -> Hashable:
        usual = constant[parts[path]]
        kept = tuple(w for w in words(path) if w in shared or (w not in usual and not w.isalpha()))
        own = set(words(Path(path.name))) - usual
        # Among several runs, cmd_ramp is not obs_step's partner just because neither name has a match.
        return path if alike[path.parent, parts[path]] > 1 and own and own.isdisjoint(kept) else kept

    return key


def _in_all(lists: Iterable[list[str]]) -> set[str]:
    return set.intersection(*map(set, lists))


class Chooser:
    """Reads each run with the channels that the settings choose: in their stated order, or else the first run's."""

    def __init__(self, settings: IngestSettings, root: Path | None, labels: str | None) -> None:
        self.settings, self.root, self.labels = settings, root, labels
        self.first = ""
        self.sensors: list[str] = []
        self.commands: list[str] = []
        """With the context after them."""
        self.context: list[str] = []
        self.units: dict[str, str] = {}
        self.codes: dict[str, set[float]] = defaultdict(set)
        """By channel, the values that were found to mean "no reading"."""
        self._signals: tuple[str, ...] = ()

    def held_by(self, paths: Sequence[Path]) -> frozenset[str]:
        """The chosen channels that one file or one split bag has, whatever it lacks."""
        log = self._open(paths)
        reserved = self._reserved(log)
        names = [name for name in log.names if name not in reserved]
        found = (name for pattern in self._patterns for name in channels.match(pattern, names))
        return frozenset(
            name.casefold() for name in found if name in self._patterns or not is_counter_name(name)
        )

    def read(self, paths: Sequence[Path]) -> tuple[StreamRows, Recording]:
        """The rows keep only their columns of labels."""
        settings, log = self.settings, self._open(paths)
        reserved = self._reserved(log)
        sensors = self._ordered(channels.select(log, settings.sensors, "sensor", reserved))
        commands = self._ordered(channels.select(log, settings.commands, "command", reserved))
        context = self._ordered(channels.select(log, settings.context, "context", reserved))
        roles = {"sensor": sensors, "command": commands, "context": context}
        for (one, mine), (other, theirs) in combinations(roles.items(), 2):
            if both := [name for name in mine if name in theirs]:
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
        self._signals = self._signals or rows.signals
        if rows.signals not in ((), self._signals):
            raise InputError(
                f"{log.name} holds the signal {listing(rows.signals)}, and another log holds "
                f"{listing(self._signals)} in the same column. Name the signals themselves as sensors and commands."
            )
        for own, name in zip(sensors + commands, self.sensors + self.commands, strict=True):
            self.codes[name].update(rows.codes.get(own, ()))
            self.units[name] = self.units.get(name) or rows.table.units.get(own, "")
        values = rows.table.matrix(sensors), rows.table.matrix(commands)
        rows = replace(
            rows, table=rows.table.keeping([name for name in self._labels(log) if name in rows.table.names])
        )
        del log
        pa.default_memory_pool().release_unused()
        return rows, recording_of(rows, *values, episode, settings.hole_s)

    def _as_stated(self, names: list[str]) -> list[str]:
        """The names as `ingest.order` spells them, whatever case this log gives them."""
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
        return open_log(paths, self.settings.hints, self._patterns + labels, self.root, labels)

    def _labels(self, log: Log) -> list[str]:
        found = (channels.find(log, name) for name in (self.settings.episode, self.labels) if name)
        return [name for name in found if name]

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
