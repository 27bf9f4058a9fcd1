"""Collects one topic's messages, whose fields may change from one to the next, into columns."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers.files import check_shape
from softgate.components.logs.readers.ros_messages import LONGEST_LIST, Item, is_identifier
from softgate.components.logs.readers.ros_stamps import Times
from softgate.components.logs.readers.table import listing

_SIMULATED_NS = 10**17  # an earlier time is no date
_RESET_NS = 10**9
_INDEX = re.compile(r"\d+\]?(?=[./]|$)")


class Sender(NamedTuple):
    """What is known of a message's source. Any of it may be blank."""

    node: str = ""
    frame: str = ""
    label: str = ""


@dataclass(frozen=True)
class Messages:
    """One topic, in order of arrival. Arrays are (messages,)."""

    name: str
    arrived: Times
    stamped: Times
    columns: dict[str, NDArray[np.float64]]
    places: NDArray[np.int64]
    """Where each was found: its part of a bag, or its line."""
    sender: NDArray[np.int64]
    """An index into `senders`."""
    senders: Sequence[Sender]
    form: NDArray[np.int64]
    """An index into `forms`, which are the sets of columns that a message may fill."""
    forms: Sequence[frozenset[str]]
    notes: Sequence[str] = ()


class _Form(NamedTuple):
    names: tuple[str, ...]
    items: tuple[Item, ...]


@dataclass
class Series:
    name: str
    separator: str = "/"
    _facts: array = field(default_factory=lambda: array("q"))
    """For each message: its arrival, its stamp, its place and its sender."""
    _senders: dict[Sender, int] = field(default_factory=dict)
    _forms: dict[_Form, tuple[array, array]] = field(default_factory=dict)
    """Each with its messages' rows, and their values."""

    def add(
        self,
        arrived: int,
        stamped: int,
        place: int,
        sender: Sender,
        values: dict[str, float],
        items: Iterable[Item] = (),
    ) -> None:
        if (form := self._forms.get(key := _Form(tuple(values), tuple(items)))) is None:
            form = self._forms[key] = array("q"), array("d")
        form[0].append(len(self._facts) // 4)
        form[1].extend(values.values())
        self._facts.extend((arrived, stamped, place, self._senders.setdefault(sender, len(self._senders))))

    def messages(self, log: str) -> Messages:
        facts = np.reshape(self._facts, (-1, 4))
        order = _by_arrival(facts[:, 0])
        ranks = np.argsort(order)
        named, notes = self._column_names()
        names = dict.fromkeys(name for own in named for name in own if name)
        check_shape(log, len(order), len(names))
        columns = {name: np.full(len(order), np.nan) for name in names}
        forms = sorted({frozenset(filter(None, own)) for own in named}, key=sorted)
        codes, form = {each: code for code, each in enumerate(forms)}, np.empty(len(order), np.int64)
        for own, (rows, values) in zip(named, self._forms.values(), strict=True):
            at = ranks[np.asarray(rows)]
            form[at] = codes[frozenset(filter(None, own))]
            for name, column in zip(own, np.reshape(values, (len(rows), -1)).T, strict=True):
                if name:
                    columns[name][at] = column
        arrived, stamped, places, sender = facts[order].T
        return Messages(
            self.name, arrived, stamped, columns, places, sender, [*self._senders], form, forms, notes
        )

    def _column_names(self) -> tuple[list[Sequence[str]], list[str]]:
        """For each form. Items go by their place while each keeps to its own, and else by their name or id."""
        at_place, in_array = defaultdict(set), defaultdict(set)
        for item in (item for form in self._forms for item in form.items):
            at_place[item.place].add(item.label)
            in_array[item.array].add(item.label)
        if all(len(labels) == 1 for labels in at_place.values()):
            return [form.names for form in self._forms], []
        if passing := [name for name, labels in in_array.items() if len(labels) > LONGEST_LIST]:
            note = (
                f"the items of {listing(passing)} go by their place, since they have over {LONGEST_LIST} ids"
            )
            return [form.names for form in self._forms], [note]
        note = f"the items of {listing([*in_array])} change places, so they go by their names or ids"
        return [self._by_label(form) for form in self._forms], [note]

    def _by_label(self, form: _Form) -> list[str]:
        """The id itself gets a blank name. Items that share a label keep their places."""
        counts = Counter((item.array, item.label) for item in form.items)
        new = {
            item.place: f"{item.array}{self.separator}{item.label}"
            for item in form.items
            if counts[item.array, item.label] == 1
        }

        def renamed(name: str) -> str:
            end = next((index.end() for index in _INDEX.finditer(name) if name[: index.end()] in new), 0)
            if end and is_identifier(name[end + 1 :].removesuffix("[0]")):
                return ""
            return new[name[:end]] + name[end:] if end else name

        return list(map(renamed, form.names))


def _by_arrival(arrived: Times) -> NDArray[np.intp]:
    """The order of the messages. A simulation that was reset uses its times again, and its runs must not mingle."""
    resets = (np.diff(arrived, prepend=arrived[0]) < -_RESET_NS) & (arrived.max() < _SIMULATED_NS)
    return np.lexsort((arrived, np.cumsum(resets)))
