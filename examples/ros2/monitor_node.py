"""A ROS 2 node that watches a robot and never steers it. It takes new releases as they come.

    python monitor_node.py --ros-args -p store:=$HOME/softgate -p key:=key.pub -p source:=https://example.org/releases

docs/how-to/deliver-to-robots.md lists its parameters and topics.
"""

import math
import os
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from channels import topic_of, value_in
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Float64
from std_srvs.srv import Trigger

from softgate.edge import Agent, Decision, InputError


class Monitor(Node):
    def __init__(self) -> None:
        super().__init__("softgate")
        store = Path(self._setting("store", "~/.local/state/softgate")).expanduser()
        aliases = dict(each.rpartition("=")[::2] for each in self._setting("channels", [""]) if each)
        self._agent = Agent(
            store,
            key=self._setting("key", "/etc/softgate/key.pub"),
            source=self._setting("source", os.environ.get("SOFTGATE_SOURCE", "")) or None,
            allow_provisional=self._setting("allow_provisional", False),
        )
        self._gate = gate = self._agent.gate
        names = (*gate.sensors, *gate.commands, *gate.context)
        self._unheard = {index: aliases.get(name, name) for index, name in enumerate(names)}
        if unmapped := [name for name in self._unheard.values() if not name.startswith("/")]:
            self._agent.close()
            raise InputError(
                f"No topic is known for {', '.join(unmapped)}. Name each in the parameter channels, as in "
                f"-p \"channels:=['{unmapped[0]}=/topic/field']\"."
            )
        self._row = np.full(len(names), math.nan)
        self._sensors, self._commands, self._given = np.split(
            self._row, np.cumsum([len(gate.sensors), len(gate.commands)])
        )
        self._decision: Decision | None = None
        self._began_ns, self._tick = self.get_clock().now().nanoseconds, 0

        self._weight = self.create_publisher(Float64, "~/weight", qos_profile_sensor_data)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_service(Trigger, "~/acknowledge", self._acknowledge)
        self.create_timer(1 / gate.rate_hz, self._cycle)
        self.create_timer(0.5, self._subscribe)
        self.create_timer(1.0, self._report)

    def _setting(self, name: str, default: Any) -> Any:
        return self.declare_parameter(name, default).value

    def _subscribe(self) -> None:
        """A topic's type is known only once something publishes it."""
        types = dict(self.get_topic_names_and_types()) if self._unheard else {}
        paths: dict[str, dict[int, str]] = {}
        for index, name in list(self._unheard.items()):
            if topic := topic_of(name, types):
                paths.setdefault(topic, {})[index] = self._unheard.pop(index).removeprefix(topic)
        for topic, wanted in paths.items():
            package, _, name = types[topic][0].replace("/", ".").rpartition(".")
            kind = getattr(import_module(package), name)
            self.create_subscription(kind, topic, partial(self._hear, wanted), qos_profile_sensor_data)

    def _hear(self, paths: dict[int, str], message: Any) -> None:
        for index, path in paths.items():
            if not math.isnan(value := value_in(message, path)):
                self._row[index] = value

    def _cycle(self) -> None:
        """A sensor with no message since the last cycle is missing. A command stays in force."""
        tick = round((self.get_clock().now().nanoseconds - self._began_ns) * 1e-9 * self._gate.rate_hz)
        if tick == self._tick:
            return
        if tick < self._tick:  # simulated time has started again
            self._gate.reset()
        skipped, self._tick = max(tick - self._tick - 1, 0), tick
        before = self._decision
        self._decision = self._gate.step(self._sensors, self._commands, skipped=skipped, context=self._given)
        self._sensors.fill(math.nan)
        self._weight.publish(Float64(data=self._decision.weight))
        if self._decision.alarm and not (before and before.alarm):
            self._report()

    def _report(self) -> None:
        if not (decision := self._decision):
            return
        agent, level, text = self._agent.status, DiagnosticStatus.OK, f"{decision.mode} ({decision.reason})"
        if decision.alarm:
            level, text = DiagnosticStatus.ERROR, f"maintenance alarm; {text}"
        elif self._unheard:
            level, text = DiagnosticStatus.STALE, f"no topic yet for {', '.join(self._unheard.values())}"
        elif decision.mode != "trust" or agent.problem:
            level = DiagnosticStatus.WARN
        facts = {
            "confidence": decision.confidence,
            "weight": decision.weight,
            **(decision.suspect._asdict() if decision.suspect else {}),
            "notice": decision.notice and " in ".join(filter(None, decision.notice)),
            "release": agent.running,
            "problem": agent.problem,
        }
        values = [KeyValue(key=key, value=str(value)) for key, value in facts.items() if value is not None]
        status = DiagnosticStatus(
            level=level, name="softgate", message=text, hardware_id=agent.running.model, values=values
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)

    def _acknowledge(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._gate.acknowledge()
        response.success = True
        return response

    def close(self) -> None:
        self._agent.close()


def main() -> None:
    rclpy.init()
    try:
        node = Monitor()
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
