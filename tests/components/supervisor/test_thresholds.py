import numpy as np
import pytest
from pydantic import ValidationError
from scipy import signal, stats

from softgate.components.benchmark.replay import count_alarms, replay
from softgate.components.supervisor.alarm import fit_alarm, long_run_variance
from softgate.components.supervisor.fitting import fit_thresholds
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.components.supervisor.surprise import upper_quantile
from softgate.edge import Gate, InputError
from softgate.edge.bundle import Bundle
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


def test_short_logs_drop_the_faint_tests_and_a_smaller_budget_raises_the_limits():
    sums = np.random.default_rng(0).normal(0, 5, (3000, 5, 2))
    sums[:, -1] = 25
    short, long, strict = (
        fit_alarm(sums[:n], 25, np.ones(2), run) for n, run in ((40, 1e4), (3000, 1e4), (3000, 1e8))
    )
    assert len(short.limit) < len(long.limit)
    assert (strict.limit >= long.limit).all()
    assert (strict.limit[-1] > long.limit[-1]).all()


@pytest.mark.slow
def test_the_alarm_keeps_its_budget_and_still_finds_a_weak_valve(spring_bundle):
    budget, hours, alarms, delays = 1.0, 2, 0, []
    for seed in range(10):
        settings = ThresholdSettings(false_alarms_per_hour=budget)
        thresholds = fit_thresholds(spring_bundle.model, spring_corpus([100 + seed], 6000), settings)
        gate = Gate(Bundle(spring_bundle.model, thresholds))
        alarms += count_alarms(gate, [spring_episode(200 + seed, hours * 180_000)])
        gate.acknowledge()
        delays.append(replay(gate, [spring_episode(300 + seed, 15_000, gain=0.5)]).first_alarm_s)
    assert stats.poisson.sf(alarms - 1, 10 * hours * budget) > 0.05
    assert None not in delays


def test_too_little_calibration_data_is_named(spring_bundle):
    with pytest.raises(InputError, match=r"calibration part lasts 2 s.*needs 4 s"):
        fit_thresholds(spring_bundle.model, spring_corpus([0], 100), ThresholdSettings())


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
