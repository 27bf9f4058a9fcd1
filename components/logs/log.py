"""One run as it was saved: a file or several, as streams of rows that each have their own clock."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from softgate.components.logs import channels
from softgate.components.logs.clock import Clock, clock_columns, find_clock
from softgate.components.logs.finding import log_name
from softgate.components.logs.interleaving import refuse_interleaved
from softgate.components.logs.joining import join
from softgate.components.logs.names import is_counter_name, is_time_name
from softgate.components.logs.readers import recorded
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.formats import read_file
from softgate.components.logs.readers.table import Table
from softgate.components.logs.settings import Hints
from softgate.components.logs.trials import stack_trials
from softgate.edge.errors import InputError


@dataclass(frozen=True)
class Rows:
    """The streams that hold the chosen columns, as one table."""

    name: str
    digest: str
    """Of the files' bytes, and of the streams whose rows these are."""
    table: Table
    clock: Clock | None


@dataclass(frozen=True)
class Log:
    files: tuple[LogFile, ...]
    formats: tuple[str, ...]
    streams: tuple[Table, ...]
    notes: tuple[str, ...]
    hints: Hints

    @property
    def name(self) -> str:
        return " + ".join(file.name for file in self.files)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for stream in self.streams for name in stream.names))

    def episode_column(self) -> str | None:
        """A recorder's log marks its episodes itself."""
        if self.hints.episode is None or self.formats == (recorded.FORMAT,):
            return None
        return channels.require(self, self.hints.episode, "episode")

    def clocks(self, named: Sequence[str]) -> list[str]:
        """The columns that serve as time or, between streams, as a counter. Those `named` outright do not."""
        if self.hints.time and not any(stream.stamps for stream in self.streams):
            channels.require(self, self.hints.time, "time")
        found = [name for stream in self.streams for name in clock_columns(stream, self.hints.time, named)]
        shared = Counter(name for stream in self.streams for name in set(stream.names))
        counters = [name for name, count in shared.items() if count > 1 and name not in named]
        timed = found or any(stream.stamps for stream in self.streams)
        seconds = [name for name in shared if len(name) > 1 and name not in named and is_time_name(name)]
        return list(dict.fromkeys(found + counters + (seconds if timed else [])))

    def rows(self, columns: Sequence[str], labels: Sequence[str] = (), only: Table | None = None) -> Rows:
        """`columns` hold numbers; a label holds until its stream gives another."""
        used = [only] if only else [each for each in self.streams if not set(columns).isdisjoint(each.names)]
        extra = [name for name in labels if not any(name in stream.names for stream in used)]
        used += [stream for stream in self.streams if not set(extra).isdisjoint(stream.names)]
        clocks = [find_clock(stream, self.hints, columns, self._pace(stream, columns)) for stream in used]
        for stream in used:
            refuse_interleaved(stream, labels)
        table, clock = (
            join(self.name, used, clocks, columns, labels, self.hints) if used[1:] else (used[0], clocks[0])
        )
        parts = sorted(file.digest for file in self.files) + sorted(s.title for s in used if s.title)
        digest = hashlib.sha256("\n".join(parts).encode()).hexdigest() if parts[1:] else parts[0]
        return Rows(self.name, digest, replace(table, notes=self.notes + table.notes), clock)

    def _pace(self, stream: Table, columns: Sequence[str]) -> Clock | None:
        """The fullest stream's clock, for a sparser one."""
        fullest = max(self.streams, key=len)
        with suppress(InputError):  # it is reported if that stream is used
            return (
                find_clock(fullest, self.hints, columns)
                if len(fullest) > len(stream) and not stream.stamps
                else None
            )
        return None


def open_log(
    paths: Sequence[Path], hints: Hints, patterns: Sequence[str] = (), root: Path | None = None
) -> Log:
    """The files of one run. Messages name them relative to `root`. `patterns` are the columns that will be used."""
    files = [LogFile(log_name(path, root), path, hints.decimal, tuple(patterns)) for path in paths]
    formats, contents = zip(*map(read_file, files), strict=True)
    tables = [
        _prefixed(table, table.title if each.tables[1:] else file.name, patterns)
        for file, each in zip(files, contents, strict=True)
        for table in each.tables
    ]
    notes = tuple(dict.fromkeys(note for each in contents for note in each.notes))
    return Log(tuple(files), tuple(dict.fromkeys(formats)), _apart(stack_trials(tables), hints), notes, hints)


def _prefixed(table: Table, source: str, patterns: Sequence[str]) -> Table:
    """The pattern `word:name` takes a column from the file, sheet or group whose own name holds that word."""
    new: dict[str, str] = {}
    for pattern in patterns:
        word, _, rest = pattern.partition(":")
        if (
            word
            and rest
            and word.casefold() in source.casefold()
            and not channels.match(pattern, table.names)
        ):
            new |= {name: f"{word}:{name}" for name in channels.match(rest, table.names)}
    return table.renamed(new)


def _apart(streams: Sequence[Table], hints: Hints) -> tuple[Table, ...]:
    """A name that several streams use gets each one's title before it, unless it is a clock's or a label's."""
    counts = Counter(name for stream in streams for name in set(stream.names))
    shared = {name for name, count in counts.items() if count > 1 and name not in (hints.time, hints.episode)}
    clashing = {name for name in shared if not is_time_name(name) and not is_counter_name(name)}
    return tuple(
        stream.renamed({name: f"{stream.title or Path(stream.name).stem}:{name}" for name in clashing})
        for stream in streams
    )
