"""Gathers a bag's messages into a table for each topic. The three bag formats share it."""

import re
from array import array
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers.decoding import Decode, MessageType, Undecodable, decoder
from softgate.components.logs.readers.files import ZSTD, LogFile, unpacking
from softgate.components.logs.readers.limits import check_shape
from softgate.components.logs.readers.messages import flatten, parts
from softgate.components.logs.readers.stamping import Arrivals, choose_stamps
from softgate.components.logs.readers.table import Contents, Table, listing


@dataclass
class _Stream:
    arrived: array = field(default_factory=lambda: array("q"))
    stamped: array = field(default_factory=lambda: array("q"))
    forms: dict[tuple[str, ...], tuple[array, array]] = field(default_factory=dict)
    """For each set of names that its messages have had: their rows, and their values."""

    def add(self, arrived: int, stamped: int, values: dict[str, float]) -> None:
        if (form := self.forms.get(names := tuple(values))) is None:
            form = self.forms[names] = array("q"), array("d")
        form[0].append(len(self.arrived))
        form[1].extend(values.values())
        self.arrived.append(arrived)
        self.stamped.append(stamped)

    def columns(self, log: str) -> dict[str, NDArray[np.float64]]:
        names = dict.fromkeys(name for form in self.forms for name in form)
        check_shape(log, len(self.arrived), len(names))
        columns = {name: np.full(len(self.arrived), np.nan) for name in names}
        for form, (rows, values) in self.forms.items():
            for name, column in zip(form, np.reshape(values, (len(rows), -1)).T, strict=True):
                columns[name][rows] = column
        return columns


def _place(topic: str, row: int) -> str:
    return f"{topic}, message {row + 1}"


class Topics:
    def __init__(self, file: LogFile) -> None:
        self._file, self._streams = file, dict[str, _Stream]()
        self._unread: dict[str, str] = {}
        self._messages: Counter[str] = Counter()
        self._damaged: Counter[str] = Counter()
        self._values = 0

    def wanted(self, topics: Collection[str]) -> set[str]:
        """Those that a pattern could match. If one matches none, all are read, for its refusal to list."""
        starts = [re.split(r"[*?\[]", pattern)[0].casefold() for pattern in self._file.patterns]
        each = [{t for t in topics if t.casefold()[: len(s)] == s[: len(t)]} for s in starts]
        return set[str]().union(*each) if each and all(each) else set(topics)

    def decoder(self, topic: str, kind: MessageType) -> Decode | None:
        try:
            return decoder(kind)
        except Undecodable as cause:
            self._unread[topic] = f"{topic} is left out, since it {cause}"
            return None

    def add(self, topic: str, decode: Decode | None, arrived: int, data: bytes) -> None:
        self._messages[topic] += 1
        if decode is None:
            return
        if data.startswith(ZSTD):  # rosbag2 can compress each message
            data = self._file.allowance.chunk(unpacking("zstd", data))
        try:
            message = decode(data)
        except Exception:  # generated decoders fail in any way on bytes that do not fit
            self._damaged[topic] += 1
            return
        for suffix, body, stamp in parts(message):
            values: dict[str, float] = {}
            flatten(body, topic + suffix, values)
            if values:
                if (stream := self._streams.get(topic + suffix)) is None:
                    stream = self._streams[topic + suffix] = _Stream()
                stream.add(arrived, stamp, values)
                self._values += len(values)
                check_shape(self._file.name, self._values // len(values), len(values))

    def contents(self, *notes: str) -> Contents:
        if not self._messages:
            return Contents([], [*notes, "it holds no messages"])
        streams = dict(sorted(self._streams.items()))
        orders = {name: np.argsort(each.arrived, kind="stable") for name, each in streams.items()}
        stamps, on_time = choose_stamps(
            [
                Arrivals(name, np.asarray(each.arrived)[orders[name]], np.asarray(each.stamped)[orders[name]])
                for name, each in streams.items()
            ]
        )
        tables = [
            Table.of(
                self._file,
                {key: column[orders[name]] for key, column in each.columns(self._file.name).items()},
                title=name,
                stamps=own,
                locate=partial(_place, name),
            )
            for (name, each), own in zip(streams.items(), stamps, strict=True)
        ]
        return Contents(tables, [*notes, *on_time, *self._left_out()])

    def _left_out(self) -> list[str]:
        notes = [note for topic, note in self._unread.items() if topic in self._messages]
        notes += (
            f"messages of {t} that cannot be decoded and are left out: {n}" for t, n in self._damaged.items()
        )
        silent = [
            topic
            for topic in sorted(self._messages.keys() - self._unread.keys() - self._damaged.keys())
            if not any(name == topic or name.startswith(f"{topic}/") for name in self._streams)
        ]
        return notes + [f"topics of text, logs or images are left out: {listing(silent)}"] * bool(silent)
