"""A ROS 2 node that watches a robot and never steers it. It takes new releases as they come.

docs/how-to/use-ros2.md lists its parameters and topics.
"""

import os
import time
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.subscription import Subscription
from rosidl_runtime_py.utilities import get_message
from std_msgs.msg import Float64
from std_srvs.srv import Trigger

from softgate.edge import Agent, InputError
from softgate_ros.diagnostics import diagnose
from softgate_ros.monitor import WAIT_MS, Monitor, Quality

_DEPTH = 1000  # messages that a queue keeps while the node is held up
_DISCOVERY_S, _REPORT_S = 0.5, 1.0


class MonitorNode(Node):
    def __init__(self) -> None:
        super().__init__("softgate")
        store = self._setting("store", "~/.local/state/softgate", "This robot's releases, alarm and tare.")
        key = self._setting("key", "/etc/softgate/key.pub", "A copy of the workspace's releases/key.pub.")
        source = self._setting(
            "source", "", "That releases/, as a folder or a URL; or else $SOFTGATE_SOURCE."
        )
        provisional = self._setting("allow_provisional", False, "Whether to accept provisional releases.")
        channels = self._setting("channels", [""], "NAME=/topic/field, unless the gate learned from bags.")
        wait_ms = self._setting(
            "wait_ms", WAIT_MS, "The extra time for which a cycle's messages are awaited."
        )
        source = source or os.environ.get("SOFTGATE_SOURCE") or None
        with ExitStack() as on_failure:
            self._agent = on_failure.enter_context(
                Agent(store, key=key, source=source, allow_provisional=provisional)
            )
            self._monitor = Monitor(self._agent.gate, channels, wait_ms)
            on_failure.pop_all()
        self._simulated = self.get_parameter("use_sim_time").value
        self._subscribed: set[tuple[str, Quality]] = set()
        self._unreadable: set[str] = set()
        self._alarm, self._reported_ns = False, -1

        self._weight = self.create_publisher(Float64, "~/weight", qos_profile_sensor_data)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_service(Trigger, "~/acknowledge", self._acknowledge)
        self.create_service(Trigger, "~/reset", self._reset)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # it runs on while simulated time stands still
        self.create_timer(self._monitor.poll_s, self._poll)
        self.create_timer(_DISCOVERY_S, self._subscribe, clock=steady)
        self.create_timer(_REPORT_S, self._report_regularly, clock=steady)

    def _setting(self, name: str, default: Any, description: str) -> Any:
        descriptor = ParameterDescriptor(description=description, read_only=True)
        return self.declare_parameter(name, default, descriptor).value

    def _subscribe(self) -> None:
        """A topic's type and quality of service are known only from its publishers, which come and go."""
        for topic in self._monitor.choose_topics(name for name, _ in self.get_topic_names_and_types()):
            if topic in self._unreadable or not (publishers := self.get_publishers_info_by_topic(topic)):
                continue
            try:
                kind = get_message(publishers[0].topic_type)
            except (AttributeError, ImportError, ValueError):
                self._unreadable.add(topic)
                self.get_logger().error(
                    f"{topic} has the type {publishers[0].topic_type}, which is not installed. Source its "
                    "workspace, and start the node again."
                )
                continue
            for quality in self._monitor.qualities(
                topic, [_offered(each.qos_profile) for each in publishers]
            ):
                if (topic, quality) not in self._subscribed:
                    self._subscribed.add((topic, quality))
                    hear = partial(self._hear, topic, quality)
                    if not hasattr(Subscription, "CallbackType"):  # Humble gives a callback the message alone
                        hear = partial(hear, info={})
                    self.create_subscription(kind, topic, hear, _profile(quality))

    def _hear(self, topic: str, quality: Quality, message: Any, info: Mapping[str, Any]) -> None:
        arrived, received = self.get_clock().now().nanoseconds, info.get("received_timestamp")
        if received and not self._simulated:
            arrived -= max(time.time_ns() - received, 0)  # the time that it spent in the queue
        self._monitor.hear(topic, message, arrived, quality, info.get("source_timestamp") or 0)

    def _poll(self) -> None:
        for _, decision in self._monitor.poll(self.get_clock().now().nanoseconds):
            self._weight.publish(Float64(data=decision.weight))
            if decision.alarm != self._alarm:
                self._alarm = decision.alarm
                self._report()
        if self._monitor.silent:
            self._weight.publish(Float64(data=0.0))

    def _report_regularly(self) -> None:
        before, self._reported_ns = self._reported_ns, self.get_clock().now().nanoseconds
        self._report(stopped=before == self._reported_ns)

    def _report(self, stopped: bool = False) -> None:
        agent = self._agent.status
        found = diagnose(self._monitor, agent, stopped)
        status = DiagnosticStatus(
            level=getattr(DiagnosticStatus, found.level),
            name=self.get_fully_qualified_name().lstrip("/"),
            message=found.message,
            hardware_id=agent.running.model,
            values=[KeyValue(key=key, value=value) for key, value in found.values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)

    def _acknowledge(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._agent.gate.acknowledge()
        response.success, response.message = True, "The alarm and its evidence are cleared."
        return response

    def _reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._agent.gate.reset()
        response.success, response.message = True, "A new episode has begun."
        return response

    def close(self) -> None:
        self._agent.close()


def _offered(profile: QoSProfile) -> Quality:
    return Quality(
        reliable=profile.reliability == ReliabilityPolicy.RELIABLE,
        latched=profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
    )


def _profile(quality: Quality) -> QoSProfile:
    return QoSProfile(
        depth=_DEPTH,
        reliability=ReliabilityPolicy.RELIABLE if quality.reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if quality.latched else DurabilityPolicy.VOLATILE,
    )


def main() -> None:
    rclpy.init()
    try:
        node = MonitorNode()
    except InputError as error:
        raise SystemExit(str(error)) from None
    try:
        rclpy.spin(node)
    except KeyboardInterrupt:
        pass
    except Exception:
        if rclpy.ok():  # a signal shuts ROS down, and whichever call comes next raises
            raise
    finally:
        node.close()
        rclpy.try_shutdown()


if __name__ == "__main__":
    main()
