"""The wear benchmark: recorded worn runs where there are any, and worn copies of logs that the gate never saw."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.augmentation.samples import (
    SensorDrift,
    Wearing,
    draw_pairs,
    draw_ramps,
    ramps_of_a_kind,
)
from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.benchmark.cases import excerpts
from softgate.components.benchmark.held_out import HeldOut
from softgate.components.benchmark.replay import replay
from softgate.components.benchmark.wear.baselines import (
    FEWEST_ALARMS,
    Baselines,
    deadline,
    fit_candidates,
    tune,
)
from softgate.components.benchmark.wear.counterfactual import measure_shift
from softgate.components.benchmark.wear.outcomes import RunOutcome, judge
from softgate.components.benchmark.wear.realism import augmentation_realism
from softgate.components.benchmark.wear.results import BaselineResults, Example, WearCard
from softgate.components.dynamics.channels import choose_horizon
from softgate.components.logs.episodes import Corpus
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate

_RUN_S, _RUN_TICKS = 400.0, 3200  # the mean length of an augmented run, where the logs allow it
_SHORTEST_BLOCKS = 20  # of recorded wear: by design, no alarm comes in fewer than nine
_RUNS_A_KIND = (4, 20)
_RUNS_A_STRETCH = 4
_TUNING_SHARE = 0.5
_PAIRS_A_KIND = 30
_PAIR_HORIZONS = 3
_HEALTHY_MARGIN = 1.25
_EXAMPLE_POINTS = 400


def _tuned(gate: Gate, corpus: Corpus, augmenter: Augmenter, worn: Iterable[WornRun]) -> Baselines:
    budget = gate.engine.bundle.thresholds.false_alarms_per_hour
    pressures = [(part.command, pressure.sensor) for part in augmenter.parts for pressure in part.pressures]
    candidates = fit_candidates(corpus, pressures, gate)
    enough = round(_HEALTHY_MARGIN * FEWEST_ALARMS / budget * 3600 * corpus.rate_hz)
    healthy = [candidates.see([each]) for each in excerpts(corpus, enough, 1).episodes]
    return tune(candidates, healthy, [candidates.trial(run) for run in worn], budget)


def _example(gate: Gate, run: WornRun, outcome: RunOutcome) -> Example:
    gate.acknowledge()
    evidence = replay(gate, run.episodes).evidence[: deadline(run) + 1]
    ticks = np.unique(np.linspace(0, len(evidence) - 1, _EXAMPLE_POINTS).astype(int))
    shown = np.nan_to_num(evidence[ticks]).astype(float)
    return Example(str(run.fault), ((ticks - run.onset) / gate.rate_hz).tolist(), shown.tolist(), outcome)


def measure_whatif(bundle: Bundle, augmenter: Augmenter, corpus: Corpus, part: str, seed: int) -> WearCard:
    """A card that holds the what-if forecasts alone, whether or not the bundle has withdrawn them."""
    gate = Gate(replace(bundle, thresholds=replace(bundle.thresholds, withdrawn=())), recalibrate=False)
    horizon = choose_horizon(corpus, (len(bundle.model.linear.error) - 1) / gate.rate_hz)
    count = _PAIRS_A_KIND * len({fault.kind for fault in augmenter.faults}) * bool(gate.faults)
    shifts = [
        measure_shift(gate, pair, augmenter.truth_of(pair.fault), corpus.sentinels)
        for pair in draw_pairs(augmenter, corpus, count, horizon, np.random.default_rng(seed))
    ]
    return WearCard(part, corpus.duration_s, pair_s=_PAIR_HORIZONS * horizon / gate.rate_hz, shifts=shifts)


def measure_wear(
    gate: Gate,
    augmenter: Augmenter,
    training: tuple[Corpus, Sequence[WornRun]],
    held_out: Sequence[HeldOut],
    part: str,
    seed: int,
) -> WearCard:
    """`gate` is the one that ships, and `training` the healthy logs and the worn runs that it learned from.

    The baselines are fitted and tuned on those, to the gate's budget. With no parts, the wear is a drifting sensor.
    """
    (learned, taught), rate_hz = training, gate.rate_hz
    wearing: Wearing = augmenter
    if not (augmenter.faults and gate.faults):
        wearing = SensorDrift(
            gate.sensors, gate.engine.machine.linear.spread[: len(gate.sensors)], augmenter.sensing
        )
    corpus = replace(learned, episodes=tuple(episode for each in held_out for episode in each.logs.episodes))
    kinds, run_s = len({fault.kind for fault in wearing.faults}), max(_RUN_S, _RUN_TICKS / rate_hz)
    wanted = int(np.clip(_RUNS_A_STRETCH * corpus.duration_s / run_s / kinds, *_RUNS_A_KIND))
    runs = kinds * ramps_of_a_kind(wearing, wanted, _RUNS_A_KIND[0], rate_hz)
    tuning, ramps, copies = np.random.default_rng(seed).spawn(3)
    drawn = draw_ramps(wearing, learned, round(_TUNING_SHARE * runs), tuning, share=_TUNING_SHARE)
    baselines = _tuned(gate, learned, augmenter, chain(taught, drawn))
    shortest = _SHORTEST_BLOCKS * gate.engine.machine.monitor.wear.block
    recorded, augmented, example = [], [], None
    for each in held_out:
        for run in (run for run in each.worn if deadline(run) - run.onset >= shortest):
            recorded.append(judge(each.gate, run, "recorded", baselines.alarms(run.episodes)))
            example = example or _example(each.gate, run, recorded[0])
    for each, share in zip(
        held_out, _shares([each.logs.ticks for each in held_out], runs // kinds), strict=True
    ):
        for run in (
            draw_ramps(wearing, each.logs, share * kinds, ramps, share=share * kinds / runs) if share else ()
        ):
            augmented.append(
                judge(each.gate, run, wearing.truth_of(run.fault), baselines.alarms(run.episodes))
            )
            example = example or _example(each.gate, run, augmented[0])
        each.gate.acknowledge()
    whatif = measure_whatif(gate.engine.bundle, augmenter, corpus, part, seed)
    false_alarms = {name: len(ticks) for name, ticks in baselines.alarms(corpus.episodes).items()}
    return replace(
        whatif,
        run_s=run_s,
        augmented=augmented,
        recorded=recorded,
        realism=augmentation_realism(augmenter, corpus, copies) if whatif.shifts else None,
        rivals=BaselineResults(
            baselines.settings,
            false_alarms,
            baselines.alarms_per_hour,
            baselines.healthy_s,
            baselines.shortfall_s,
        ),
        example=example,
    )


def _shares(lengths: Sequence[int], count: int) -> list[int]:
    """Whole numbers in proportion to the lengths, which add up to `count`."""
    return np.diff(np.rint(np.cumsum([0, *lengths]) * count / sum(lengths))).astype(int).tolist()
