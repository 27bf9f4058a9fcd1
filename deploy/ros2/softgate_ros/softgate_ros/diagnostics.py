"""What the node says of the robot, in the terms of `diagnostic_msgs`."""

from typing import Literal, NamedTuple

from softgate.edge.delivery.agent import Status
from softgate_ros.monitor import Monitor


class Diagnosis(NamedTuple):
    level: Literal["OK", "WARN", "ERROR", "STALE"]
    message: str
    values: dict[str, str]


def diagnose(monitor: Monitor, agent: Status, stopped: bool = False) -> Diagnosis:
    """`stopped` says that the node's clock stands still, as it does while a simulation is paused."""
    # The gate knows of an alarm from before a restart even if it has made no decision yet.
    suspect = monitor.gate.engine.suspect()
    decision = None if stopped or monitor.silent else monitor.decision
    notice = decision and decision.notice and " in ".join(filter(None, decision.notice))
    if stopped:
        message = "the clock stands still"
    elif monitor.unheard:
        message = f"no message yet with {', '.join(monitor.unheard.values())}"
    else:
        message = f"{decision.mode} ({decision.reason})" if decision else "no messages"
    facts = {
        "mode": decision and decision.mode,
        "reason": decision and decision.reason,
        "confidence": decision and decision.confidence,
        "weight": decision.weight if decision else 0.0,
        "alarm": suspect is not None,
        **(suspect._asdict() if suspect else {}),
        "notice": notice,
        **{f"notices.{kind}": count for kind, count in monitor.gate.notices.items()},
        "late_messages": monitor.late_messages,
        "release": agent.running,
        "problem": agent.problem,
    }
    values = {key: str(value) for key, value in facts.items() if value is not None}
    if suspect:
        return Diagnosis("ERROR", f"maintenance alarm; {message}", values)
    if decision is None or monitor.unheard:
        return Diagnosis("STALE", message, values)
    return Diagnosis("WARN" if decision.mode != "trust" or notice or agent.problem else "OK", message, values)
