"""What a task is."""

from dataclasses import dataclass

from softgate.components.asbi.batches import Simulate
from softgate.components.asbi.mixture import Floats


@dataclass(frozen=True, eq=False)
class Task:
    simulate: Simulate
    names: tuple[str, ...]
    low: Floats
    high: Floats
    actions: Floats
