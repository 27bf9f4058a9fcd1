from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from softgate.components.benchmark.closed_loop import evaluate
from softgate.components.benchmark.closed_loop.evaluate import measure_closed_loop, summarise
from softgate.components.benchmark.closed_loop.results import (
    BINARY,
    CONSERVATIVE,
    THREE_WAY,
    TRUST,
    Figure,
    load_closed_loop,
    save_closed_loop,
)
from softgate.components.benchmark.closed_loop.simulate import (
    ABRUPT,
    EpisodeResult,
    compare,
    contenders,
    judge,
    run_trials,
)
from softgate.components.logs.episodes import Corpus
from softgate.components.report.control import ControlSection
from softgate.components.twin.course import TUNING
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS, demo_episode
from softgate.components.twin.tasks import CONDITIONS, RULES, TICKS, StandInCourse, make_task
from tests.training import untrained_bundle

COURSE = StandInCourse()


@pytest.fixture(scope="module")
def field():
    def corpus(seed, seconds):
        return Corpus(SENSORS, COMMANDS, RATE_HZ, ((),) * len(SENSORS), (demo_episode(seed, seconds),))

    return contenders(RULES, untrained_bundle(corpus(0, 200), corpus(1, 100)), None)


@pytest.mark.slow
def test_an_overheated_processor_trips_the_watchdog_unless_the_gate_drops_the_model(field):
    task = replace(make_task(TUNING), slowdown=np.where(np.arange(TICKS) < 800, 1.0, 6.0))
    trusting, gated, binary = (
        run_trials(COURSE, field[name], [task], {})[0] for name in (TRUST, THREE_WAY, BINARY)
    )
    assert [judge(RULES, task, each, RATE_HZ).watchdog for each in (trusting, gated)] == [True, False]
    assert trusting.missed[800:].all()
    assert gated.weight[802:].mean() < 0.01
    assert set(binary.weight) == {0, 1}
    abrupt = run_trials(COURSE, field[ABRUPT], [task], {})[0]
    assert (
        np.abs(np.diff(binary.commands[799:806], 3, axis=0)).max()
        < np.abs(np.diff(abrupt.commands[799:806], 3, axis=0)).max()
    )


@pytest.mark.slow
def test_an_episode_goes_the_same_way_in_any_batch(field):
    entered = {name: field[name] for name in (CONSERVATIVE, THREE_WAY)}
    together, apart = (
        compare(COURSE, entered, range(TUNING + 1, TUNING + 4)),
        compare(COURSE, entered, [TUNING + 3]),
    )
    assert {name: outcomes[-1:] for name, outcomes in together.items()} == apart
    assert together[CONSERVATIVE] != together[THREE_WAY]


@pytest.mark.slow
def test_on_a_warm_processor_a_hedge_keeps_the_model_that_a_binary_gate_must_drop(field):
    task = replace(make_task(TUNING), slowdown=np.where(np.arange(TICKS) < 400, 1.0, 3.0))
    lax = field[BINARY]  # so that surprise plays no part
    switched, hedged = (run_trials(COURSE, each, [task], {})[0] for each in (lax, replace(lax, binary=False)))
    assert switched.weight[800:].mean() < 0.02
    assert 0.2 < hedged.weight[800:].min() <= hedged.weight[800:].max() < 0.6
    assert not hedged.missed[402:].any()


@pytest.mark.slow
def test_the_benchmark_compares_every_policy(field):
    card = measure_closed_loop(COURSE, field[THREE_WAY].bundle, None, 5)
    assert list(card.policies) == [TRUST, CONSERVATIVE, BINARY, THREE_WAY]
    assert [
        card.metrics()[name]["needless_fallback_percent"] for name in ("always_trust", "always_fallback")
    ] == [
        0,
        100,
    ]


def test_the_card_of_outcomes_that_can_be_counted_by_hand(tmp_path):
    def outcomes(failing, error, jerk=1.0, conditions=CONDITIONS * 4):
        return [
            EpisodeResult(condition, "sudden", error, index < failing, False, jerk, 1, 0.0)
            for index, condition in enumerate(conditions)
        ]

    results = {
        TRUST: outcomes(0, 1.0),
        CONSERVATIVE: outcomes(20, 4.0),
        BINARY: outcomes(10, 2.0),
        THREE_WAY: outcomes(4, 1.5),
        ABRUPT: outcomes(0, 2.0, 8.0, ["throttled"] * 4),
    }
    card = summarise(RULES, results, RATE_HZ)
    assert [each.value for each in card.ratios.values()] == [0.4, np.inf, 1.5, 0.25, 0.125]
    assert [each.failures.value for each in card.policies[THREE_WAY].by_condition.values()] == [1, 1, 1, 1, 0]
    save_closed_loop(tmp_path / "card.json", card)
    assert load_closed_loop(tmp_path / "card.json") == card
    assert list(ControlSection(loop=card).images()) == ["conditions"]


@pytest.mark.parametrize("hits", [0, 7, 50])
def test_a_count_has_the_exact_interval(hits):
    found = evaluate.count([index < hits for index in range(50)])
    assert (found.low / 50, found.high / 50) == pytest.approx(stats.binomtest(hits, 50).proportion_ci())


def test_a_ratio_keeps_its_pairs():
    below = np.random.default_rng(0).lognormal(size=200)
    assert evaluate.ratio(below / 2, below) == Figure(0.5, 0.5, 0.5)
    unpaired = evaluate.ratio(below[::-1] / 2, below)
    assert unpaired.low < 0.45 < 0.55 < unpaired.high
    assert evaluate.ratio([0, 0], [0, 0]).value == 1
