"""Gathers a bag's messages, from one file or from its parts. The three bag formats share it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers.files import COLUMNS, ZSTD, LogFile, check_shape, unpacking
from softgate.components.logs.readers.ros_messages import (
    LONGEST_ARRAY,
    LONGEST_LIST,
    Findings,
    flatten,
    frame_of,
    label_of,
    parts,
)
from softgate.components.logs.readers.ros_publishers import Mingled, find_publishers
from softgate.components.logs.readers.ros_series import Sender, Series
from softgate.components.logs.readers.ros_tables import Stream, streams_of, tables_of
from softgate.components.logs.readers.ros_types import Decode, MessageType, Undecodable, decoder
from softgate.components.logs.readers.table import Contents, Table, listing, printable
from softgate.edge.errors import InputError

_INSTANT_S = 1e-6


class Span(NamedTuple):
    """The first and last arrival in a file, in nanoseconds."""

    start: int
    end: int
    messages: int


class Source(NamedTuple):
    """One connection of a topic."""

    topic: str
    node: str
    decode: Decode | None
    """None if its messages hold no channels, and need only be counted."""


class Topics:
    """A reader calls `source` for each connection, and then `add` for each message."""

    def __init__(self, files: Sequence[LogFile], everything: bool) -> None:
        self._files, self._everything, self._part = files, everything, 0
        self._starts = [re.split(r"[*?\[]", pattern)[0].casefold() for pattern in files[0].patterns]
        self._listed: set[str] = set()
        self._connections: Counter[tuple[int, str]] = Counter()
        self._series: dict[str, Series] = {}
        self._unread: dict[str, str] = {}
        self._too_long: dict[int, set[str]] = defaultdict(set)
        self._messages: Counter[str] = Counter()
        self._damaged: Counter[str] = Counter()
        self._notes: list[str] = []
        self._values = 0

    def gather(self, reader: Callable[[LogFile, "Topics"], None]) -> None:
        for part, file in enumerate(self._files):
            self._part = part
            reader(replace(file), self)  # a copy has its own allowance, since a file may be read twice

    @property
    def unmatched(self) -> bool:
        """Whether a pattern can match no topic."""
        return not all(any(_may_match(start, topic) for topic in self._listed) for start in self._starts)

    def source(self, topic: str, kind: MessageType, node: str | None = None) -> Source | None:
        """To be called once for each connection in a file. None if no pattern could match the topic."""
        self._listed.add(topic)
        if not self._everything and not any(_may_match(start, topic) for start in self._starts):
            return None
        self._connections[self._part, topic] += 1
        node = (node or "").strip("/") or f"publisher_{self._connections[self._part, topic]}"
        try:
            return Source(topic, node, decoder(kind))
        except Undecodable as cause:
            self._unread[topic] = str(cause)
            return Source(topic, node, None)

    def note(self, text: str) -> None:
        self._notes.append(f"{self._files[self._part].name}: {text}" if self._files[1:] else text)

    def skip(self, source: Source, messages: int) -> None:
        if messages:
            self._messages[source.topic] += messages

    def add(self, file: LogFile, source: Source, arrived: int, data: bytes) -> None:
        topic, node, decode = source
        self._messages[topic] += 1
        if decode is None:
            return
        if data.startswith(ZSTD):  # rosbag2 can compress each message
            data = file.allowance.chunk(unpacking("zstd", data))
        try:
            message = decode(data)
        except Exception:  # generated decoders fail in any way on bytes that do not fit
            self._damaged[topic] += 1
            return
        for suffix, body, stamp in parts(message):
            name = topic + suffix
            for longest in (LONGEST_ARRAY, LONGEST_LIST):
                values, found = dict[str, float](), Findings()
                flatten(body, name, values, found, longest)
                if len(values) <= COLUMNS:
                    break
            for array, limit in found.too_long.items():
                self._too_long[limit].add(re.sub(r"\[\d+\]", "[*]", array))
            if values:
                if (series := self._series.get(name)) is None:
                    series = self._series[name] = Series(name)
                sender = Sender(node, frame_of(body), label_of(body))
                series.add(arrived, stamp, self._part, sender, values, found.items)
                self._values += len(values)
                check_shape(file.name, self._values // len(values), len(values))

    def contents(self) -> tuple[Contents, list[float]]:
        """The tables, and for each file the time from which its messages count."""
        file, notes = self._files[0], self._notes
        if not self._messages:
            return Contents([], [*notes, "it holds no messages"]), []
        left_out = self._left_out()
        unread = {topic: cause for topic, cause in self._unread.items() if topic in self._messages}
        streams: list[Stream] = []
        for name in sorted(self._series):
            topic = self._series.pop(name).messages(file.name)
            try:
                publishers, own = find_publishers(topic)
            except Mingled as cause:
                unread[name] = str(cause)
                continue
            streams += streams_of(topic, publishers)
            notes += own
        self._refuse_if_asked_for(unread)
        tables, on_time = tables_of(file, streams, _place)
        notes += on_time + [f"{topic} is left out, since it {cause}" for topic, cause in unread.items()]
        return Contents(tables, notes + left_out), _part_starts(tables, streams, len(self._files))

    def _refuse_if_asked_for(self, unread: dict[str, str]) -> None:
        """Otherwise the user would hear only that a pattern matches no column."""
        for start in self._starts:
            above = (each for each in self._listed | unread.keys() if start.startswith(f"{each.casefold()}/"))
            if (topic := max(above, key=len, default="")) in unread:
                raise InputError(printable(f"{self._files[0].name}: {topic} {unread[topic]}."))

    def _left_out(self) -> list[str]:
        notes = [
            f"messages of {t} that cannot be decoded and are left out: {n}" for t, n in self._damaged.items()
        ]
        notes += (
            f"arrays that are longer than their limit of {limit:,} items are left out: {listing(sorted(names))}"
            for limit, names in self._too_long.items()
        )
        named = set(self._series).union(*self._too_long.values())
        silent = [
            topic
            for topic in sorted(self._messages.keys() - self._unread.keys() - self._damaged.keys())
            if not any(name == topic or name.startswith(f"{topic}/") for name in named)
        ]
        return notes + [f"topics of text, logs or images are left out: {listing(silent)}"] * bool(silent)


def read_bag(
    files: Sequence[LogFile], reader: Callable[[LogFile, Topics], None]
) -> tuple[Contents, list[float]]:
    """Only the topics that a pattern could match are read. If one matches none, all are, for the error to list."""
    topics = Topics(files, everything=not files[0].patterns)
    topics.gather(reader)
    if topics.unmatched:
        topics = Topics(files, everything=True)
        topics.gather(reader)
    return topics.contents()


def _may_match(start: str, topic: str) -> bool:
    return topic.casefold()[: len(start)] == start[: len(topic)]


def _place(title: str, places: NDArray[np.int64], row: int) -> str:
    return f"{title}, message {row + 1}"


def _part_starts(tables: Sequence[Table], streams: Sequence[Stream], count: int) -> list[float]:
    """A part with no rows starts with the next, or else just after the last row."""
    starts, end = np.full(count, np.inf), -np.inf
    for table, stream in zip(tables, streams, strict=True):
        if table.stamps:
            times = table.stamps.origin_s + table.stamps.seconds
            np.minimum.at(starts, stream.places, times)
            end = max(end, times.max())
    return np.minimum.accumulate(np.minimum(starts, end + _INSTANT_S)[::-1])[::-1].tolist()
