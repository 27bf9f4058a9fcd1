"""The messages that carry one set of channels, and which such stream keeps the loop's time. In nanoseconds."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CYCLE = 0.25
"""In periods. Streams that always come this close together were written in one cycle."""

_SAME_RATE, _NEARLY_ALWAYS = 0.03, 0.9
_FEWEST, _REMEMBERED, _MOST_WAITING = 3, 512, 65_536  # messages
_ABSENT = 32  # periods


class Sample(NamedTuple):
    time: int
    values: Mapping[int, float]
    """By channel."""


class Stream:
    def __init__(self, has_sensors: bool) -> None:
        self.has_sensors = has_sensors
        self.waiting: deque[Sample] = deque(maxlen=_MOST_WAITING)
        self.times: deque[int] = deque(maxlen=_REMEMBERED)
        self.step = 0.0
        """The usual time between messages, or 0 if that is not known yet."""

    def add(self, time: int, values: Mapping[int, float]) -> None:
        """A publisher's messages come in order, whatever their stamps say."""
        self.times.append(max(time, self.times[-1] + 1) if self.times else time)
        self.waiting.append(Sample(self.times[-1], values))

    def after(self, time: float) -> Iterator[int]:
        return (each.time for each in self.waiting if each.time > time)

    def between(self, start: float, end: float) -> Iterator[int]:
        return takewhile(lambda time: time <= end, self.after(start))

    def take(self, until: int) -> Iterator[Sample]:
        while self.waiting and self.waiting[0].time <= until:
            yield self.waiting.popleft()

    @property
    def is_new(self) -> bool:
        """Whether it has just shown its rate."""
        return len(self.times) >= _FEWEST and not self.step


class Loop(NamedTuple):
    leader: Stream | None = None
    """The stream whose messages are the ticks; None if none comes at the control rate."""
    together: tuple[Stream, ...] = ()
    """The others that the same cycles write."""


def find_loop(streams: Iterable[Stream], period: float, now: int, leader: Stream | None) -> Loop:
    """Sensors lead if they can, and of those the present `leader`."""
    at_rate = []
    for stream in streams:
        if len(stream.times) >= _FEWEST:
            steps = np.diff(stream.times)
            stream.step = float(np.median(steps))
            if _keeps_rate(steps / period) and now - stream.times[-1] < _ABSENT * period:
                at_rate.append(stream)
    if not at_rate:
        return Loop()
    first = max(at_rate, key=lambda each: (each.has_sensors, each is leader, len(each.times)))
    return Loop(
        first, tuple(each for each in at_rate if each is not first and _are_close(each, first, period))
    )


def _keeps_rate(steps: NDArray[np.float64]) -> bool:
    """`steps` are in periods. Lost messages lengthen the mean one, and bursts keep the rate only on average."""
    unbroken = steps[steps < 1.5 * np.quantile(steps, 0.5, method="lower")]
    paces = np.array([steps.mean(), unbroken.mean()])
    return bool(np.any(np.abs(paces - 1) < _SAME_RATE + CYCLE / len(steps)))


def _are_close(stream: Stream, leader: Stream, period: float) -> bool:
    own, ticks = np.array(stream.times), np.array(leader.times)
    after = np.searchsorted(ticks, own).clip(1, len(ticks) - 1)
    apart = np.minimum(np.abs(own - ticks[after - 1]), np.abs(ticks[after] - own)) / period
    apart = apart[apart <= 1 - CYCLE]  # the others' partners were lost, or have yet to come
    return len(apart) > 0 and bool(np.mean(apart <= CYCLE) > _NEARLY_ALWAYS)
