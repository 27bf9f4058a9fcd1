"""Whether the ROS 2 node decides as `softgate replay` does, on the real trunk's logs recorded into bags.

    python benchmarks/ros2_bags.py RECORDINGS WORKSPACE [--logs healthy_b payload_200g]

WORKSPACE is the one that benchmarks/trunk.py makes. Each log is written to a ROS 2 bag as a controller would publish
it, with simulated jitter, delays and losses. The bag is then read by `softgate replay`'s code, and message by message
by the node's logic. ROS itself is not run.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from rosbags.highlevel import AnyReader

from softgate.components.benchmark.replay import replay
from softgate.edge import Gate
from softgate.edge.decision import MODES
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.workspace.log_reader import read_with_workspace_settings

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.ros2.traffic import Topic, as_if_from_bags, play, record

# isort: split
from softgate_ros.monitor import Monitor

DISCS, MOTORS = Topic("/discs", range(9)), Topic("/motors", range(9, 15), stamped=False, after=0.1)
ROBOTS = {
    "Stamped poses, unstamped commands": [DISCS, MOTORS],
    "No stamps": [DISCS._replace(stamped=False), MOTORS],
    "A topic for each disc, 5 to 15 ms late": [
        *(Topic(f"/disc{n}", range(3 * n, 3 * n + 3), transit=0.5 * (n + 1)) for n in range(3)),
        MOTORS,
    ],
    "1% of each topic lost": [DISCS._replace(lost=0.01), MOTORS._replace(lost=0.01)],
}


def outcome(modes: np.ndarray, alarms: np.ndarray, rate_hz: float) -> str:
    alarm = f"alarm at {alarms.argmax() / rate_hz:.2f} s" if alarms.any() else "no alarm"
    return f"{np.mean(modes == MODES.index('trust')):.1%}, {alarm}"


def compare(bundle: Bundle, rows: np.ndarray, topics: list[Topic]) -> list[str]:
    bundle = as_if_from_bags(bundle, topics)
    with tempfile.TemporaryDirectory() as folder:
        path = record(rows, bundle.rate_hz, topics).save(Path(folder, "bag"))
        expected = replay(Gate(bundle), read_with_workspace_settings(path, bundle, None))
        with AnyReader([path]) as bag:
            messages = [(c.topic, at, bag.deserialize(data, c.msgtype)) for c, at, data in bag.messages()]
    monitor, began = Monitor(Gate(bundle)), time.process_time()
    lags, decisions = zip(*play(monitor, messages), strict=True)
    cost_us = (time.process_time() - began) / len(decisions) * 1e6
    modes = np.array([MODES.index(each.mode) for each in decisions])
    alarms, shared = np.array([each.alarm for each in decisions]), min(len(modes), len(expected.mode))
    same = (modes[:shared] == expected.mode[:shared]) & (alarms[:shared] == expected.alarm[:shared])
    named = [each and (each.kind, each.part) for each in (decisions[-1].suspect, expected.suspect)]
    return [
        f"{same.sum():,} of {max(len(modes), len(expected.mode)):,}",
        outcome(expected.mode, expected.alarm, bundle.rate_hz),
        outcome(modes, alarms, bundle.rate_hz),
        "same" if named[0] == named[1] else "differs",
        f"{np.median(lags) / 1e6:.0f} ms",
        f"{cost_us:.0f} µs",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--logs", nargs="+", default=["healthy_b", "payload_200g"])
    arguments = parser.parse_args()
    bundle = Bundle.load(arguments.workspace / "releases/champion")
    print("| Log | Topics | Same mode and alarm | Replay's trust | The node's | Suspect | Lag | Cost |")
    for name in arguments.logs:
        rows = pd.read_csv(arguments.recordings / f"{name}.csv")[
            [*bundle.sensors, *bundle.commands]
        ].to_numpy()
        for robot, topics in ROBOTS.items():
            print("|", " | ".join([name, robot, *compare(bundle, rows, topics)]), "|", flush=True)


if __name__ == "__main__":
    main()
