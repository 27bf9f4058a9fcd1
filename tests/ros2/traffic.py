"""A log's rows as a robot would publish them: reading k first, and then the command that it led to."""

import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tests.components.logs.writers import EPOCH_NS, Bag
from tests.sources import ROOT

PACKAGE = ROOT / "deploy/ros2/softgate_ros"
sys.path.append(str(PACKAGE))


class Topic(NamedTuple):
    """Times are in periods."""

    name: str
    columns: range
    """Of the sensors and then the commands."""
    stamped: bool = True
    after: float = 0.0
    """From the start of the cycle until it is published."""
    transit: float = 0.03
    """The mean time from then until it arrives. Half of it is the same for every message."""
    every: int = 1
    lost: float = 0.0

    def place(self, column):
        field = f"position/c{column}" if self.stamped else f"data[{self.columns.index(column)}]"
        return f"{self.name}/{field}"


def places(topics):
    found = {column: topic.place(column) for topic in topics for column in topic.columns}
    return tuple(found[column] for column in sorted(found))


def as_if_from_bags(bundle, topics):
    """The same gate, with its channels named as a bag names them."""
    names, count = places(topics), len(bundle.sensors)
    return replace(bundle, model=replace(bundle.model, sensors=names[:count], commands=names[count:]))


def record(rows, rate_hz, topics, seed=0, jitter=0.05):
    """Each cycle starts late by `jitter` periods on average, and by 0.4 at most."""
    rng, bag = np.random.default_rng(seed), Bag()
    starts = np.arange(len(rows)) + np.minimum(rng.exponential(jitter, len(rows)), 0.4)
    layout = bag.make("std_msgs/MultiArrayLayout", dim=[], data_offset=0)
    for topic in topics:
        sent = (starts + topic.after) / rate_hz
        arrived = np.maximum.accumulate(
            sent + topic.transit * (1 + rng.exponential(1, len(rows))) / 2 / rate_hz
        )
        kept = (np.arange(len(rows)) % topic.every == 0) & (rng.random(len(rows)) >= topic.lost)
        for tick in np.flatnonzero(kept):
            values = rows[tick, topic.columns]
            if topic.stamped:
                fields = {"name": [f"c{each}" for each in topic.columns], "position": values}
                fields |= {"velocity": np.array([]), "effort": np.array([])}
                header = bag.header(EPOCH_NS / 1e9 + sent[tick])
                message = bag.make("sensor_msgs/JointState", header=header, **fields)
            else:
                message = bag.make("std_msgs/Float64MultiArray", layout=layout, data=values)
            bag.add(topic.name, arrived[tick], message)
    bag.messages.sort(key=lambda each: each[1])
    return bag


def play(monitor, messages, later_ns=0):
    """Give it (topic, arrival, message) in order, polling as a timer does. Returns (lag in ns, decision) pairs."""
    topics = monitor.choose_topics({each[0] for each in messages})
    step, now, decided = round(monitor.poll_s * 1e9), messages[0][1] + later_ns, []

    def poll_until(end):
        nonlocal now
        while now <= end:
            decided.extend((now - time, decision) for time, decision in monitor.poll(now))
            now += step

    for topic, arrived, message, *_ in messages:
        poll_until(arrived + later_ns)
        if topic in topics:
            monitor.hear(topic, message, arrived + later_ns)
    poll_until(now + 10**9)
    return decided
