"""Active simulation-based inference: a black-box simulator's parameters from a few chosen probes."""

from softgate.components.asbi.experiment import Experiment, MismatchWarning
from softgate.components.asbi.record import Round

__all__ = ["Experiment", "MismatchWarning", "Round"]
