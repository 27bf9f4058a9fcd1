import numpy as np
import pytest
from scipy import signal, stats

from softgate.components.benchmark.calibration import NOMINAL, Tally, forecast_calibration, whitened
from softgate.components.benchmark.cases import Forecasts, joint_rows

BODY = np.array(NOMINAL[:9])


def calibration(deviates, independent=20, white=None):
    tally = Tally(100, deviates.shape[1])
    tally.add(deviates, deviates if white is None else white, np.arange(len(deviates)) * 100 // len(deviates))
    return tally.calibration(independent)


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_a_right_model_is_calibrated_whichever_sensors_are_read():
    deviates = normal(60_000, 4)
    deviates[np.random.default_rng(1).random(deviates.shape) < [0, 0.5, 0.9, 1]] = np.nan
    found = calibration(deviates)
    assert found.marginal.observed == pytest.approx(NOMINAL, abs=0.007)
    assert found.joint.observed == pytest.approx(NOMINAL, abs=0.007)
    assert found.by_sensor[3] is None


def test_an_overconfident_model_has_the_error_and_the_tails_of_the_closed_form():
    found = calibration(2 * normal(50_000, 2)).marginal
    expected = np.mean(BODY - (2 * stats.norm.cdf(stats.norm.ppf((1 + BODY) / 2) / 2) - 1))
    assert found.error.value == pytest.approx(expected, abs=0.005)
    assert found.outside_999.value == pytest.approx(2 * stats.norm.sf(3.2905 / 2), rel=0.05)


def test_a_slow_sensor_counts_as_much_as_a_fast_one():
    deviates = normal(100_000, 2) * [1, 2]
    deviates[np.arange(100_000) % 20 > 0, 1] = np.nan
    found = calibration(deviates)
    assert found.marginal.error.value == pytest.approx(found.by_sensor[1] / 2, abs=0.005)
    assert found.by_sensor[0] < 0.005


def test_correlation_that_is_left_out_shows_only_in_the_joint_diagram():
    found = calibration(normal(50_000, 1).repeat(6, axis=1))
    assert found.marginal.error.value < 0.005
    assert found.joint.observed == pytest.approx(stats.chi2.cdf(stats.chi2.ppf(NOMINAL, 6) / 6, 1), abs=0.01)


def test_correlation_that_is_predicted_leaves_the_joint_diagram_straight():
    correlation = 0.9 + 0.1 * np.eye(4)
    deviates = normal(30_000, 4) @ np.linalg.cholesky(correlation).T
    deviates[np.random.default_rng(1).random(deviates.shape) < 0.3] = np.nan
    found = calibration(deviates, white=whitened(deviates, correlation[None]))
    assert found.joint.observed == pytest.approx(NOMINAL, abs=0.01)
    assert calibration(deviates).joint.error.value > 0.05


def test_short_correlated_logs_seldom_show_a_right_model_to_be_wrong():
    series = signal.lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], normal(100, 1500))[:, 500:]
    errors = [calibration(each[:, None], independent=5).marginal.error for each in series]
    assert np.mean([each.value > 0.03 for each in errors]) > 0.3
    assert np.mean([each.low > 0.03 for each in errors]) <= 0.05


def test_forecasts_are_held_to_their_own_tails():
    truth = 5 + 2 * np.random.default_rng(0).standard_t(3, (750, 300, 1))
    correlation = np.ones((len(truth), len(joint_rows(300)), 1, 1))
    forecasts = Forecasts(*(np.full(truth.shape, each) for each in (5.0, 2 * np.sqrt(3), 3.0)), correlation)
    assert forecast_calibration(forecasts, truth, 20).marginal.observed == pytest.approx(NOMINAL, abs=0.007)
