import json

import numpy as np
import pytest
from scipy import signal

from softgate.components.benchmark.arx import error_covariance, fit_arx, hold_forecast
from softgate.components.benchmark.energy import energy_score
from softgate.components.benchmark.estimates import poisson_rate, ratio_of_sums
from softgate.components.benchmark.excerpts import excerpts
from softgate.components.benchmark.replay import count_alarms, replay
from softgate.components.logs.episodes import Corpus, Episode
from softgate.edge import Gate
from softgate.edge.decision import MODES, REASONS
from tests.rigs import cases_of, spring_corpus, spring_episode, step_through


def test_the_energy_score_of_a_normal_is_its_crps_even_from_few_draws():
    draws = np.random.default_rng(0).normal(size=(4, 20_000, 2))
    truth = np.tile([0.0, np.nan], (20_000, 1))
    assert energy_score(draws, truth).mean() == pytest.approx((np.sqrt(2) - 1) / np.sqrt(np.pi), rel=0.03)


def test_poisson_bounds_match_the_tables():
    assert poisson_rate(0, 6.0).high == pytest.approx(2.996 / 6, rel=1e-3)
    assert (poisson_rate(2, 1.0).low, poisson_rate(2, 1.0).high) == pytest.approx((0.355, 6.296), rel=2e-3)


def test_bounds_on_a_correlated_series_hold_nine_times_in_ten():
    series = 1 + signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(500, 2000)))
    estimates = [ratio_of_sums(each, np.ones(2000), independent=15) for each in series]
    assert 0.85 < np.mean([each.low < 1 < each.high for each in estimates]) < 0.94


def test_the_baseline_identifies_a_linear_system():
    def logs(seed):
        rng = np.random.default_rng(seed)
        command = rng.normal(size=8000)
        sensor = signal.lfilter([0, 0, 1], [1, -0.8], command) + signal.lfilter(
            [0.1], [1, -0.8], rng.normal(size=8000)
        )
        return Corpus(("y",), ("u",), 10.0, ((),), (Episode("", sensor[:, None], command[:, None]),))

    tuning = [cases_of(logs(1), ahead, 20, 100) for ahead in (10, 1)]
    arx = fit_arx(logs(0), np.arange(4), *tuning)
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
    assert count_alarms(gate, [spring_episode(20, 3000)]) == 0
    assert count_alarms(gate, [spring_episode(20, 3000, gain=3)]) >= 5


def test_the_baseline_is_not_handicapped_on_a_slow_sensor():
    def logs(seed):
        episode = spring_episode(seed, 6000)
        position = signal.lfilter([0, 0.05], [1, -1.8, 0.85], episode.commands[:, 0])
        sensors = np.c_[position, position[np.arange(6000) // 9 * 9]]
        return Corpus(("fast", "slow"), ("u",), 50.0, ((), ()), (Episode("", sensors, episode.commands),))

    arx = fit_arx(logs(0), np.arange(12), cases_of(logs(1), 50, 100, 50), cases_of(logs(1), 1, 100, 50))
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
