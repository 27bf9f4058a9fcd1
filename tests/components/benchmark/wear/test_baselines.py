"""The baselines keep to their rate of false alarms, and find what such methods should."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy import signal

from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.benchmark.wear.baselines import ARX, CHART, PCA, PLAIN, Chart, fit_candidates, tune
from softgate.components.benchmark.wear.outcomes import first_delay_s
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS
from softgate.components.twin.trials import scenarios
from softgate.edge.faults import LEAK, STIFFNESS, Fault
from tests.rigs import spring_corpus, spring_episode


def correlated_blocks(seed, count):
    """The columns differ in their memory, and so in the size of their excursions."""
    noise = np.random.default_rng(seed).normal(size=(count, 4))
    columns = [
        signal.lfilter([1], [1, -keep], x) for keep, x in zip((0, 0.5, 0.7, 0.8), noise.T, strict=True)
    ]
    return np.array(columns, np.float32).T


@pytest.mark.parametrize("allowance", [None, 0.5])
def test_a_chart_keeps_its_rate_on_fresh_blocks(allowance):
    chart = Chart.fit(correlated_blocks(0, 100_000), 1, allowance, alarms=50)
    assert 130 < len(chart.alarms(correlated_blocks(1, 400_000))) < 300


def test_an_extrapolated_cusum_is_near_its_rate_in_the_median():
    fresh = correlated_blocks(100, 200_000)
    charts = [Chart.fit(correlated_blocks(seed, 2000), 1, 0.5, alarms=0.2) for seed in range(15)]
    assert 20 / 4 < np.median([len(chart.alarms(fresh)) for chart in charts]) < 20 * 4


def stronger_spring(seed):
    episodes = (spring_episode(seed, 2000), spring_episode(seed + 1, 6000, gain=1.6))
    return WornRun(episodes, Fault(STIFFNESS, "valve"), onset=2000)


def tuned(training, pressures, runs, alarms_per_hour):
    candidates = fit_candidates(training, pressures)
    healthy = [candidates.see(training.episodes)]
    return tune(candidates, healthy, [candidates.trial(run) for run in runs], alarms_per_hour)


def test_the_cusum_hears_a_change_of_gain_in_a_later_episode():
    baselines = tuned(spring_corpus(range(4), 30_000), [], map(stronger_spring, (10, 20)), 5.0)
    assert set(baselines.settings) == {PLAIN, CHART, PCA, ARX}
    assert "sensor ranges" in baselines.settings[PLAIN]
    assert len(baselines.alarms(spring_corpus([40, 41], 30_000).episodes)[ARX]) <= 6  # 1.7 are expected
    run = stronger_spring(30)
    assert first_delay_s(baselines.alarms(run.episodes)[ARX], run, 50.0) < 20


def test_the_plain_threshold_hears_a_leak_in_a_pressure_of_other_units():
    def in_bar(episode):
        return replace(episode, sensors=episode.sensors * np.r_[[0.01] * 4, [1] * 8] + 1.013)

    logs = tuple(map(in_bar, scenarios.healthy_runs(scenarios.TUNING, 1 / 6, for_baselines=True)))
    first, second = (
        replace(run, episodes=(in_bar(run.episodes[0]),))
        for run in islice(scenarios.worn_runs(scenarios.TUNING, LEAK), 2)
    )
    baselines = tuned(
        Corpus(SENSORS, COMMANDS, RATE_HZ, ((),) * 12, logs), [(n, n) for n in range(4)], [first], 1.0
    )
    assert "gap to the command" in baselines.settings[PLAIN]
    alarms = baselines.alarms(second.episodes)[PLAIN]
    assert second.onset < alarms[0] < second.limit


def test_the_plain_chart_hears_a_level_that_is_lost_in_the_noise_of_single_blocks():
    def loop(seed, ticks, shift=0.0):
        flow = np.random.default_rng(seed).normal([shift, 0.0], size=(ticks, 2))
        return Episode(str(seed), flow, flow[:, :0])

    def closing(seed):
        return WornRun((loop(seed, 2000), loop(seed + 1, 6000, -0.15)), Fault("valve closed", None), 2000)

    logs = Corpus(("flow", "level"), (), 50.0, ((), ()), tuple(loop(seed, 60_000) for seed in range(4)))
    baselines = tuned(logs, [], map(closing, (10, 20, 30)), 6.0)
    assert "moving means" in baselines.settings[CHART]
    assert len(baselines.alarms([loop(40, 180_000)])[CHART]) <= 14  # 6 are expected
    runs = [closing(seed) for seed in range(50, 60, 2)]
    chart, threshold = (
        [first_delay_s(baselines.alarms(run.episodes)[name], run, 50.0) or np.inf for run in runs]
        for name in (CHART, PLAIN)
    )
    assert max(chart) < 20 < np.mean(threshold)


def test_logs_too_short_for_any_baseline_give_none():
    logs = spring_corpus(range(40), 20)
    baselines = tuned(logs, [], [], 0.2)
    assert baselines.settings == baselines.alarms(logs.episodes) == {}


def test_gaps_sentinels_and_a_constant_sensor_do_not_blind_the_cusum():
    def spoilt(episode):
        sensors, rng = episode.sensors.copy(), np.random.default_rng(0)
        sensors[rng.random(sensors.shape) < 0.02] = np.nan
        sensors[rng.random(sensors.shape) < 0.02] = -999.0
        sensors[:, 2] = 7.0
        return Episode(episode.source, sensors, episode.commands)

    logs, run = spring_corpus(range(2), 30_000), stronger_spring(30)
    run = replace(run, episodes=(*map(spoilt, run.episodes), spring_episode(0, 3)))
    baselines = tuned(replace(logs, episodes=tuple(map(spoilt, logs.episodes))), [], [run], 10.0)
    assert first_delay_s(baselines.alarms(run.episodes)[ARX], run, 50.0) < 20
