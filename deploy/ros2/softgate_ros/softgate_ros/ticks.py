"""From live messages to control ticks, as ingest makes them of a bag. Times are in nanoseconds.

The messages' own times decide their tick, and not the order or the moment in which the node gets to them. So a tick is
made a little after its time, once its messages can be expected to have come. None holds a value from a later cycle.
"""

import math
from collections.abc import Hashable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate_ros.stamps import Stamps
from softgate_ros.streams import CYCLE, Loop, Sample, Stream, find_loop

_HOLE_NS, _HOLE_STEPS = 500_000_000, 4.5  # a pause of all topics that is longer than both ends the episode
_SILENT_STEPS = 3
_MOMENT_NS = 1000  # stamps that agree this closely differ by rounding
_SETTLING, _SURVEY = 16, 64  # ticks: to learn the topics' rates at the start, and between checks of them
_MARGIN = 0.25  # periods
_RELAXING = 0.005  # the wait for late messages shortens by this much of the time that passes


class Tick(NamedTuple):
    sensors: NDArray[np.float64]
    """(sensors,) NaN where no reading came."""
    last_command: NDArray[np.float64]
    """(commands + context,) in force before the readings. NaN in an episode's first tick, and where none has come."""
    begins_episode: bool
    time: int


class Aligner:
    """Channels are numbered with the sensors first, and then the commands and the context.

    Args:
        wait_ns: How much longer to wait than the latest messages have lately needed.
        as_bag: Whether the gate learned from bags. There a command that comes over a quarter of a period after the
            readings counts from the next tick. In a loop's own log, it is in the row of the readings that led to it.
    """

    def __init__(self, sensors: int, channels: int, rate_hz: float, wait_ns: int, as_bag: bool) -> None:
        self.late = 0
        """The messages that came after their tick was made, and so count from a later one."""
        self._sensors, self._period, self._wait, self._as_bag = sensors, 1e9 / rate_hz, wait_ns, as_bag
        self._row = np.full(channels, math.nan)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._stamps, self._streams, self._loop = Stamps(), dict[Hashable, Stream](), Loop()
        self._arrivals: dict[Hashable, int] = {}
        self._polled = self._complete = self._lateness = 0
        self._origin: int | None = None
        """The time of the episode's first tick; None between episodes."""
        self._count = self._time = self._closed = self._beat = self._newest = 0

    def hear(self, topic: str, values: Mapping[int, float], stamp: int, arrived: int) -> None:
        """Take one message's values, by channel. `stamp` is 0 if it has none."""
        key = topic, *values
        if key not in self._streams:
            self._streams[key] = Stream(min(values) < self._sensors)
        time = self._stamps.time_of(key, stamp, arrived)
        self._streams[key].add(time, values)
        self._arrivals[topic] = arrived
        self._lateness = max(self._lateness, arrived - time)
        self.late += self._origin is not None and time < self._time - CYCLE * self._period

    def poll(self, now: int) -> Iterator[Tick]:
        """The ticks that have become due. Call it about once a period."""
        if now < self._polled:  # simulated time has started again
            for stream in self._streams.values():
                self._apply([*stream.waiting])
            self._start_afresh()
        # After a stall, messages still wait in the queue of each topic that has just been heard.
        arrived = min([self._polled, *self._arrivals.values()])
        self._lateness = max(self._lateness - round(_RELAXING * (now - (self._polled or now))), 0)
        self._polled, self._arrivals, self._complete = now, {}, arrived - self._lateness - self._wait
        while (self._origin is not None or self._begin()) and self._is_due():
            if self._is_under_way():
                yield self._next_tick()
            elif self._complete - self._latest_before(self._expected) > self._longest_pause:
                self._apply([s for each in self._streams.values() for s in each.take(self._expected)])
                self._origin = None
            else:
                return

    @property
    def silent(self) -> bool:
        """Whether no ticks are being made, since messages have stopped or have yet to come."""
        return self._origin is None or self._complete - self._time > _SILENT_STEPS * self._step

    @property
    def _step(self) -> float:
        steps = (each.step for each in self._streams.values() if each.step)
        return max(min(steps, default=0.0), self._period)

    @property
    def _longest_pause(self) -> float:
        return max(_HOLE_NS, _HOLE_STEPS * self._step)

    @property
    def _expected(self) -> int:
        return self._time + round(self._period)

    def _is_due(self) -> bool:
        return self._complete >= self._expected + 2 * CYCLE * self._period

    def _latest_before(self, time: int) -> int:
        waiting = (at for each in self._streams.values() for at in each.between(-math.inf, time))
        return max([self._newest, *waiting])

    def _is_under_way(self) -> bool:
        """Whether the next tick has a message, or lies in a pause that has proved to be short."""
        latest = self._latest_before(self._expected)
        later = (at for each in self._streams.values() for at in islice(each.after(self._expected), 1))
        resumed = min(later, default=math.inf)
        return self._expected - latest < _MARGIN * self._period or resumed - latest <= self._longest_pause

    def _begin(self) -> bool:
        """An episode begins with a reading. The commands that came before it stay in force."""
        streams = self._streams.values()
        first = min(
            (each.waiting[0].time for each in streams if each.has_sensors and each.waiting), default=None
        )
        before = (self._complete if first is None else first) - round(self._period)
        self._apply([sample for each in streams for sample in each.take(before)])
        if first is None or self._complete < first + _SETTLING * self._period:
            return False
        self._loop = find_loop(streams, self._period, first, None)
        self._origin, self._beat = first, before
        if self._loop.leader and (beats := list(islice(self._loop.leader.after(before), _SETTLING))):
            # A stamp may be late but not early, so the earliest shows the loop's phase.
            phase = min(at - round(count * self._period) for count, at in enumerate(beats))
            self._origin = phase - round(max((beats[0] - first) // self._period, 0) * self._period)
        self._count, self._newest, self._time = 0, first, self._origin - round(self._period)
        self._closed = self._time
        return True

    def _next_tick(self) -> Tick:
        streams = self._streams.values()
        if self._count % _SURVEY == _SURVEY - 1 or any(each.is_new for each in streams):
            before, self._loop = self._loop, find_loop(streams, self._period, self._time, self._loop.leader)
            if self._loop.leader is not before.leader:
                self._beat = self._time + round(self._period / 2)
        leader, (time, closed) = self._loop.leader, self._next_cycle()
        commanded = self._closed if self._as_bag else time - round(CYCLE * self._period)
        self._apply([s for each in streams if not each.has_sensors for s in each.take(commanded)])
        last_command = self._row[self._sensors :].copy()
        self._row[: self._sensors] = math.nan
        # A command in the same message as a reading was sent after it, and so is for the next tick.
        read = [
            s for each in streams if each.has_sensors for s in each.take(time if each is leader else closed)
        ]
        self._apply(read)
        if begins := not self._count:
            last_command.fill(math.nan)
        self._count, self._time, self._closed = self._count + 1, time, closed
        return Tick(self._row[: self._sensors].copy(), last_command, begins, time)

    def _next_cycle(self) -> tuple[int, int]:
        """The next tick's time, and that of its cycle's last message."""
        assert self._origin is not None
        period, grid = self._period, self._origin + round(self._count * self._period)
        if not self._loop.leader:
            return grid, grid + _MOMENT_NS
        beats = list(islice(self._loop.leader.after(self._beat), _SETTLING))
        while beats[1:] and beats[1] <= grid + _MARGIN * period:  # the loop has gained a period
            del beats[0]
        # A late stamp is caught up with by those that follow, and a lost message never is.
        if (
            beats
            and min(at - count * period for count, at in enumerate(beats)) < grid + (1 - _MARGIN) * period
        ):
            time = self._beat = beats.pop(0)
        else:
            time = max(min([self._expected, *(at - round(period / 2) for at in beats)]), self._time)
        end = time + min(2 * CYCLE * period, (beats[0] - time) / 2 if beats else math.inf)
        others = (at for each in self._loop.together for at in each.between(time, end))
        return time, max([time, *others]) + _MOMENT_NS

    def _apply(self, samples: list[Sample]) -> None:
        for time, values in sorted(samples, key=lambda each: each.time):
            self._newest = max(self._newest, time)
            for channel, value in values.items():
                if not math.isnan(value):
                    self._row[channel] = value
