"""Tells apart the publishers that share a topic, so that no channel holds two signals and no stream two clocks."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers.ros_series import Messages
from softgate.components.logs.readers.ros_stamps import IN_STEP_NS, Arrivals, Times
from softgate.components.logs.readers.table import listing

Rows = NDArray[np.intp]

_FEWEST, _FEWEST_TO_JUDGE, _COMPARED = 5, 20, 8
# A step from one publisher's value to another's is this many times the steps of a single signal.
_APART, _FAR_APART = 5, 10
_REPEATS = 0.95
_SLOW_NS = 300_000_000  # for two messages
_EVERY_OTHER = 0.35  # the share of spikes that no flicker of a single signal reaches


class Mingled(ValueError):
    """Publishers cannot be told apart. The message says why, and what to do."""


class Publisher(NamedTuple):
    title: str
    rows: Rows
    names: dict[str, str]
    """Its columns in the topic, each with the name that it goes by."""


class _Group(NamedTuple):
    rows: Rows
    labels: tuple[str, ...] = ()


def find_publishers(
    topic: Messages, separator: str = "/", sparse: bool = True
) -> tuple[list[Publisher], list[str]]:
    """The topic's publishers, and notes. A column that several fill gets each one's frame, node or number in its name.

    If `sparse`, publishers that share a clock and no column stay in one table, each blank in the others' rows.
    """
    sets = _joint_sets(topic)
    groups = [group for rows in sets for group in _divided(topic, _Group(rows))]
    filled = [_columns_of(topic, group.rows) for group in groups]
    notes = [*topic.notes]
    for group, names in zip(groups, filled, strict=True):
        notes += _check_single(topic, group.rows, names)
        notes += _changes(topic, group.rows)
    if len(groups) == 1 or (sparse and len(groups) == len(sets) and _share_a_clock(topic)):
        whole = Publisher(topic.name, np.arange(len(topic.arrived)), {name: name for name in topic.columns})
        return [whole], notes
    uses, publishers = Counter(name for names in filled for name in names), []
    for group, names in zip(groups, filled, strict=True):
        title = separator.join((topic.name, *group.labels))
        own = {name: title + name.removeprefix(topic.name) if uses[name] > 1 else name for name in names}
        if len(sets) > 1:
            title = f"{title} ({names[0].removeprefix(topic.name).lstrip(separator)})"
        publishers.append(Publisher(title, group.rows, own))
    titles = listing([each.title for each in publishers])
    return publishers, [
        *notes,
        f"{topic.name} has {len(publishers)} publishers, which are read apart: {titles}",
    ]


def _columns_of(topic: Messages, rows: Rows) -> list[str]:
    filled = frozenset[str]().union(*(topic.forms[code] for code in np.unique(topic.form[rows])))
    return [name for name in topic.columns if name in filled]


def _joint_sets(topic: Messages) -> list[Rows]:
    """The messages, in groups that have no column in common."""
    sets: list[tuple[frozenset[str], list[int]]] = []
    for code, form in enumerate(topic.forms):
        linked = [each for each in sets if not form.isdisjoint(each[0])]
        sets = [each for each in sets if form.isdisjoint(each[0])]
        sets.append(
            (form.union(*(names for names, _ in linked)), [code, *(c for _, own in linked for c in own)])
        )
    return sorted((np.flatnonzero(np.isin(topic.form, codes)) for names, codes in sets if names), key=np.min)


def _share_a_clock(topic: Messages) -> bool:
    stamped = topic.stamped
    in_order = np.all(np.diff(stamped) > -IN_STEP_NS) and np.all(stamped[2:] > stamped[0])
    return not stamped.any() or bool(
        stamped.all() and in_order and Arrivals("", topic.arrived, stamped).trusted
    )


def _divided(topic: Messages, group: _Group) -> list[_Group]:
    """By the first sign that shows two sources at work at once, and then each of those again."""
    for keys, labels, are_rivals in _signs(topic, group.rows):
        kinds, counts = np.unique(keys, return_counts=True)
        if not 1 < len(kinds) <= len(keys) / 3:
            continue
        fullest = [group.rows[keys == kind] for kind in kinds[np.argsort(-counts)[:_COMPARED]]]
        if any(len(b) >= 2 and are_rivals(topic, a, b) for a, b in combinations(fullest, 2)):
            names = [(labels and labels[kind]) or f"publisher_{n}" for n, kind in enumerate(kinds, 1)]
            owns = (
                _Group(group.rows[keys == kind], (*group.labels, name))
                for kind, name in zip(kinds, names, strict=True)
            )
            return [each for own in owns for each in _divided(topic, own)]
    return [group]


def _signs(
    topic: Messages, rows: Rows
) -> Iterator[tuple[NDArray, Sequence[str], Callable[[Messages, Rows, Rows], bool]]]:
    """Ways to sort the messages: (rows,) keys, what each key is called, and what shows two keys to be two sources."""
    for fact, are_rivals in (("frame", _recur), ("node", _compete), ("label", _disagree)):
        labels, codes = np.unique([getattr(each, fact) for each in topic.senders], return_inverse=True)
        yield codes[topic.sender[rows]], labels.tolist(), are_rivals
    yield topic.form[rows], (), _disagree
    yield topic.stamped[rows] == 0, (), _disagree
    if len(rows) > 2 * _FEWEST and topic.stamped[rows].all():
        lateness = topic.arrived[rows] - topic.stamped[rows]
        tail = max(_FEWEST, len(rows) // 200) - 1
        levels = np.sort(lateness)[tail:-tail]
        if (gaps := np.diff(levels)).max() > IN_STEP_NS:
            yield lateness > levels[gaps.argmax()], (), _disagree


def _turns(a: Rows, b: Rows) -> tuple[Rows, Rows]:
    """The rows before and after each change from one to the other."""
    rows = np.sort(np.r_[a, b])
    changes = np.flatnonzero(np.diff(np.isin(rows, b)))
    return rows[changes], rows[changes + 1]


def _recur(topic: Messages, a: Rows, b: Rows) -> bool:
    """Each comes back after the other, which a frame that was renamed does not."""
    return len(_turns(a, b)[0]) >= 3


def _take_turns(topic: Messages, a: Rows, b: Rows) -> bool:
    """They publish at the same time, where a node that takes over from another does not. `a` is the fuller."""
    together = min(np.sum((b > a[0]) & (b < a[-1])), np.sum((a > b[0]) & (a < b[-1])))
    return len(_turns(a, b)[0]) >= max(2 * _FEWEST - 1, together / 2)


def _compete(topic: Messages, a: Rows, b: Rows) -> bool:
    """They take turns, and `b` does more than repeat `a`, as a second robot_state_publisher does."""
    if not _take_turns(topic, a, b):
        return False
    after = np.searchsorted(a, b).clip(1, len(a) - 1)
    same = [
        np.all([column[b] == column[a[near]] for column in topic.columns.values()], axis=0)
        for near in (after - 1, after)
    ]
    return np.mean(same[0] | same[1]) < _REPEATS or _disagree(topic, a, b)


def _disagree(topic: Messages, a: Rows, b: Rows) -> bool:
    """They take turns, and either their clocks or their values are too far apart for one source."""
    if not _take_turns(topic, a, b):
        return False
    before, after = _turns(a, b)
    stamped = topic.stamped
    back = stamped[before] - stamped[after] > max(IN_STEP_NS, 2.5 * np.median(np.diff(stamped[a])))
    if np.mean(back) > 0.25 and _is_steady(stamped[a]) and _is_steady(stamped[b]):
        return True
    for column in topic.columns.values():
        across, within = np.abs(column[after] - column[before]), np.abs(np.diff(column[a]))
        across, within = across[np.isfinite(across)], within[np.isfinite(within)]
        if len(across) >= _FEWEST and len(within) and np.median(across) > _APART * np.mean(within):
            return True
    return False


def _is_steady(times: Times) -> bool:
    steps = np.diff(times)
    return bool(np.median(np.abs(steps - np.median(steps))) < 0.25 * np.median(steps))


def _check_single(topic: Messages, rows: Rows, names: Sequence[str]) -> list[str]:
    """Refuse values that look like several signals. Slow ones get a note, since a command may well alternate."""
    if len(rows) < _FEWEST_TO_JUDGE:
        return []
    times = topic.stamped[rows] if np.all(np.diff(topic.stamped[rows]) > 0) else topic.arrived[rows]
    verdicts = []
    for name in names[:: 1 + len(names) // 32]:
        values = topic.columns[name][rows]
        known = np.isfinite(values)
        if known.sum() >= _FEWEST_TO_JUDGE and len(levels := np.unique(values[known])) > 2:
            verdicts.append(_zigzags(values[known], times[known], np.diff(levels).min()))
    if not any(verdicts) or 2 * sum(verdicts) < len(verdicts):
        return []
    if np.median(times[2:] - times[:-2]) > _SLOW_NS:
        return [
            f"{topic.name} jumps to and fro between two levels, and is read as one signal from one publisher"
        ]
    raise Mingled(
        "jumps to and fro between two signals, as when two nodes publish on it, and nothing in its messages "
        "tells them apart: record each on a topic of its own, or with its own frame_id"
    )


def _zigzags(values: NDArray[np.float64], times: Times, resolution: float) -> bool:
    """Whether single values keep leaping away and back: about every other one, or at a steady rate of their own."""
    into, out, past = (
        np.abs(each) for each in (np.diff(values)[:-1], np.diff(values)[1:], values[2:] - values[:-2])
    )
    usual, leap = max(np.quantile(np.minimum(out, past), 0.6), resolution), np.minimum(into, out)
    spikes = np.flatnonzero((leap > _FAR_APART * usual) & (leap > 3 * past))
    # Three or four signals in rotation each come back near to, but not exactly at, their last value.
    rounds = (np.quantile(np.abs(values[lag:] - values[:-lag]), 0.8) for lag in (3, 4))
    rotate = any(1e-9 * np.median(out) < each < np.median(out) / _FAR_APART for each in rounds)
    if rotate or len(spikes) > _EVERY_OTHER * len(values):
        return True
    # A glitch takes the place of a sample, where another publisher's message comes between two.
    return len(spikes) >= 2 * _FEWEST and bool(
        _is_steady(times[spikes + 1])
        and np.median(times[spikes + 2] - times[spikes]) < 1.25 * np.quantile(np.diff(times), 0.9)
    )


def _changes(topic: Messages, rows: Rows) -> Iterator[str]:
    """Notes on what changed among messages that are read as one stream."""
    senders = [topic.senders[code] for code in np.unique(topic.sender[rows])]
    for kind, seen in (
        ("nodes", {each.node for each in senders}),
        ("frames", {each.frame for each in senders}),
    ):
        if len(seen) > 1:
            shown = listing(sorted(each or "none" for each in seen))
            yield f"{topic.name} has several {kind} in turn, and is read as one stream: {shown}"
    codes, counts = np.unique(topic.form[rows], return_counts=True)
    if len(codes) > 1:
        width = len(_columns_of(topic, rows))
        short = sum(
            count for code, count in zip(codes, counts, strict=True) if len(topic.forms[code]) < width
        )
        yield f"messages of {topic.name} that lack some of its values, which count as missing: {short}"
