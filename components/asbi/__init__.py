"""Active simulation-based inference: a black-box simulator's parameters from a few chosen probes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from softgate.components.asbi.batches import SimulatorWarning
from softgate.components.asbi.progress import Progress
from softgate.components.asbi.record import Round

if TYPE_CHECKING:
    from softgate.components.asbi.experiment import Experiment, MismatchWarning

__all__ = ["Experiment", "MismatchWarning", "Progress", "Round", "SimulatorWarning"]


def __getattr__(name: str) -> Any:
    # On first use, so that a worker that only simulates does not load PyTorch.
    if name in __all__:
        return getattr(import_module("softgate.components.asbi.experiment"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
