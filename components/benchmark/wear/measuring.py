"""The wear benchmark: recorded worn runs where there are any, and worn copies of logs that the gate never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.augmentation.drawing import draw_pairs, draw_ramps
from softgate.components.augmentation.runs import WornRun
from softgate.components.benchmark.excerpts import excerpts
from softgate.components.benchmark.replay import replay
from softgate.components.benchmark.wear.baselines import Baselines, deadline, fit_candidates, tune
from softgate.components.benchmark.wear.card import Example, Rivals, WearCard
from softgate.components.benchmark.wear.charts import FEWEST_ALARMS
from softgate.components.benchmark.wear.counterfactual import measure_shift
from softgate.components.benchmark.wear.outcomes import RunOutcome, judge
from softgate.components.benchmark.wear.realism import augmentation_realism
from softgate.components.dynamics.holdout import choose_horizon
from softgate.components.logs.episodes import Corpus
from softgate.edge.gate import Gate

_RUN_S, _RUN_TICKS = 400.0, 3200  # the mean length of an augmented run, where the logs allow it
_SHORTEST_BLOCKS = 20  # of recorded wear: by design, no alarm comes in fewer than nine
_RUNS_A_KIND = (4, 20)
_RUNS_A_STRETCH = 4
_TUNING_SHARE = 0.5
_PAIRS_A_KIND = 30
_PAIR_HORIZONS = 3
_SPARE_HEALTHY = 1.25
_EXAMPLE_POINTS = 400


@dataclass(frozen=True)
class Logs:
    """One part of the split."""

    name: str
    healthy: Corpus
    worn: Sequence[WornRun] = ()


def _tuned(
    augmenter: Augmenter, training: Logs, runs: int, alarms_per_hour: float, rng: np.random.Generator
) -> Baselines:
    corpus = training.healthy
    pressures = [(part.command, part.pressure) for part in augmenter.parts if part.pressure is not None]
    candidates = fit_candidates(corpus, pressures)
    enough = round(_SPARE_HEALTHY * FEWEST_ALARMS / alarms_per_hour * 3600 * corpus.rate_hz)
    healthy = [candidates.see([each]) for each in excerpts(corpus, enough, 1).episodes]
    trials = [candidates.trial(run) for run in chain(training.worn, draw_ramps(augmenter, corpus, runs, rng))]
    return tune(candidates, healthy, trials, alarms_per_hour)


def _example(gate: Gate, run: WornRun, outcome: RunOutcome) -> Example:
    gate.acknowledge()
    evidence = replay(gate, run.episodes).evidence[: deadline(run) + 1]
    ticks = np.unique(np.linspace(0, len(evidence) - 1, _EXAMPLE_POINTS).astype(int))
    shown = np.nan_to_num(evidence[ticks]).astype(float)
    return Example(str(run.fault), ((ticks - run.onset) / gate.rate_hz).tolist(), shown.tolist(), outcome)


def measure_wear(
    gate: Gate, augmenter: Augmenter, training: Logs, scored: Logs, alarms_per_hour: float, seed: int
) -> WearCard:
    """The baselines are fitted and tuned on `training` alone, to the gate's budget of `alarms_per_hour`."""
    corpus, rate_hz = scored.healthy, gate.rate_hz
    kinds = len({fault.kind for fault in augmenter.faults}) if gate.faults else 0
    shortest = _SHORTEST_BLOCKS * gate.engine.machine.monitor.wear.block
    worn = [run for run in scored.worn if deadline(run) - run.onset >= shortest]
    if not kinds and not worn:
        return WearCard(scored.name)
    run_s = max(_RUN_S, _RUN_TICKS / rate_hz)
    runs = kinds * int(np.clip(_RUNS_A_STRETCH * corpus.duration_s / run_s / max(kinds, 1), *_RUNS_A_KIND))
    tuning, ramps, pairs, copies = np.random.default_rng(seed).spawn(4)
    baselines = _tuned(augmenter, training, round(_TUNING_SHARE * runs), alarms_per_hour, tuning)

    recorded = [judge(gate, run, "recorded", baselines.alarms(run.episodes)) for run in worn]
    example = _example(gate, worn[0], recorded[0]) if recorded else None
    augmented = []
    for run in draw_ramps(augmenter, corpus, runs, ramps):
        augmented.append(judge(gate, run, augmenter.truth_of(run.fault), baselines.alarms(run.episodes)))
        example = example or _example(gate, run, augmented[0])
    card = WearCard(
        scored_on=scored.name,
        scored_s=corpus.duration_s,
        run_s=run_s,
        augmented=augmented,
        recorded=recorded,
        rivals=Rivals(
            baselines.settings,
            {name: len(ticks) for name, ticks in baselines.alarms(corpus.episodes).items()},
            alarms_per_hour,
            baselines.healthy_s,
            baselines.shortfall_s,
        ),
        example=example,
    )
    if kinds:
        horizon = choose_horizon(corpus, (len(gate.engine.machine.prior.error) - 1) / rate_hz)
        shifts = [
            measure_shift(gate, pair, augmenter.truth_of(pair.fault), corpus.sentinels)
            for pair in draw_pairs(augmenter, corpus, kinds * _PAIRS_A_KIND, horizon, pairs)
        ]
        pair_s = _PAIR_HORIZONS * horizon / rate_hz
        card = replace(
            card, pair_s=pair_s, shifts=shifts, realism=augmentation_realism(augmenter, corpus, copies)
        )
    gate.acknowledge()
    return card
