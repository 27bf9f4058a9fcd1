"""Recording each labelled run's pattern on the control charts, so that an alarm with a like pattern gets its name."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.logs.episodes import Episode
from softgate.edge.faults import Fault
from softgate.edge.jit import driver, plain
from softgate.edge.monitor.alarm import BY_CHANGE, CAUSE
from softgate.edge.monitor.control_charts import Charts, ChartState
from softgate.edge.monitor.diagnosis import UNEXPLAINED
from softgate.edge.monitor.isolation import NO_PATTERN, Patterns, likest_pattern, pattern_at
from softgate.edge.monitor.suspects import fault_in
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.engine import Engine

_LEAST_LIKENESS = 0.5
_MOST_A_FAULT = 12  # the latest runs. Each costs time in every block of an alarm.
_VISIBLE = 0.5  # of the evidence that raises the alarm. A run with less has no pattern but noise.


@driver
def _pattern(charts: Charts, state: ChartState, out: NDArray[np.float64]) -> None:
    for cell, row, c in np.ndindex(out.shape):
        out[cell, row, c] = pattern_at(charts, state, cell, row, c)


@driver
def _matches(patterns: Patterns, charts: Charts, state: ChartState) -> bool:
    return likest_pattern(patterns, charts, state)[0] != NO_PATTERN


def _as_patterns(examples: Sequence[NDArray[np.float64]], faults: Sequence[int]) -> Patterns:
    return Patterns(plain(np.array(examples)), np.array(faults), np.array([_LEAST_LIKENESS]))


def _pattern_after(engine: Engine, episodes: Sequence[Episode]) -> NDArray[np.float64] | None:
    engine.acknowledge()
    limits, evidence = engine.bundle.thresholds.charts, 0.0
    for episode in episodes:
        engine.reset()
        evidence = engine.replay(episode.sensors, episode.last_commands).evidence.max(initial=evidence)
    if evidence <= _VISIBLE:
        return None
    example = np.empty(limits.patterns.examples.shape[1:])
    _pattern(limits.charts, engine.machine.monitor.charting, example)
    return example


def looks_like(engine: Engine, episodes: Sequence[Episode]) -> bool:
    """Whether the change that the engine sees now is like the one at the end of these episodes."""
    example, monitor = _pattern_after(Engine(engine.bundle), episodes), engine.machine.monitor
    return example is not None and _matches(
        _as_patterns([example], [0]), monitor.limits.charts, monitor.charting
    )


def _shown(engine: Engine, index: int) -> int:
    """The fault that a run is an example of: its label's, in the part that the gate found if the label has none."""
    faults, finding = engine.bundle.model.faults, engine.machine.monitor.progress.finding.tolist()
    found = fault_in(finding) if finding[CAUSE] == BY_CHANGE else UNEXPLAINED
    return found if found != UNEXPLAINED and faults[index] == Fault(faults[found].kind, None) else index


def with_patterns(bundle: Bundle, runs: Sequence[WornRun]) -> Bundle:
    """The bundle with the pattern that each labelled run shows at its end."""
    engine, limits, faults = Engine(bundle), bundle.thresholds.charts, bundle.model.faults
    examples, indices = [], []
    for index, fault in enumerate(faults):
        for run in [each for each in runs if each.fault == fault][-_MOST_A_FAULT:]:
            if (example := _pattern_after(engine, run.episodes)) is not None:
                examples.append(example)
                indices.append(_shown(engine, index))
    if not examples:
        return bundle
    patterns = _as_patterns(examples, indices)
    return Bundle(bundle.model, replace(bundle.thresholds, charts=limits._replace(patterns=patterns)))
