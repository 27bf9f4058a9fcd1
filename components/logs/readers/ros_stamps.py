"""Puts a recording's topics on one clock, from each message's stamp and its arrival. Times are in nanoseconds."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers.table import Stamps

Times = NDArray[np.int64]

IN_STEP_NS = 20_000_000
"""Publishers of one topic whose stamps agree this well share a clock."""

_LATEST_NS = 250_000_000  # a camera's messages may arrive this long after their stamps
_JUMP_NS = 1_000_000_000
_CONNECTING_NS = 100_000_000  # a new subscriber gets the latched messages at once
_BURST_NS = 1_000_000
_MOST_REPEATED, _MOST_UNSET = 0.5, 0.1
_NEIGHBOURS, _MANY = 5, 50


class Arrivals(NamedTuple):
    """One publisher's messages in order of arrival. Times are (messages,)."""

    title: str
    arrived: Times
    stamped: Times
    """0 where there is no stamp."""
    topic: str = ""
    """Given if it has other publishers."""

    @property
    def trusted(self) -> bool:
        steps = np.diff(self.stamped[self.stamped != 0])
        usable = np.mean(self.stamped == 0) <= _MOST_UNSET and np.all(steps > -_JUMP_NS)
        return bool(usable and np.sum(steps == 0) <= _MOST_REPEATED * len(steps))

    @property
    def lateness(self) -> Times:
        return self.arrived - self.stamped

    @property
    def live(self) -> "Arrivals":
        """Without the messages whose stamps say nothing of the clock: unset, repeated or latched ones."""
        kept = (self.stamped != 0) & (np.diff(self.stamped, prepend=0) != 0) & ~self.latched
        return self._replace(arrived=self.arrived[kept], stamped=self.stamped[kept])

    @property
    def latched(self) -> NDArray[np.bool_]:
        """(messages,) true for the first ones, if they were published long before the recorder asked for them."""
        latched, lateness, stamped = np.zeros(len(self.arrived), np.bool_), self.lateness, self.stamped
        first = int(np.argmax(np.r_[self.arrived - self.arrived[0] > _CONNECTING_NS, True]))
        usual = np.r_[lateness[first:][:_NEIGHBOURS], lateness[first - 1]].min()
        old = int(np.argmin(np.r_[lateness[:first] - usual > _LATEST_NS, False]))
        # A queue that was full drains with no gap in its stamps, and those stamps are good.
        step = np.median(np.diff(stamped)) if len(stamped) > _MANY else 0
        latched[:old] = old and stamped[old] - stamped[old - 1] > min(2 * step, _LATEST_NS)
        return latched

    @property
    def offset(self) -> int:
        """The usual lateness. Of an even count it is the lower middle one, since a stamp may be stale but not early."""
        lateness = self.live.lateness
        return int(np.sort(lateness)[(len(lateness) - 1) // 2])

    @property
    def drifts(self) -> bool:
        """Whether its clock and the recorder's part ways."""
        lateness = self.live.lateness
        end = max(len(lateness) // 10, 2)
        return bool(abs(lateness[:end].min() - lateness[-end:].min()) > _JUMP_NS)


def choose_stamps(topics: Sequence[Arrivals], alone: bool = False) -> tuple[list[Stamps], list[str]]:
    """Put every topic on one clock: its header's stamps where those can be trusted, and else its arrival times.

    Returns the stamps, and notes. A topic that is `alone` in its file is put on the recorder's clock, so that it can be
    joined with other files.
    """
    leaders = [each for each in topics if each.trusted and len(each.live.arrived) > 1]
    leader = max(leaders, key=lambda each: len(each.arrived), default=None)
    if leader and not alone:
        convert = _onto_clock_of(leader)
        topics = [each._replace(arrived=convert(each.arrived)) for each in topics]
    stamped = [each.trusted and (alone or not each.drifts) for each in topics]
    shifts = iter(_shifts([each for each, usable in zip(topics, stamped, strict=True) if usable]))
    chosen, notes = [], list[str]()
    for topic, usable in zip(topics, stamped, strict=True):
        if usable:
            chosen.append(Stamps.of_nanoseconds("header.stamp", _by_stamp(topic, next(shifts), notes)))
        else:
            chosen.append(Stamps.of_nanoseconds("arrival time", topic.arrived))
            notes += _on_arrival(topic)
    return chosen, notes


def _onto_clock_of(leader: Arrivals) -> Callable[[Times], Times]:
    """From the recorder's clock to the leader's, which may be simulated time that keeps a pace of its own."""
    live, offset = leader.live, leader.offset
    if (abs(offset) <= _JUMP_NS or len(live.arrived) < _MANY) and not leader.drifts:
        return lambda arrived: arrived - (offset if abs(offset) > _LATEST_NS else 0)
    first, late = live.arrived[0], live.lateness

    def convert(arrived: Times) -> Times:
        drift = np.interp(arrived - first, live.arrived - first, late - late[0])
        return arrived - late[0] - drift.astype(np.int64)

    return convert


def _shifts(topics: Sequence[Arrivals]) -> list[int]:
    """What to add to each one's stamps. A lateness that transport can explain is left as it is."""
    offsets = [each.offset for each in topics]
    kept = [offset if abs(offset) <= _LATEST_NS else 0 for offset in offsets]
    shifts = []
    for topic, offset, own in zip(topics, offsets, kept, strict=True):
        if topic.topic:  # the publishers of a topic are equally late, but for their clocks
            promptest = min((k for t, k in zip(topics, kept, strict=True) if t.topic == topic.topic), key=abs)
            own = own if abs(own - promptest) <= IN_STEP_NS else promptest
        shifts.append(offset - own)
    return shifts


def _by_stamp(topic: Arrivals, shift: int, notes: list[str]) -> Times:
    if shift and len(topic.arrived) > 1:
        notes.append(
            f"the stamps of {topic.title} are on a clock of their own, and are shifted to match the rest"
        )
    if topic.drifts:
        notes.append(
            f"the stamps of {topic.title} drift from its arrival times, so other files may not line up"
        )
    times = topic.stamped + shift
    # Messages that were held up on the way arrive together. One that is late by itself bears an old stamp.
    apart = np.diff(topic.arrived) > _BURST_NS
    in_order = topic.arrived <= np.r_[times[1:] + IN_STEP_NS, topic.arrived[-1]]
    stale = (topic.lateness - topic.offset > _LATEST_NS) & np.r_[True, apart] & in_order
    moved = topic.latched | (topic.stamped == 0) | (stale & (not topic.drifts))
    if moved.any():
        notes.append(
            f"messages of {topic.title} with an old stamp or none, which count from their arrival: {moved.sum()}"
        )
        times = np.where(moved, topic.arrived, times)
        times = np.where(moved, np.minimum.accumulate(times[::-1])[::-1], times)
    return times


def _on_arrival(topic: Arrivals) -> list[str]:
    notes, steps = [], np.diff(topic.arrived)
    if topic.stamped.any():
        cause = (
            "drift or jump away from the other topics'" if topic.trusted else "are unset or do not advance"
        )
        notes.append(f"the stamps of {topic.title} {cause}, so arrival times are used")
    if len(steps) >= _MANY and np.median(steps) < min(_BURST_NS, np.mean(steps) / 10):
        notes.append(
            f"the messages of {topic.title} arrived in bursts and have no stamps to go by, so of each burst only "
            "the last may count"
        )
    return notes
