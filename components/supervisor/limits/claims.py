"""What the gate may say about an alarm, from trials in which the wear is known."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.augmentation.samples import draw_ramps, ramps_of_a_kind
from softgate.components.augmentation.worn_runs import Truth, WornRun
from softgate.components.benchmark.held_out import HeldOut
from softgate.components.benchmark.statistics import share
from softgate.components.logs.episodes import Corpus
from softgate.edge.faults import Fault
from softgate.edge.monitor import alarm
from softgate.edge.monitor.diagnosis import UNEXPLAINED
from softgate.edge.monitor.suspects import Claims, fault_in
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.engine import Engine

_READ_AFTER = 60  # blocks from the alarm: 30 s at the usual rates
_TRIALS_A_KIND = (10, 40)
_BLOCKS_A_TRIAL = 1000  # of held-out logs, for each trial of a kind
_REACH = 0.5
_FEWEST_NAMED: dict[Truth, int] = {"recorded": 3, "twin": 5, "augmentation": 5}
_LEAST_RIGHT = 0.7
_FEWEST_TIMED = 6
_COVERAGE, _NORMAL_REACH = 0.9, 1.645
_MISMATCH: dict[Truth, float] = {"recorded": 0.0, "twin": 0.15, "augmentation": 0.35}
"""How far a source of truth may itself be from the robot, in the logarithm of the size of an effect."""


@dataclass(frozen=True)
class Trial:
    """A run that raised the alarm, and the monitor's diagnosis a little later."""

    truth: Truth
    kind: str
    named: str | None
    right: bool
    """In part and kind."""
    span_error: float
    """The logarithm of the fitted time from onset to limit over the true one; NaN if either is not known."""
    span_doubt: float


def _drawn_runs(
    augmenter: Augmenter, corpus: Corpus, block: int, each: int, seed: int, part: float
) -> Iterator[tuple[WornRun, Truth]]:
    """`each` worn runs of every kind; none on logs too short to follow an alarm. They are `part` of all runs."""
    count = (
        each * len({fault.kind for fault in augmenter.faults}) * (corpus.ticks // block >= 2 * _READ_AFTER)
    )
    for run in draw_ramps(augmenter, corpus, count, np.random.default_rng(seed), _REACH, part):
        yield run, augmenter.truth_of_kind(run.fault.kind)


def _finding(engine: Engine, run: WornRun, to_the_end: bool) -> NDArray[np.float64] | None:
    """The diagnosis a while after the alarm. With `to_the_end`, a run that stops sooner gives its last diagnosis."""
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
    return engine.machine.monitor.progress.finding.copy() if since and to_the_end else None


def run_trials(bundle: Bundle, runs: Iterable[tuple[WornRun, Truth]]) -> Iterator[Trial]:
    engine, block = Engine(bundle), bundle.thresholds.wear.block
    for run, truth in runs:
        if (finding := _finding(engine, run, truth == "recorded")) is None:
            continue
        fault = fault_in(finding.tolist()) if finding[alarm.CAUSE] == alarm.BY_CHANGE else UNEXPLAINED
        named = None if fault == UNEXPLAINED else bundle.model.faults[fault]
        error, right = math.nan, named is not None and run.fault in (named, Fault(named.kind, None))
        if right and fault == finding[alarm.FAULT] and run.limit is not None and run.limit > run.onset:
            error = math.log(finding[alarm.SPAN] * block / (run.limit - run.onset))
        kind = None if named is None else named.kind
        yield Trial(truth, run.fault.kind, kind, right, error, finding[alarm.DOUBT])


def _timing(trials: Sequence[Trial], truth: Truth) -> tuple[float, float, float]:
    """The gain, doubt and reach of the time left, such that 90% of these trials fall inside their intervals."""
    errors, own = np.array([(each.span_error, each.span_doubt) for each in trials]).T
    centre = float(np.median(errors))
    doubt = math.hypot(float(np.median(np.abs(errors - centre))), _MISMATCH[truth], 0.01)
    sizes = np.sort(np.abs(errors - centre) / np.hypot(doubt, own))
    reach = float(sizes[min(math.ceil(_COVERAGE * (len(sizes) + 1)), len(sizes)) - 1])
    return math.exp(centre), doubt, max(reach, _NORMAL_REACH)


def _claims(kind: str, trials: Sequence[Trial], labelled: bool) -> Claims | None:
    """The best ground truth with enough trials of this kind decides. A wrong name counts against both kinds.

    A kind that the user has labelled may be named, until recorded runs show that alarms give its name wrongly. A fold
    that fails to name it proves little: the run that it held out may be the only one at its load.
    """
    sources = {truth: [each for each in trials if each.truth == truth] for truth in _FEWEST_NAMED}
    own = {truth: [each for each in sources[truth] if each.kind == kind] for truth in sources}
    truth = next((truth for truth, fewest in _FEWEST_NAMED.items() if len(own[truth]) >= fewest), None)
    hits = {
        source: [each.right for each in sources[source] if kind in (each.kind, each.named)]
        for source in sources
    }
    if truth is None or np.mean(hits[truth]) < _LEAST_RIGHT:
        given = [each.right for each in sources["recorded"] if each.named == kind]
        refuted = (share(given).high or 1.0) < _LEAST_RIGHT
        return Claims(None, None, 1.0, 0.0, 0.0) if labelled and not refuted else None
    for timed_on in sources:
        if len(timed := [each for each in own[timed_on] if math.isfinite(each.span_error)]) >= _FEWEST_TIMED:
            return Claims(truth, timed_on, *_timing(timed, timed_on))
    return Claims(truth, None, 1.0, 0.0, 0.0)


def fit_claims(trials: Sequence[Trial], labelled: Collection[str] = ()) -> dict[str, Claims]:
    kinds = sorted({*labelled, *(each.kind for each in trials)})
    return {kind: claims for kind in kinds if (claims := _claims(kind, trials, kind in labelled))}


def measure_claims(held_out: Sequence[HeldOut], augmenter: Augmenter, seed: int) -> dict[str, Claims]:
    """What alarms may claim of each kind, from each fold's recorded runs and from wear added to its healthy logs."""
    ticks = sum(each.logs.ticks for each in held_out)
    block = held_out[0].gate.engine.bundle.thresholds.wear.block
    count = min(max(ticks // block // _BLOCKS_A_TRIAL, _TRIALS_A_KIND[0]), _TRIALS_A_KIND[1])
    count = ramps_of_a_kind(augmenter, count, _TRIALS_A_KIND[0], held_out[0].gate.rate_hz)

    def trials(index: int) -> list[Trial]:
        own = held_out[index]
        runs: list[tuple[WornRun, Truth]] = [(run, "recorded") for run in own.worn]
        each = math.ceil(count * own.logs.ticks / ticks)
        drawn = _drawn_runs(augmenter, own.logs, block, each, seed + index, own.logs.ticks / ticks)
        return list(run_trials(own.gate.engine.bundle, chain(runs, drawn)))

    with ThreadPoolExecutor(2) as pool:
        found = list(chain.from_iterable(pool.map(trials, range(len(held_out)))))
    return fit_claims(found, {run.fault.kind for each in held_out for run in each.worn})
