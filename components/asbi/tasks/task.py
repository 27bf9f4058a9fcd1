"""A test problem: a simulator, its parameters' names and bounds, and the actions to choose from."""

from dataclasses import dataclass

from softgate.components.asbi.beliefs import Floats
from softgate.components.asbi.simulation import Simulate


@dataclass(frozen=True, eq=False)
class Task:
    simulate: Simulate
    names: tuple[str, ...]
    low: Floats
    high: Floats
    actions: Floats
