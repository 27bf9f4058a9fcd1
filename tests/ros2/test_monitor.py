"""The node's logic, on messages as a controller publishes them."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pandas as pd
import pytest
from softgate_ros.monitor import Monitor, Quality

from softgate.components.benchmark.replay import replay
from softgate.edge import Gate, InputError
from softgate.edge.decision import MODES
from softgate.pipelines.workspace.log_reader import read_with_workspace_settings
from tests.rigs import RATE_HZ, spring_episode
from tests.ros2.traffic import Topic, as_if_from_bags, places, play, record

TICKS, PERIOD_NS = 150, round(1e9 / RATE_HZ)
STATE, VALVE = Topic("/state", range(3)), Topic("/valve", range(3, 4), stamped=False, after=0.1)
JOINTS, CAMERA = (
    STATE._replace(columns=range(2)),
    Topic("/camera", range(2, 3), after=0.5, transit=2, every=5),
)
ROBOTS = {
    "an unstamped command": [STATE, VALVE],
    "no stamps": [STATE._replace(stamped=False), VALVE],
    "the command overtakes its reading": [STATE._replace(transit=0.5), VALVE],
    "one stamp for both": [STATE, VALVE._replace(stamped=True, after=0.0)],
    "one topic for both": [Topic("/all", range(4))],
    "two sensor topics": [JOINTS, Topic("/bend", range(2, 3), after=0.05, transit=0.4), VALVE],
    "a slow, late camera": [JOINTS, CAMERA, VALVE],
    "a slow controller": [STATE, VALVE._replace(after=0.45)],
    "a command in every third cycle": [STATE, VALVE._replace(every=3)],
}
ROWS = np.arange(1.0, TICKS + 1)[:, None] + np.arange(4) / 10


class Witness:
    """Stands for a gate, and keeps the rows that it is given."""

    rate_hz, context = RATE_HZ, ()

    def __init__(self):
        self.sensors, self.commands, self.episodes = ("a", "b", "c"), ("u",), []

    def reset(self):
        self.episodes.append([])

    def step(self, sensors, last_command):
        self.episodes[-1].append([*sensors, *last_command])


def watching(topics):
    """A monitor of a gate that learned from a loop's own log."""
    return Monitor(Witness(), [f"{name}={place}" for name, place in zip("abcu", places(topics), strict=True)])


def as_the_loop_steps(rows):
    return np.c_[rows[:, :3], np.r_[np.nan, rows[:-1, 3]]]


@pytest.mark.parametrize("topics", ROBOTS.values(), ids=ROBOTS)
def test_on_a_recorded_bag_the_node_decides_as_replay_does(spring_bundle, tmp_path, topics):
    episode, bundle = spring_episode(5, TICKS), as_if_from_bags(spring_bundle, topics)
    bag = record(np.c_[episode.sensors, episode.commands], RATE_HZ, topics)
    (read,) = read_with_workspace_settings(bag.save_mcap(tmp_path / "run.mcap"), bundle, None)
    expected, gate = replay(Gate(bundle), [read]), Gate(bundle)
    gate.step = MagicMock(wraps=gate.step)
    decisions = [decision for _, decision in play(Monitor(gate), bag.messages)][:TICKS]
    assert [each.mode for each in decisions] == [MODES[each] for each in expected.mode[:TICKS]]
    assert [each.confidence for each in decisions] == expected.confidence[:TICKS].tolist()
    given = [np.concatenate(call.args) for call in gate.step.call_args_list[:TICKS]]
    np.testing.assert_array_equal(
        given, np.c_[read.sensors, pd.DataFrame(read.last_commands).ffill()][:TICKS]
    )


@pytest.mark.parametrize("later_ns", [0, 10**15], ids=["live", "a bag is played"])
@pytest.mark.parametrize("robot", ["an unstamped command", "two sensor topics", "a slow controller"])
def test_a_command_is_passed_with_the_reading_after_the_one_that_led_to_it(robot, later_ns):
    monitor = watching(ROBOTS[robot])
    play(monitor, record(ROWS, RATE_HZ, ROBOTS[robot], jitter=0.02).messages, later_ns)
    np.testing.assert_array_equal(monitor.gate.episodes, [as_the_loop_steps(ROWS)])


def test_a_lost_reading_is_missing_and_a_lost_command_is_unchanged():
    messages, monitor = record(ROWS, RATE_HZ, [STATE, VALVE]).messages, watching([STATE, VALVE])
    lost = {2 * 40, 2 * 60 + 1, *range(2 * 80, 2 * 90)}
    play(monitor, [each for at, each in enumerate(messages) if at not in lost])
    rows = ROWS.copy()
    rows[[40, *range(80, 90)], :3], rows[60, 3], rows[80:90, 3] = np.nan, rows[59, 3], rows[79, 3]
    np.testing.assert_array_equal(monitor.gate.episodes, [as_the_loop_steps(rows)])


def test_a_long_silence_ends_the_episode_but_dead_sensors_are_shown_to_the_gate():
    messages, monitor = record(ROWS, RATE_HZ, [STATE, VALVE]).messages, watching([STATE, VALVE])
    commands = [each for each in messages[220:] if each[0] == VALVE.name]
    play(monitor, messages[:80] + messages[160:220] + commands)
    rows = ROWS.copy()
    rows[110:, :3] = np.nan
    first, second = monitor.gate.episodes
    np.testing.assert_array_equal(first, as_the_loop_steps(rows[:40]))
    np.testing.assert_array_equal(second, as_the_loop_steps(rows[80:]))
    assert monitor.silent


def test_a_stall_of_the_node_changes_nothing():
    """An executor takes one message from each queue in turn, so a slow topic runs ahead of the others."""
    topics = [JOINTS, CAMERA._replace(transit=0.1), VALVE]
    messages, steady, stalled = record(ROWS, RATE_HZ, topics).messages, watching(topics), watching(topics)
    play(steady, messages)
    queues = {
        name: [each for each in messages if each[0] == name]
        for name in stalled.choose_topics(t.name for t in topics)
    }
    for turn in range(20 * TICKS):
        now = messages[0][1] + turn * PERIOD_NS // 8 + (turn > 400) * 10**9
        if turn % 8 == 1:
            list(stalled.poll(now))
        for name, queue in queues.items():
            if queue and queue[0][1] <= now:
                _, arrived, message, _ = queue.pop(0)
                stalled.hear(name, message, arrived)
    np.testing.assert_array_equal(stalled.gate.episodes, steady.gate.episodes)


def test_simulated_time_may_start_again():
    messages, monitor = record(ROWS, RATE_HZ, [STATE, VALVE]).messages, watching([STATE, VALVE])
    play(monitor, messages)
    play(monitor, messages)
    np.testing.assert_array_equal(monitor.gate.episodes, [as_the_loop_steps(ROWS)] * 2)


@pytest.mark.parametrize("skew", [-0.01, 0.01])
def test_commands_stay_with_their_readings_in_a_loop_that_is_a_little_off_the_rate(skew):
    monitor = watching([STATE, VALVE])
    play(monitor, record(ROWS, RATE_HZ * (1 + skew), [STATE, VALVE]).messages)
    (rows,) = np.array(monitor.gate.episodes)
    assert len(rows) == pytest.approx(TICKS / (1 + skew), abs=1)
    assert np.sum(~np.isclose(rows[:, 0] - rows[:, 3], 0.7)) <= 3  # the first tick, and each slip


def test_a_faster_sensor_gives_its_latest_reading_before_each_command():
    topics, rows = [STATE, VALVE._replace(every=5, after=0.5)], np.arange(1.0, 501)[:, None] + np.zeros(4)
    play(monitor := watching(topics), record(rows, 5 * RATE_HZ, topics, jitter=0.01).messages)
    np.testing.assert_array_equal(monitor.gate.episodes[0][:100], as_the_loop_steps(rows[::5]))


@pytest.mark.parametrize("sent", [(1, 2), (0, 0)], ids=["with the middleware's stamps", "without"])
def test_a_message_that_two_subscriptions_bring_counts_once(monkeypatch, sent):
    monitor, heard = watching([STATE, VALVE]), []
    monitor.choose_topics(["/valve"])
    monkeypatch.setattr(monitor._aligner, "hear", lambda _, values, *times: heard.append(values[3]))
    for value, stamp in zip((5.0, 6.0), sent, strict=True):
        for quality in (Quality(), Quality(reliable=True)):
            monitor.hear("/valve", SimpleNamespace(data=[value]), 0, quality, stamp)
    assert heard == [5.0, 6.0]


@pytest.mark.parametrize("wait_ms", [-1.0, np.nan, np.inf])
def test_a_wait_out_of_range_is_refused(wait_ms):
    with pytest.raises(InputError, match="wait_ms must be"):
        Monitor(Witness(), wait_ms=wait_ms)
