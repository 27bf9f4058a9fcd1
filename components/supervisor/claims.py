"""What the gate may say about an alarm, from trials in which the wear is known."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.augmentation.drawing import draw_ramps
from softgate.components.augmentation.runs import Truth, WornRun
from softgate.components.logs.episodes import Corpus
from softgate.edge import monitor
from softgate.edge.bundle import Bundle
from softgate.edge.diagnosis import UNEXPLAINED
from softgate.edge.engine import Engine
from softgate.edge.faults import KINDS, Fault
from softgate.edge.naming import Claims
from softgate.edge.thresholds import Thresholds

_READ_AFTER = 60  # blocks from the alarm: 30 s at the usual rates
_TRIALS_A_KIND = (10, 40)
_BLOCKS_A_TRIAL = 200  # of calibration logs, for each trial of a kind
_REACH = 0.5
_FEWEST_NAMED: dict[Truth, int] = {"recorded": 3, "twin": 5, "augmentation": 5}
_LEAST_RIGHT = 0.7
_FEWEST_TIMED = 6
_COVERAGE, _NORMAL_REACH = 0.9, 1.645
_MISMATCH: dict[Truth, float] = {"recorded": 0.0, "twin": 0.15, "augmentation": 0.35}
"""How far a source of truth may itself be from the robot, in the logarithm of the size of an effect."""


@dataclass(frozen=True)
class Trial:
    """A run that raised the alarm, and what the monitor had found a little later."""

    truth: Truth
    kind: str
    named: str | None
    right: bool
    """In part and kind."""
    span_error: float
    """The logarithm of the fitted time from onset to limit over the true one; NaN if either is not known."""
    span_doubt: float


def _drawn_runs(
    augmenter: Augmenter, corpus: Corpus, block: int, seed: int
) -> Iterator[tuple[WornRun, Truth]]:
    """None on logs that are too short to follow an alarm."""
    blocks, kinds = corpus.ticks // block, {fault.kind for fault in augmenter.faults}
    each = min(max(blocks // _BLOCKS_A_TRIAL, _TRIALS_A_KIND[0]), _TRIALS_A_KIND[1])
    count = each * len(kinds) if blocks >= 2 * _READ_AFTER else 0
    for run in draw_ramps(augmenter, corpus, count, np.random.default_rng(seed), _REACH):
        yield run, augmenter.truth_of(run.fault)


def _finding(engine: Engine, run: WornRun) -> NDArray[np.float64] | None:
    engine.acknowledge()
    since, first, size = 0, 0, _READ_AFTER // 4 * engine.machine.monitor.wear.block
    for episode in run.episodes:
        engine.reset(episode.made_up)
        commands = episode.last_commands
        for start in range(0, len(episode), size):
            seen = engine.replay(episode.sensors[start : start + size], commands[start : start + size])
            alarmed = seen.serial[seen.ends] > 0
            if alarmed.any() and first + start + seen.ends[alarmed][0] < run.onset:
                engine.acknowledge()
            elif since + alarmed.sum() > _READ_AFTER:
                return seen.findings[alarmed][_READ_AFTER - since]
            else:
                since += int(alarmed.sum())
        first += len(episode)
    return None


def run_trials(bundle: Bundle, runs: Iterable[tuple[WornRun, Truth]]) -> Iterator[Trial]:
    engine, block = Engine(bundle), bundle.thresholds.wear.block
    for run, truth in runs:
        if (finding := _finding(engine, run)) is None:
            continue
        explained = finding[monitor.CAUSE] == monitor.BY_CHANGE and finding[monitor.FAULT] != UNEXPLAINED
        named = bundle.model.faults[int(finding[monitor.FAULT])] if explained else None
        error, right = math.nan, named is not None and run.fault in (named, Fault(named.kind, None))
        if right and run.limit is not None and run.limit > run.onset:
            error = math.log(finding[monitor.SPAN] * block / (run.limit - run.onset))
        kind = None if named is None else named.kind
        yield Trial(truth, run.fault.kind, kind, right, error, finding[monitor.DOUBT])


def _timing(trials: Sequence[Trial], truth: Truth) -> tuple[float, float, float]:
    """Gain, doubt and reach, so that 90% of these trials would have been inside their intervals."""
    errors, own = np.array([(each.span_error, each.span_doubt) for each in trials]).T
    centre = float(np.median(errors))
    doubt = math.hypot(float(np.median(np.abs(errors - centre))), _MISMATCH[truth], 0.01)
    sizes = np.sort(np.abs(errors - centre) / np.hypot(doubt, own))
    reach = float(sizes[min(math.ceil(_COVERAGE * (len(sizes) + 1)), len(sizes)) - 1])
    return math.exp(centre), doubt, max(reach, _NORMAL_REACH)


def _claims(kind: str, trials: Sequence[Trial]) -> Claims | None:
    """The best source of truth that has trials of this kind decides. A wrong name counts against both kinds."""
    sources = {truth: [each for each in trials if each.truth == truth] for truth in _FEWEST_NAMED}
    own = {truth: [each for each in sources[truth] if each.kind == kind] for truth in sources}
    truth = next((truth for truth, fewest in _FEWEST_NAMED.items() if len(own[truth]) >= fewest), None)
    if truth is None:
        return None
    if np.mean([each.right for each in sources[truth] if kind in (each.kind, each.named)]) < _LEAST_RIGHT:
        return None
    for timed_on in sources:
        if len(timed := [each for each in own[timed_on] if math.isfinite(each.span_error)]) >= _FEWEST_TIMED:
            return Claims(truth, timed_on, *_timing(timed, timed_on))
    return Claims(truth, None, 1.0, 0.0, 0.0)


def fit_claims(trials: Sequence[Trial]) -> dict[str, Claims]:
    return {kind: claims for kind in KINDS if (claims := _claims(kind, trials))}


def with_claims(
    bundle: Bundle, augmenter: Augmenter, calibration: Corpus, recorded: Sequence[WornRun], seed: int
) -> Thresholds:
    """The bundle's thresholds, with claims from `recorded` runs and from wear added to the calibration logs."""
    real: list[tuple[WornRun, Truth]] = [(run, "recorded") for run in recorded]
    runs = chain(real, _drawn_runs(augmenter, calibration, bundle.thresholds.wear.block, seed))
    return replace(bundle.thresholds, claims=fit_claims(list(run_trials(bundle, runs))))
