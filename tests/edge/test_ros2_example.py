"""The example node, on stand-ins for ROS."""

import math
import sys
from dataclasses import dataclass, field
from importlib import import_module
from types import SimpleNamespace as Message
from unittest.mock import MagicMock

import numpy as np
import pytest

from softgate.components.logs.readers.ros_messages import flatten, parts
from softgate.edge import Gate, InputError
from softgate.edge.delivery import fetch
from tests.releasing import Publisher
from tests.rigs import RATE_HZ, spring_episode
from tests.sources import ROOT


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/ros2")
    yield import_module
    for name in ("channels", "monitor_node"):
        sys.modules.pop(name, None)


def transform(child, x):
    place = Message(translation=Message(x=x))
    return Message(header=Message(frame_id="/world"), child_frame_id=child, transform=place)


@pytest.mark.parametrize(
    "message",
    [
        Message(pose=Message(position=Message(x=1.0, y=2.0)), closed=True),
        Message(data=np.array([1.0, 2.0]), poses=[Message(x=3.0), Message(x=4.0)]),
        Message(name=["arm", "arm/elbow", "wrist-2"], position=np.array([1.0, 2.0, 3.0]), effort=[4.0]),
        Message(transforms=[transform("tip", 1.0), transform("tip/marker", 2.0)]),
    ],
)
def test_a_live_message_gives_what_a_bag_gives_under_each_name(example, message):
    channels, named = example("channels"), {}
    for name, body, _ in parts(message):
        flatten(body, name, named)
    assert len(named) > 1
    assert {name: channels.value_in(message, name) for name in named} == named
    for absent in ("/data[2]", "/position/knee", "/world/base/translation/x", "/pose", "/"):
        assert math.isnan(channels.value_in(message, absent))
    assert channels.topic_of("/arm/tip/x", ["/arm", "/arm/tip", "/arm/ti"]) == "/arm/tip"


@dataclass
class Node:
    """What the example uses of rclpy's."""

    name: str
    now_ns: int = 0
    timers: list = field(default_factory=list)
    callbacks: dict = field(default_factory=dict)
    sent: dict = field(default_factory=dict)

    def declare_parameter(self, name, default):
        return Message(value=self.parameters.get(name, default))

    def get_clock(self):
        return Message(now=lambda: Message(nanoseconds=self.now_ns, to_msg=int))

    def get_topic_names_and_types(self):
        return [("/rig", ["std_msgs/msg/Float64MultiArray"])]

    def create_publisher(self, _, topic, quality):
        return Message(publish=self.sent.setdefault(topic, []).append)

    def create_subscription(self, _, name, callback, *quality):
        self.callbacks[name] = callback

    create_service = create_subscription

    def create_timer(self, _, callback):
        self.timers.append(callback)


def test_the_node_decides_as_a_replay_does_and_its_alarm_outlives_it(
    example, spring_bundle, tmp_path, monkeypatch
):
    ros = MagicMock(
        Node=Node, Float64=Message, KeyValue=Message, DiagnosticStatus=MagicMock(side_effect=Message)
    )
    ros.DiagnosticArray = lambda status: Message(status=status, header=Message())
    for name in [
        "rclpy",
        "rclpy.node",
        "rclpy.qos",
        "diagnostic_msgs.msg",
        "std_msgs.msg",
        "std_srvs.srv",
    ]:
        monkeypatch.setitem(sys.modules, name, ros)
    monkeypatch.setattr(fetch, "try_apart", lambda *_: None)
    publisher, episode = Publisher(tmp_path, spring_bundle), spring_episode(5, 1500)
    publisher.publish(1)
    episode.sensors[500:, 1] = np.nan
    parameters = {
        "store": str(tmp_path / "store"),
        "key": str(publisher.key),
        "source": str(publisher.source),
    }
    monkeypatch.setattr(Node, "parameters", parameters, raising=False)
    monitor = example("monitor_node").Monitor
    with pytest.raises(InputError, match="No topic is known for force, position, camera, valve"):
        monitor()
    names = (*spring_bundle.sensors, *spring_bundle.commands)
    parameters["channels"] = [f"{name}=/rig/data[{index}]" for index, name in enumerate(names)]

    def run(node, rows):
        for row in rows:
            node.now_ns += round(1e9 / RATE_HZ)
            node.timers[1]()
            node.callbacks["/rig"](Message(data=row))
            node.timers[0]()
        node.timers[2]()
        return node.sent["/diagnostics"][-1].status[0]

    rows, gate = np.c_[episode.sensors, episode.last_commands], Gate(spring_bundle)
    status = run(node := monitor(), rows)
    node.close()
    assert set(node.sent) == {"~/weight", "/diagnostics"}
    assert [each.data for each in node.sent["~/weight"]] == [
        gate.step(row[:3], row[3:]).weight for row in rows
    ]
    assert status.level is ros.DiagnosticStatus.ERROR
    assert Message(key="part", value="position") in status.values
    assert Message(key="notice", value="dropout in position") in status.values

    node = monitor()
    assert "maintenance alarm" in run(node, rows[:100]).message
    assert node.callbacks["~/acknowledge"](None, Message()).success
    assert "maintenance alarm" not in run(node, rows[100:200]).message
    node.close()
