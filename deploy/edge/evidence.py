"""A gate's evidence of wear by part, for people to look at. At 1 the alarm is raised."""

import numpy as np
from numpy.typing import NDArray

from softgate.edge.engine import Engine
from softgate.edge.monitor import PATTERN


def evidence_names(engine: Engine) -> list[str]:
    """Each known fault, and then each sensor's evidence of any change."""
    return [*map(str, engine.naming.faults), *(f"change in {name}" for name in engine.naming.sensors)]


def evidence_levels(engine: Engine) -> NDArray[np.float64]:
    monitor = engine.machine.monitor
    faults = monitor.suspicion.evidence.max(axis=0, initial=0.0) / monitor.faults.limit
    if like := int(monitor.progress.finding[PATTERN]):  # a labelled run has named the alarm
        faults[like - 1] = max(faults.max(), monitor.progress.level[0])
    return np.concatenate([faults, monitor.evidence.levels])
