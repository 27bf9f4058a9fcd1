"""The runtime that runs on the robot. It needs NumPy and Numba only."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from softgate.edge.decision import Decision, Suspect
from softgate.edge.errors import BundleError, InputError, SoftgateError
from softgate.edge.faults import Fault
from softgate.edge.realtime import claim_processor

if TYPE_CHECKING:
    from softgate.edge.gate import Gate
    from softgate.edge.hedge import Hedge
    from softgate.edge.pd import PD
    from softgate.edge.recorder import Recorder
    from softgate.edge.tracker import Tracker

__all__ = [
    "PD",
    "BundleError",
    "Decision",
    "Fault",
    "Gate",
    "Hedge",
    "InputError",
    "Recorder",
    "SoftgateError",
    "Suspect",
    "Tracker",
    "claim_processor",
]


def __getattr__(name: str) -> Any:
    # On first use, so that the errors alone do not load Numba.
    if name in ("Gate", "Hedge", "PD", "Recorder", "Tracker"):
        return getattr(import_module(f"softgate.edge.{name.lower()}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
