import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from softgate.components.benchmark.arx import ArxFitter, error_covariance, hold_forecast
from softgate.components.benchmark.cases import excerpts, gate_forecasts
from softgate.components.benchmark.certification.evaluate import energy_score
from softgate.components.benchmark.certification.forecasts import measure_fidelity
from softgate.components.benchmark.held_out import HeldOut, Units
from softgate.components.benchmark.replay import find_alarms, replay
from softgate.components.benchmark.statistics import Sampling, poisson_rate, ratio_of_sums
from softgate.components.logs.episodes import Corpus, Episode
from softgate.edge import Gate
from softgate.edge.decision import MODES, REASONS
from tests.rigs import cases_of, spring_corpus, spring_episode, step_through


def fitted_arx(training, horizon):
    return ArxFitter(training, horizon).fit(training)


def test_the_energy_score_of_a_normal_is_its_crps_even_from_few_draws():
    draws = np.random.default_rng(0).normal(size=(4, 20_000, 2))
    truth = np.tile([0.0, np.nan], (20_000, 1))
    assert energy_score(draws, truth).mean() == pytest.approx((np.sqrt(2) - 1) / np.sqrt(np.pi), rel=0.03)


def test_poisson_bounds_match_the_tables():
    assert poisson_rate(0, 6.0).high == pytest.approx(2.996 / 6, rel=1e-3)
    assert (poisson_rate(2, 1.0).low, poisson_rate(2, 1.0).high) == pytest.approx((0.355, 6.296), rel=2e-3)


def test_bounds_on_a_correlated_series_hold_nine_times_in_ten():
    series = 1 + signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(500, 2000)))
    estimates = [ratio_of_sums(each, np.ones(2000), Sampling(15)) for each in series]
    assert 0.85 < np.mean([each.low < 1 < each.high for each in estimates]) < 0.94


def test_bounds_on_runs_that_differ_hold_only_if_whole_runs_are_resampled():
    rng, runs = np.random.default_rng(0), np.arange(1000) // 200
    noise = rng.normal(1, 1, (500, 1000))
    differing = noise + rng.normal(0, 0.5, (500, 5))[:, runs]

    def bounds(series, units):
        found = [ratio_of_sums(each, np.ones(1000), Sampling(20, units)) for each in series]
        return np.mean([e.low < 1 < e.high for e in found]), np.mean([e.high - e.low for e in found])

    (by_run, wide), (by_block, narrow) = bounds(differing, runs), bounds(differing, None)
    assert by_block < 0.7 < 0.86 < by_run < 0.94
    assert wide > 2 * narrow
    assert bounds(noise, None)[1] <= bounds(noise, runs)[1] < 1.4 * bounds(noise, None)[1]
    assert bounds(differing, 0 * runs) == (by_block, narrow)


@pytest.mark.parametrize(("days", "expected"), [("aabb", [0, 1, 2, 3]), ("abac", [0, 1, 0, 2])])
def test_the_unit_of_chance_is_the_day_once_there_are_three(gate, days, expected):
    logs = spring_corpus(range(4), 10)
    episodes = tuple(replace(each, mounting=day) for each, day in zip(logs.episodes, days, strict=True))
    folds = [HeldOut(gate, logs, replace(logs, episodes=each)) for each in (episodes[:1], episodes[1:])]
    assert Units(each.logs for each in folds).of(episodes).tolist() == expected


@pytest.fixture(scope="module")
def springs():
    logs = spring_corpus([0], 2000)
    return logs, fitted_arx(logs, 50), cases_of(logs, 50, 50, 30)


def test_an_unstable_baseline_stays_near_the_range_of_the_logs(springs):
    logs, arx, cases = springs
    readings = logs.episodes[0].sensors
    runaway = arx.weights.copy()
    runaway[:3] += 5 * np.eye(3)
    forecasts = replace(arx, weights=runaway).forecast(cases)
    middle, reach = (readings.max(axis=0) + readings.min(axis=0)) / 2, np.ptp(readings, axis=0)
    assert (np.abs(forecasts - middle) / reach).max(axis=(0, 1)) == pytest.approx(0.75, abs=0.01)


def test_a_baseline_that_runs_away_never_flatters_the_gate(gate, springs):
    _, arx, cases = springs
    forecasts, linear, hold = gate_forecasts(gate, cases), arx.forecast(cases), hold_forecast(arx, cases)

    def ratio(baseline):
        found = measure_fidelity(forecasts, (baseline, hold), cases, arx.spread[:3], 50.0, Sampling(15))
        return found.error_ratio.value

    assert ratio(linear + 1e6) == pytest.approx(ratio(hold))
    # One sensor's runaway leaves the gate held to the baseline on the other two.
    assert ratio(linear) > ratio(linear + np.array([0, 0, 1e6])) > 1.2 * ratio(hold)


def test_the_baseline_identifies_a_linear_system():
    def logs(seed):
        rng = np.random.default_rng(seed)
        command = rng.normal(size=8000)
        sensor = signal.lfilter([0, 0, 1], [1, -0.8], command) + signal.lfilter(
            [0.1], [1, -0.8], rng.normal(size=8000)
        )
        return Corpus(("y",), ("u",), 10.0, ((),), (Episode("", sensor[:, None], command[:, None]),))

    arx = fitted_arx(logs(0), 20)
    for ahead in (1, 10):
        cases = cases_of(logs(2), ahead, 20, 600)
        assert error_covariance(arx, cases)[0, 0] == pytest.approx(0.01 * (1 - 0.64**ahead) / 0.36, rel=0.15)
    assert hold_forecast(arx, cases)[0] == pytest.approx(np.full((10, 1), cases[0].window.sensors[-11, 0]))


def test_cases_score_fresh_readings_only_and_end_on_a_camera_frame():
    cases = cases_of(spring_corpus([0], 1000), 20, 100, 30)
    truth = np.array([case.truth for case in cases])
    assert truth.shape == (30, 20, 3)
    assert np.isfinite(truth[:, -1]).all()
    assert np.isfinite(truth[..., 2]).mean() == pytest.approx(0.2)


def test_a_replay_decides_exactly_as_step_does(gate, spring_bundle):
    episodes, stepped, decisions = (
        [spring_episode(20, 333), spring_episode(21, 1500, gain=2)],
        Gate(spring_bundle),
        [],
    )
    for episode in episodes:
        stepped.reset()
        decisions += step_through(stepped, episode)
    result = replay(gate, episodes)
    rows = zip(result.mode, result.reason, result.confidence, result.weight, result.alarm, strict=True)
    assert [(MODES[m], REASONS[r], *rest) for m, r, *rest in rows] == [each[:5] for each in decisions]
    summary = json.loads(json.dumps(result.summary()))
    assert summary["first_alarm_s"] == [each.alarm for each in decisions].index(True) / 50
    assert summary["suspect"]["part"] == decisions[-1].suspect.part


def test_a_lasting_fault_counts_as_many_alarms(gate):
    assert find_alarms(gate, [spring_episode(20, 3000)]) == []
    assert len(find_alarms(gate, [spring_episode(20, 3000, gain=3)])) >= 5


def test_the_baseline_is_not_handicapped_on_a_slow_sensor():
    def logs(seed):
        episode = spring_episode(seed, 6000)
        position = signal.lfilter([0, 0.05], [1, -1.8, 0.85], episode.commands[:, 0])
        sensors = np.c_[position, position[np.arange(6000) // 9 * 9]]
        return Corpus(("fast", "slow"), ("u",), 50.0, ((), ()), (Episode("", sensors, episode.commands),))

    arx = fitted_arx(logs(0), 50)
    cases = cases_of(logs(2), 50, 100, 200)
    truth = np.array([case.truth[:, 1] for case in cases])
    # Forecasting the held value misses by about 0.4 of the spread.
    assert np.nanstd(arx.forecast(cases)[..., 1] - truth) < 0.15 * np.nanstd(truth)


def test_a_wild_reading_is_not_scored():
    corpus = spring_corpus([0], 1000)
    corpus.episodes[0].sensors[500, 1] = 999.0
    assert np.nanmax([case.truth for case in cases_of(corpus, 100, 100, 50)]) < 20


def test_excerpts_are_bounded_and_reach_every_log():
    corpus = spring_corpus(range(5), 20_000)
    sample = excerpts(corpus, 10_000, 500)
    assert sample.ticks == 10_000
    assert {each.source for each in sample.episodes} == {each.source for each in corpus.episodes}
    assert min(map(len, sample.episodes)) == 500


def test_bounds_on_the_worst_of_many_figures_hold_for_all_at_once():
    rng, days = np.random.default_rng(0), np.repeat(np.arange(5), 20)
    trials = rng.normal(size=(200, 19, 5))[..., days]

    def false_findings(figures):
        sampling = Sampling(20, days, figures)
        return np.mean([max(ratio_of_sums(x, np.ones(100), sampling).low for x in t) > 0 for t in trials])

    assert false_findings(19) < 0.08 < 0.5 < false_findings(1)
