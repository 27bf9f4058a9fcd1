"""The node, on stand-ins for ROS that keep its rules for matching publishers and subscriptions."""

import inspect
import sys
from importlib import import_module
from types import SimpleNamespace as Message
from unittest.mock import MagicMock

import numpy as np
import pytest
from ruamel.yaml import YAML

from softgate.edge import Gate
from softgate.edge.delivery import fetch
from tests.releasing import Publisher
from tests.rigs import RATE_HZ, spring_episode, step_through
from tests.ros2.traffic import PACKAGE

PERIOD_NS = round(1e9 / RATE_HZ)
PLAIN, RELIABLE = Message(reliability=0, durability=0), Message(reliability=1, durability=0)
LATCHED = Message(reliability=1, durability=1)


class Node:
    """What the node uses of rclpy's, and the graph around it."""

    def __init__(self, name):
        self.now_ns, self.timers, self.services, self.sent, self.defaults = 10**18, [], {}, {}, {}
        self.publishers, self.subscriptions, self.kept = {"/rig": [PLAIN], "/valve": [RELIABLE]}, [], {}
        self.get_fully_qualified_name = lambda: f"/{name}"

    def declare_parameter(self, name, default, descriptor):
        self.defaults[name] = default
        return Message(value=self.parameters.get(name, default))

    def get_parameter(self, name):
        return Message(value=False)

    def get_clock(self):
        return Message(now=lambda: Message(nanoseconds=self.now_ns, to_msg=int))

    def get_topic_names_and_types(self):
        return [(topic, ["a/msg/B"]) for topic in self.publishers]

    def get_publishers_info_by_topic(self, topic):
        return [Message(topic_type="a/msg/B", qos_profile=each) for each in self.publishers[topic]]

    def create_publisher(self, _, topic, quality):
        return Message(publish=self.sent.setdefault(topic, []).append)

    def create_subscription(self, _, topic, callback, asked):
        self.subscriptions.append((topic, callback, asked))
        if asked.durability and topic in self.kept:
            self.publish(topic, self.kept[topic], LATCHED, self.subscriptions[-1:])

    def create_service(self, _, name, callback):
        self.services[name] = callback

    def create_timer(self, _, callback, clock=None):
        self.timers.append(callback)

    def publish(self, topic, data, offered, subscriptions=None):
        for name, callback, asked in subscriptions or self.subscriptions:
            if (
                name == topic
                and asked.reliability <= offered.reliability
                and asked.durability <= offered.durability
            ):
                wants_info = inspect.signature(callback).parameters["info"].default is inspect.Parameter.empty
                callback(Message(data=data), *[{"source_timestamp": self.now_ns}] * wants_info)

    def run(self, sensors, commands=(), offered=RELIABLE):
        poll, discover, _ = self.timers
        discover()
        for tick, row in enumerate(sensors):
            self.publish("/rig", row, PLAIN)
            self.now_ns += PERIOD_NS // 10
            if len(commands):
                self.publish("/valve", commands[tick], offered)
            poll()
            self.now_ns += PERIOD_NS - PERIOD_NS // 10
        return self.status()

    def status(self):
        self.timers[2]()
        status = self.sent["/diagnostics"][-1].status[0]
        return Message(**{**vars(status), "values": {each.key: each.value for each in status.values}})


class DiagnosticStatus(Message):
    OK, WARN, ERROR, STALE = "OK", "WARN", "ERROR", "STALE"


@pytest.fixture
def start(spring_bundle, tmp_path, monkeypatch):
    ros = MagicMock(Node=Node, Float64=Message, KeyValue=Message, QoSProfile=Message)
    ros.DiagnosticStatus, ros.DiagnosticArray = (
        DiagnosticStatus,
        lambda status: Message(status=status, header=Message()),
    )
    ros.ReliabilityPolicy = Message(BEST_EFFORT=0, RELIABLE=1)
    ros.DurabilityPolicy = Message(VOLATILE=0, TRANSIENT_LOCAL=1)
    modules = ["rclpy", *(f"rclpy.{each}" for each in ("clock", "node", "qos", "subscription"))]
    modules += ["diagnostic_msgs.msg", "rcl_interfaces.msg", "std_msgs.msg", "std_srvs.srv"]
    for name in [*modules, "rosidl_runtime_py.utilities"]:
        monkeypatch.setitem(sys.modules, name, ros)
    monkeypatch.setattr(fetch, "try_apart", lambda *_: None)
    monkeypatch.setattr("softgate.edge.delivery.agent.Downloader", MagicMock())
    publisher, nodes = Publisher(tmp_path, spring_bundle), []
    publisher.publish(1)
    channels = [f"{name}=/rig/data[{index}]" for index, name in enumerate(spring_bundle.sensors)]
    parameters = {
        "store": str(tmp_path / "store"),
        "key": str(publisher.key),
        "source": str(publisher.source),
    }
    monkeypatch.setattr(
        Node, "parameters", parameters | {"channels": [*channels, "valve=/valve/data[0]"]}, False
    )

    def start(humble=False):
        if humble:
            del ros.Subscription.CallbackType
        nodes.append(import_module("softgate_ros.node").MonitorNode())
        return nodes[-1]

    yield start
    for node in nodes:
        node.close()
    del sys.modules["softgate_ros.node"]


def test_the_node_publishes_the_loops_own_weights_and_its_alarm_outlives_it(start, spring_bundle):
    episode, node = spring_episode(5, 1500), start()
    episode.sensors[500:, 1] = np.nan
    assert node.status().level == "STALE"
    healthy = node.run(episode.sensors[:400], episode.commands)
    assert (healthy.name, healthy.level, healthy.values["mode"]) == ("softgate", "OK", "trust")
    status = node.run(episode.sensors[400:], episode.commands[400:])
    assert status.level == "ERROR"
    assert (
        status.values.items()
        >= {"alarm": "True", "part": "position", "notice": "dropout in position"}.items()
    )
    assert set(node.sent) == {"~/weight", "/diagnostics"}
    weights = np.trim_zeros([each.data for each in node.sent["~/weight"]])
    assert weights == np.trim_zeros([each.weight for each in step_through(Gate(spring_bundle), episode)])
    node.close()

    node = start()
    assert node.status().level == "ERROR"
    assert node.services["~/acknowledge"](None, Message()).success
    assert node.run(episode.sensors[:400], episode.commands).level == "OK"
    assert node.services["~/reset"](None, Message()).success
    assert node.run(episode.sensors[400:401], episode.commands[400:]).level == "WARN"


@pytest.mark.parametrize("humble", [False, True])
def test_a_latched_command_is_received_and_so_are_those_of_less_demanding_publishers(start, humble):
    node, sensors = start(humble), spring_episode(5, 30).sensors
    node.publishers["/valve"], node.kept["/valve"] = [LATCHED, RELIABLE, PLAIN], [0.25]
    passed = node._agent.gate.step = MagicMock(wraps=node._agent.gate.step)
    assert node.run(sensors).level != "STALE"
    assert passed.call_args.args[1] == [0.25]
    for value, offered in enumerate([PLAIN, RELIABLE, LATCHED]):
        node.run(sensors, [[value]] * len(sensors), offered)
        assert passed.call_args.args[1] == [value]


def test_silence_and_a_stopped_clock_are_stale_and_silence_has_no_weight(start):
    episode, node = spring_episode(5, 400), start()
    assert "no message yet with /valve/data[0]" in node.run(episode.sensors[:30]).message
    assert node.run(episode.sensors[30:], episode.commands[30:]).level == "OK"
    assert node.status().message == "the clock stands still"
    for _ in range(10):
        node.now_ns += PERIOD_NS
        node.timers[0]()
    assert (node.status().level, node.sent["~/weight"][-1].data) == ("STALE", 0.0)


def test_the_parameters_file_holds_the_defaults(start):
    given = YAML(typ="safe").load(PACKAGE / "config/monitor.yaml")["/**"]["ros__parameters"]
    assert given | {"source": "", "channels": [""]} == start().defaults
