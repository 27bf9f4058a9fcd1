"""The runtime that runs on the robot. It needs NumPy and Numba only, and `cryptography` for the agent."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from softgate.edge.decision import Decision, Notice, Suspect
from softgate.edge.errors import BundleError, InputError, ReleaseError, SoftgateError
from softgate.edge.faults import Fault
from softgate.edge.installation import clash
from softgate.edge.realtime import claim_processor

if TYPE_CHECKING:
    from softgate.edge.control.hedge import Hedge
    from softgate.edge.control.pd import PD
    from softgate.edge.control.pid import PID
    from softgate.edge.control.tracker import Tracker
    from softgate.edge.delivery.agent import Agent
    from softgate.edge.recorder.recorder import Recorder
    from softgate.edge.runtime.gate import Gate
    from softgate.edge.runtime.state_file import StateFile

__all__ = [
    "PD",
    "PID",
    "Agent",
    "BundleError",
    "Decision",
    "Fault",
    "Gate",
    "Hedge",
    "InputError",
    "Notice",
    "Recorder",
    "ReleaseError",
    "SoftgateError",
    "StateFile",
    "Suspect",
    "Tracker",
    "claim_processor",
]

if _clash := clash():
    warnings.warn(_clash, RuntimeWarning, stacklevel=2)


_HOMES = {
    "Agent": "delivery.agent",
    "Gate": "runtime.gate",
    "Hedge": "control.hedge",
    "PD": "control.pd",
    "PID": "control.pid",
    "Recorder": "recorder.recorder",
    "StateFile": "runtime.state_file",
    "Tracker": "control.tracker",
}


def __getattr__(name: str) -> Any:
    # On first use, so that the errors alone do not load Numba.
    if name in _HOMES:
        return getattr(import_module(f"softgate.edge.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
