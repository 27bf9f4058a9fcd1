from dataclasses import replace

import numba
import numpy as np
import pytest
from pydantic import ValidationError
from scipy import signal, stats

from softgate.components.benchmark.replay import find_alarms, replay
from softgate.components.supervisor.blocks import require_enough_blocks
from softgate.components.supervisor.limits.faults import Matches, fit_fault_tests, long_run_variance
from softgate.components.supervisor.limits.surprise import upper_quantile
from softgate.components.supervisor.limits.thresholds import fit_thresholds
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.components.supervisor.units import Units
from softgate.edge import Fault, Gate, InputError
from softgate.edge.monitor.control_charts import LIMIT
from softgate.edge.monitor.fault_cusum import new_fault_cusum, update_fault_cusum
from softgate.edge.runtime.bundle import Bundle
from tests.rigs import spring_corpus, spring_episode


def test_with_much_data_the_threshold_is_the_quantile():
    values = np.random.default_rng(0).exponential(size=200_000)
    assert upper_quantile(values, 0.02, len(values)) == pytest.approx(-np.log(0.02), rel=0.02)


def test_with_little_data_the_threshold_keeps_its_share_on_average():
    rng = np.random.default_rng(0)
    shares = [np.exp(-upper_quantile(rng.exponential(size=50), 0.02, 50)) for _ in range(500)]
    assert 0.01 < np.mean(shares) < 0.025


def test_the_long_run_variance_of_an_autoregression():
    blocks = signal.lfilter([0.8], [1, -0.6], np.random.default_rng(0).normal(size=(2000, 50)), axis=0)
    truth = (1 + 0.6) / (1 - 0.6)
    assert truth <= np.median(long_run_variance(blocks)) < 1.6 * truth


def test_a_small_bias_of_each_folds_model_is_not_taken_for_noise_in_long_logs():
    blocks = np.random.default_rng(0).normal(size=150_000) + np.repeat([-0.02, 0.0, 0.02], 50_000)
    assert long_run_variance(blocks) < 1.3


def fault_tests(blocks, between_alarms=1e4, scatter=0.0):
    """Of one fault, from six runs in which it seems to have severities that differ by `scatter`."""
    rng, runs, sums = np.random.default_rng(0), np.arange(blocks) * 6 // blocks, np.full((blocks, 2, 2), 25.0)
    sums[:, 0] = rng.normal(0, 5, (blocks, 2)) + 25 * scatter * (-1.0) ** runs[:, None]
    units = Units(runs, apart=True)
    matches, faults = Matches(sums, units, units, 0 * runs), (Fault("leak", "a"),)
    return fit_fault_tests(matches, np.zeros(2), np.eye(2), faults, np.zeros((2, 1)), between_alarms)


def test_short_logs_drop_the_faint_tests_and_a_smaller_budget_raises_the_limits():
    short, long, strict = fault_tests(40), fault_tests(3000), fault_tests(3000, 1e20)
    assert 0 < np.count_nonzero(short.severity) < np.count_nonzero(long.severity)
    assert strict.limit[0] > long.limit[0]


def test_a_faults_margin_lies_beyond_what_healthy_runs_differ_by():
    assert fault_tests(3000).margin[0, 0] < 0.05
    assert fault_tests(3000, scatter=0.05).margin[0, 0] > 3 * 0.05


def test_a_fault_that_sets_in_during_an_episode_need_not_exceed_what_days_differ_by():
    rng, runs, sums = np.random.default_rng(0), np.arange(3600) // 300, np.full((3600, 2, 2), 2500.0)
    sums[:, 0] = rng.normal(0, 50, (3600, 2)) + 2500 * 0.02 * (runs[:, None] // 4 - 1)
    matches = Matches(sums, Units(runs // 4, apart=True), Units(runs, apart=True), runs // 4)
    limits = fit_fault_tests(matches, np.zeros(2), np.eye(2), (Fault("leak", "a"),), np.zeros((2, 1)), 1e4)
    feed = numba.njit(
        lambda limits, fault_cusum, episode: update_fault_cusum(limits, fault_cusum, episode, 0)
    )

    def alarm(severities):
        fault_cusum, episode, levels = new_fault_cusum(limits), np.zeros((4, 2)), []
        for severity in severities:
            fault_cusum.sums[:] = [[2500 * severity + rng.normal(0, 50)], [2500]]
            levels.append(feed(limits, fault_cusum, episode))
        return max(levels) > 1

    assert not alarm([0.08] * 1000)
    assert alarm([0.0] * 200 + [0.08] * 40)
    assert not alarm([0.0] * 200 + [5.0] * 15 + [0.0] * 100)


def offset_logs(offsets, days):
    """The force sensor's zero differs from run to run."""
    logs = spring_corpus(range(100, 100 + len(offsets)), 3000)
    episodes = (
        replace(each, sensors=each.sensors + np.array([offset, 0, 0]), mounting=day)
        for each, offset, day in zip(logs.episodes, offsets, days, strict=True)
    )
    return replace(logs, episodes=tuple(episodes))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("offsets", "days"),
    [([-1, 1, 0, 0.5, -0.5, 0], "aaaaaa"), ([-1, -1, 0, 0, 1, 1], "aabbcc")],
    ids=["runs", "days"],
)
def test_the_limits_widen_as_far_as_runs_or_days_differ(spring_bundle, offsets, days):
    def alarms(spread, shifts):
        logs = offset_logs(spread * np.array(offsets), days)
        gate = Gate(
            Bundle(spring_bundle.model, fit_thresholds(spring_bundle.model, logs, ThresholdSettings()))
        )
        return [
            bool(find_alarms(gate, offset_logs([0] * 6 + [each], "z" * 7).episodes[6:])) for each in shifts
        ]

    assert alarms(0.0, [0, 0.3]) == [False, True]
    assert alarms(0.2, [0, 0.3, 3]) == [False, False, True]


def test_a_smaller_budget_raises_the_charts_limits(spring_bundle):
    logs = spring_corpus([100], 3000)
    lax, strict = (
        fit_thresholds(
            spring_bundle.model, logs, ThresholdSettings(false_alarms_per_hour=budget)
        ).charts.charts
        for budget in (10, 0.01)
    )
    *faint, gross = strict.tests[:, LIMIT] - lax.tests[:, LIMIT]
    assert min(faint) > 0
    assert gross >= 0  # it may lie at its floor of one standard deviation


@pytest.mark.slow
def test_the_alarm_keeps_its_budget_and_still_finds_a_weak_valve(spring_bundle):
    budget, hours, alarms, delays = 1.0, 2, 0, []
    for seed in range(10):
        settings = ThresholdSettings(false_alarms_per_hour=budget)
        thresholds = fit_thresholds(spring_bundle.model, spring_corpus([100 + seed], 6000), settings)
        gate = Gate(Bundle(spring_bundle.model, thresholds))
        alarms += len(find_alarms(gate, [spring_episode(200 + seed, hours * 180_000)]))
        gate.acknowledge()
        delays.append(replay(gate, [spring_episode(300 + seed, 15_000, gain=0.5)]).first_alarm_s)
    assert stats.poisson.sf(alarms - 1, 10 * hours * budget) > 0.05
    assert None not in delays


def test_logs_that_are_too_short_for_the_alarm_are_named_before_any_training():
    with pytest.raises(InputError, match=r"20 s of the logs are not sealed.*needs 23 s.*Record for longer"):
        require_enough_blocks(spring_corpus([0], 1000))
    logs = spring_corpus([0], 3000)
    require_enough_blocks(logs)
    logs.episodes[0].sensors[np.arange(3000) % 25 > 0] = np.nan
    with pytest.raises(InputError, match=r"60 s of the logs.*needs 96 s at the least: 48 blocks of 2 s"):
        require_enough_blocks(logs)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("runs", "ticks"), [(1, 1200), (3, 400), (40, 30)])
def test_the_shortest_logs_that_are_let_through_give_a_quiet_gate(spring_bundle, runs, ticks):
    require_enough_blocks(logs := spring_corpus(range(100, 100 + runs), ticks))
    gate = Gate(Bundle(spring_bundle.model, fit_thresholds(spring_bundle.model, logs, ThresholdSettings())))
    assert find_alarms(gate, spring_corpus(range(200, 200 + runs), ticks).episodes) == []


def test_the_shares_must_be_in_order():
    with pytest.raises(ValidationError, match="below hedge_share"):
        ThresholdSettings(hedge_share=0.01, fallback_share=0.02)


def test_the_share_out_of_trust_includes_the_wait_to_return(spring_bundle):
    thresholds = fit_thresholds(
        spring_bundle.model, spring_corpus([100], 60_000), ThresholdSettings(hedge_share=0.02)
    )
    seen = replay(
        Gate(Bundle(spring_bundle.model, thresholds), recalibrate=False), [spring_episode(200, 60_000)]
    )
    assert 0.015 < np.mean(seen.weight < 1) < 0.025
    assert np.mean(seen.surprise > thresholds.trust.hedge) < 0.012
