"""The runtime that runs on the robot. It needs NumPy and Numba only."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from softgate.edge.decision import Decision, Suspect
from softgate.edge.errors import BundleError, InputError, SoftgateError
from softgate.edge.faults import Fault

if TYPE_CHECKING:
    from softgate.edge.gate import Gate

__all__ = ["BundleError", "Decision", "Fault", "Gate", "InputError", "SoftgateError", "Suspect"]


def __getattr__(name: str) -> Any:
    if name == "Gate":  # on first use, so that commands which need only the errors do not load Numba
        return import_module("softgate.edge.gate").Gate
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
