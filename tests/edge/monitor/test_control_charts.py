"""Faults that no single reading shows: at one place in a cycle, in a slow level, in a quiet direction."""

import re
from dataclasses import replace

import numpy as np
import pytest

from softgate.components.benchmark.replay import replay
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.supervisor.limits.thresholds import fit_thresholds
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.edge import Gate, Suspect
from softgate.edge.decision import SURPRISE
from softgate.edge.monitor.control_charts import HEALTHY
from softgate.edge.monitor.frames import LEVEL, SIZE
from softgate.edge.monitor.operating_points import EVERYWHERE
from softgate.edge.runtime.bundle import Bundle
from tests.edge.robots import CYCLE_TICKS, RATE_HZ, beam, bundle_for, press, water_loop
from tests.rigs import step_through

ONSET = 1200


@pytest.fixture(scope="module")
def bundles():
    return {
        press: bundle_for(press, ("ram", "clamp", "oil")),
        water_loop: bundle_for(water_loop, ("flow", "head", "heat")),
        beam: bundle_for(beam, ("left", "middle", "right")),
    }


def sticking(place):
    """For half a second of each cycle, the clamp is off by a tenth of its stroke."""
    episode, ticks = press(21, 3000), np.arange(3000)
    episode.sensors[(ticks >= ONSET) & ((ticks - place) % CYCLE_TICKS < 5), 1] += 0.1
    return episode


def drifting(episode, shift, ticks):
    episode.sensors[:] += np.outer(((np.arange(len(episode)) - ONSET) / ticks).clip(0, 1), shift)
    return episode


@pytest.mark.parametrize("robot", [press, water_loop, beam])
def test_a_healthy_half_hour_is_trusted_without_an_alarm(bundles, robot):
    summary = replay(Gate(bundles[robot]), [robot(20, 18_000)]).summary()
    assert not summary["alarm"]
    assert summary["modes"]["trust"] > 0.95


@pytest.mark.parametrize("place", [30, 90])
def test_a_fault_at_one_place_in_the_cycle_is_found_and_named_by_that_place(bundles, place):
    seen = replay(Gate(bundles[press]), [sticking(place)])
    assert ONSET < seen.alarm.argmax() < ONSET + 6 * CYCLE_TICKS
    assert (seen.suspect.kind, seen.suspect.part, seen.suspect.sensors[0]) == (None, "clamp", "clamp")
    assert seen.suspect.operating_points
    for words in seen.suspect.operating_points:
        start_s, stop_s = map(float, re.fullmatch(r"(.+) to (.+) s into the 12 s cycle", words).groups())
        assert start_s < (place + 5) / RATE_HZ
        assert stop_s > place / RATE_HZ


@pytest.mark.parametrize("start", [1, 40, 47, 113])
def test_a_gate_may_be_started_anywhere_in_the_cycle(bundles, start):
    """Every log that it learned from began at the top."""
    assert not replay(Gate(bundles[press]), [press(21, 3000).cut(start, 3000)]).alarm.any()


def test_a_commanded_dwell_may_be_longer_or_shorter_than_in_the_logs():
    def commanded(seed, ticks, dwell=30):
        """The force jumps when the ram turns."""
        stroke = np.resize(np.r_[np.linspace(0, 1, 45), np.ones(dwell), np.linspace(1, 0, 45)], ticks)
        sent = np.r_[0, 0, stroke[:-2]]
        sensors = np.c_[sent, np.diff(sent, prepend=0) * 45]
        noise = np.random.default_rng(seed).normal(0, 0.01, sensors.shape)
        return Episode(f"ram {seed}", sensors + noise, stroke[:, None])

    bundle = bundle_for(commanded, ("ram", "force"), ("stroke",))
    assert len(bundle.thresholds.charts.cycle.usual) == CYCLE_TICKS
    for dwell in (25, 33, 40):
        assert not replay(Gate(bundle), [commanded(21, 3000, dwell)]).alarm.any()


def test_a_dead_sensor_keeps_the_blame(bundles):
    episode = press(21, 3000)
    episode.sensors[ONSET:, 0] = np.nan
    seen = replay(Gate(bundles[press]), [episode])
    assert {suspect[:2] for _, suspect in seen.suspects} == {("sensor_fault", "ram")}


def test_a_frozen_sensor_raises_the_alarm_though_the_model_is_too_unsure_to_belie_it(bundles):
    episode = press(21, 3000)
    episode.sensors[ONSET:, 0] = episode.sensors[ONSET + 30, 0]
    suspect = replay(Gate(bundles[press]), [episode]).suspect
    assert suspect.part == "ram"


def test_readings_that_come_more_slowly_may_be_repeated_or_left_out(bundles):
    repeated, left_out = press(21, 3000), press(21, 3000)
    repeated.sensors[:] = repeated.sensors[::3].repeat(3, axis=0)
    left_out.sensors[np.arange(3000) % 3 > 0] = np.nan
    one, other = (replay(Gate(bundles[press]), [each]) for each in (repeated, left_out))
    np.testing.assert_array_equal(one.evidence, other.evidence)


def test_one_run_vouches_for_no_closer_level_in_any_cell_or_direction(spring_bundle):
    charts = spring_bundle.thresholds.charts.charts
    gain, slack = charts.gain[:, HEALTHY], charts.slack[0, :, HEALTHY]
    assert len(gain) > 1
    for row in (LEVEL, SIZE + 1 + LEVEL):
        assert np.all(
            slack[:, row] * gain[EVERYWHERE, LEVEL] >= 0.999 * slack[EVERYWHERE, LEVEL] * gain[:, row]
        )


def test_a_slow_level_is_found_on_a_robot_without_commands(bundles):
    seen = replay(Gate(bundles[water_loop]), [drifting(water_loop(21, 6000), [0, 4, 0], 4000)])
    assert ONSET < seen.alarm.argmax() < ONSET + 4000
    assert seen.suspect == Suspect(part="head", sensors=("head",), operating_points=("everywhere",))
    assert np.mean(seen.reason[ONSET : seen.alarm.argmax()] == SURPRISE) < 0.05


def test_what_sets_healthy_runs_apart_may_also_change_within_one():
    """The supply is one of three in each log. In service it is switched, and then it fails."""

    def supplied(seed, ticks):
        episode = beam(seed, ticks)
        episode.sensors[:, 1] += 0.1 * (seed % 3 - 1)
        return episode

    bundle = bundle_for(supplied, ("left", "middle", "right"))
    switched, failed = (
        replay(Gate(bundle), [drifting(supplied(21, 3000), [0, shift, 0], 1)]) for shift in (0.2, 2.0)
    )
    assert not switched.alarm.any()
    assert ONSET < failed.alarm.argmax() < ONSET + 300


def test_a_small_fault_is_found_where_the_sensors_otherwise_move_together(bundles):
    alone, together = (
        replay(Gate(bundles[beam]), [drifting(beam(21, 3000), shift, 300)])
        for shift in ([0, 0.04, 0], [0.2, 0.2, 0.2])
    )
    assert ONSET < alone.alarm.argmax() < ONSET + 600
    assert (alone.suspect.kind, alone.suspect.part) == (None, "middle")
    assert not together.alarm.any()


@pytest.mark.parametrize("cycles", [2, 8], ids=["before the alarm", "after it"])
def test_a_restart_keeps_the_evidence_of_each_place(bundles, tmp_path, cycles):
    episode, restart = sticking(30), ONSET + cycles * CYCLE_TICKS
    gate, restarted, forgetful = (Gate(bundles[press]) for _ in range(3))
    assert step_through(gate, episode.cut(0, restart))[-1].alarm == (cycles == 8)
    gate.save_state(tmp_path / "state.json")
    gate.reset()
    assert restarted.restore_state(tmp_path / "state.json")
    expected, restored, fresh = (
        step_through(each, episode.cut(restart, 3000)) for each in (gate, restarted, forgetful)
    )
    assert restored == expected
    sooner = sum(each.alarm for each in restored) - sum(each.alarm for each in fresh)
    assert round(sooner / CYCLE_TICKS) >= 1


def test_a_slow_drift_within_what_days_differ_by_is_found_against_the_episodes_own_start():
    """It takes far longer than any one log does, and no longer than a day's logs together."""

    def on_a_day(seed, ticks):
        episode = water_loop(seed, ticks)
        episode.sensors[:, 1] += 3.0 * (seed // 8 - 1)
        return replace(episode, mounting=f"day {seed // 8}")

    model = bundle_for(water_loop, ("flow", "head", "heat")).model
    logs = Corpus(model.sensors, (), RATE_HZ, ((),) * 3, tuple(on_a_day(seed, 600) for seed in range(24)))
    bundle = Bundle(model, fit_thresholds(model, logs, ThresholdSettings()))
    assert not replay(Gate(bundle), [on_a_day(30, 9000)]).alarm.any()
    assert replay(Gate(bundle), [drifting(on_a_day(31, 6000), [0, 6, 0], 4800)]).alarm.argmax() > ONSET


def test_a_slow_sensors_spikes_are_no_change_of_level():
    def slow(seed, ticks):
        episode = beam(seed, ticks)
        episode.sensors[np.arange(ticks) % 5 > 0] = np.nan
        return episode

    episode, rng = slow(21, 18_000), np.random.default_rng(0)
    episode.sensors[::35, 1] += 20 * (rng.random(len(episode.sensors[::35])) < 0.7)
    seen = replay(Gate(bundle_for(slow, ("left", "middle", "right"))), [episode])
    assert not seen.alarm.any()
