"""Which time a ROS message has: its header's stamp where that can be trusted, and otherwise its arrival."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers.table import Stamps

_SAME_CLOCK_NS = 1_000_000_000
_MOST_REPEATED = 0.5


class Arrivals(NamedTuple):
    """One topic's messages in order of arrival. Times are (messages,) nanoseconds."""

    topic: str
    arrived: NDArray[np.int64]
    stamped: NDArray[np.int64]
    """0 where there is no stamp."""

    @property
    def trusted(self) -> bool:
        steps = np.diff(self.stamped)
        usable = self.stamped.all() and np.all(steps > -_SAME_CLOCK_NS)
        return bool(usable and np.sum(steps == 0) <= _MOST_REPEATED * len(steps))

    @property
    def lateness(self) -> NDArray[np.int64]:
        return self.arrived - self.stamped


def choose_stamps(topics: Sequence[Arrivals], alone: bool = False) -> tuple[list[Stamps], list[str]]:
    """Every topic on one clock, and notes. A topic that is `alone` in its file takes the recorder's, to meet others."""
    leader = max((each for each in topics if each.trusted), key=lambda each: len(each.arrived), default=None)
    foreign = not alone and leader is not None and abs(np.median(leader.lateness)) > _SAME_CLOCK_NS
    chosen, notes = [], []
    for topic in topics:
        arrived = topic.arrived
        if foreign and leader:  # simulated time, which need not keep pace with the recorder's
            first, late = leader.arrived[0], leader.lateness
            drift = np.interp(arrived - first, leader.arrived - first, late - late[0])
            arrived = arrived - late[0] - drift.astype(np.int64)
        if not topic.trusted:
            if topic.stamped.any():
                notes.append(
                    f"the stamps of {topic.topic} are unset or do not advance, so arrival times are used"
                )
            chosen.append(Stamps.of_nanoseconds("arrival time", arrived))
            continue
        offset = int(np.median(arrived - topic.stamped))
        if abs(offset) <= _SAME_CLOCK_NS:
            offset = 0
        elif len(arrived) > 1:
            notes.append(
                f"the stamps of {topic.topic} are on a clock of their own, and are moved to meet the rest"
            )
        chosen.append(Stamps.of_nanoseconds("header.stamp", topic.stamped + offset))
    return chosen, notes
