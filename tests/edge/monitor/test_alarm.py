"""What the alarm says of a robot that really wears. The gate has seen healthy logs only."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from softgate.edge import Fault, Gate, Suspect
from softgate.edge.monitor.fault_cusum import BINS
from tests.bellows import RATE_HZ, bellows_episode, bellows_ramp
from tests.remounting import moved, on_a_rig
from tests.rigs import step_through

pytestmark = pytest.mark.slow
LEAK = Fault("leak", "b")
LATER = round(30 * RATE_HZ)


@pytest.fixture
def gate(bellows):
    return Gate(bellows.bundle)


def first_alarm(decisions):
    return next(tick for tick, each in enumerate(decisions) if each.alarm)


def test_a_healthy_hour_raises_no_alarm(gate):
    assert not step_through(gate, bellows_episode(70, 36_000))[-1].alarm


@pytest.mark.parametrize(
    ("fault", "direction"),
    [(LEAK, 1), (Fault("occlusion", "a"), 1), (Fault("stiffness", "a"), 1), (Fault("stiffness", "b"), -1)],
)
def test_growing_wear_is_named_early_with_its_severity_and_time_left(gate, fault, direction):
    run = bellows_ramp(71, fault, direction=direction)
    decisions = step_through(gate, run.episodes[0])
    assert run.onset < first_alarm(decisions) < run.onset + 0.3 * (run.limit - run.onset)
    tick = first_alarm(decisions) + LATER
    suspect, (low, high) = decisions[tick].suspect, decisions[tick].suspect.time_left_interval
    assert (suspect.kind, suspect.part) == fault
    assert (suspect.validated_on, suspect.time_left_validated_on) == ("augmentation", "augmentation")
    assert suspect.severity == pytest.approx(
        direction * (tick - run.onset) / (run.limit - run.onset), rel=0.4
    )
    assert low < (run.limit - tick) / RATE_HZ < high < 6 * low
    assert low < suspect.time_left < high


def test_wear_that_came_at_once_has_no_time_left(gate):
    episode = bellows_episode(72, 1200, LEAK, 0.3 * (np.arange(1200) > 300))
    suspect = step_through(gate, episode)[-1].suspect
    assert (suspect.kind, suspect.part, suspect.time_left) == ("leak", "b", None)
    assert suspect.severity == pytest.approx(0.3, rel=0.4)


def test_a_leak_that_opens_only_at_high_pressure_has_no_time_left(gate):
    opened = bellows_episode(77, 1500).commands[:, 1] > 70
    episode = bellows_episode(77, 1500, LEAK, opened * np.linspace(-0.2, 0.8, 1500).clip(min=0))
    suspect = step_through(gate, episode)[-1].suspect
    assert (suspect.kind, suspect.part, suspect.time_left) == ("leak", "b", None)


def test_a_kind_that_was_not_validated_is_not_named(bellows):
    gate = Gate(replace(bellows.bundle, thresholds=replace(bellows.bundle.thresholds, claims={})))
    suspect = step_through(gate, bellows_ramp(71, LEAK).episodes[0].cut(0, 1500))[-1].suspect
    assert suspect._replace(operating_points=None) == Suspect(part="b", sensors=("pb",))


def test_a_change_like_no_known_wear_names_its_sensor_and_no_kind(gate):
    episode = bellows_episode(73, 1500)
    episode.sensors[:, 3] += np.random.default_rng(0).normal(0, 1, 1500) * np.linspace(0, 0.04, 1500)
    suspect = step_through(gate, episode)[-1].suspect
    assert suspect._replace(operating_points=None) == Suspect(part="xb", sensors=("xb",))
    assert suspect.operating_points


def test_the_onset_is_still_found_after_the_history_has_filled(gate):
    run = bellows_ramp(74, LEAK, onset=20 * BINS * 5)
    tick = run.onset + 1000
    suspect = step_through(gate, run.episodes[0].cut(0, tick))[-1].suspect
    assert suspect.time_left == pytest.approx((run.limit - tick) / RATE_HZ, rel=0.5)


@pytest.mark.parametrize("restart", [353, 1201], ids=["before the alarm", "after it"])
def test_a_restart_changes_no_finding(gate, bellows, tmp_path, restart):
    episode, restarted = bellows_ramp(71, LEAK).episodes[0], Gate(bellows.bundle)
    assert step_through(gate, episode.cut(0, restart))[-1].alarm == (restart > 1000)
    gate.save_state(tmp_path / "state.json")
    gate.reset()
    restarted.restore_state(tmp_path / "state.json")
    expected = step_through(gate, episode.cut(restart, 1800))
    assert step_through(restarted, episode.cut(restart, 1800)) == expected
    assert expected[-1].suspect.kind == "leak"


def test_a_restart_names_no_part_that_a_change_from_start_up_had_not(gate, bellows, tmp_path):
    episode, restarted = moved(bellows_episode(75, 600), (0.0, 0.3)), Gate(bellows.bundle)
    before = step_through(gate, episode)[-1].suspect
    assert (before.kind, before.part) == (None, "xb")
    gate.save_state(tmp_path / "state.json")
    restarted.restore_state(tmp_path / "state.json")
    assert {each.suspect[:2] for each in step_through(restarted, episode.cut(0, 50))} == {(None, "xb")}


def test_a_shift_that_only_the_tests_for_known_faults_find_is_laid_on_its_own_sensor(bellows):
    bundle = deepcopy(on_a_rig(bellows))
    bundle.thresholds.charts.charts.slack[:] = 1e4
    suspect = step_through(Gate(bundle), moved(bellows_episode(75, 1200), (0.0, 0.1)))[-1].suspect
    assert suspect[:2] == ("setup_changed", "xb")


def frozen(column):
    column[300:] = column[300]


def missing(column):
    column[300:] = np.nan


def jumping(column):
    column[300::6] += 0.8 * column.std()


@pytest.mark.parametrize("spoil", [frozen, missing, jumping])
@pytest.mark.parametrize("sensor", [0, 3])
def test_a_faulty_sensor_is_not_taken_for_wear(gate, spoil, sensor):
    episode = bellows_episode(75, 2500)
    spoil(episode.sensors[:, sensor])
    suspects = {each.suspect for each in step_through(gate, episode) if each.alarm}
    assert [(each.kind, each.part, each.symptom) for each in suspects] == [
        ("sensor_fault", gate.sensors[sensor], spoil.__name__)
    ]


def test_a_sensor_that_came_back_does_not_hide_later_wear(gate):
    episode = bellows_ramp(76, LEAK, onset=600).episodes[0]
    episode.sensors[100:400, 2] = np.nan
    decisions = step_through(gate, episode.cut(0, 2000))
    assert (decisions[500].suspect.kind, decisions[-1].suspect.kind) == ("sensor_fault", "leak")


@pytest.mark.parametrize("ticks", [40, 100])
@pytest.mark.parametrize("sensor", [0, 3])
def test_a_frozen_sensor_is_found_across_short_episodes(gate, sensor, ticks):
    episode = bellows_episode(78, 1500)
    frozen(episode.sensors[:, sensor])
    for start in range(0, len(episode), ticks):
        gate.reset()
        suspect = step_through(gate, episode.cut(start, start + ticks))[-1].suspect
    assert suspect == Suspect("sensor_fault", gate.sensors[sensor], symptom="frozen")


@pytest.mark.parametrize("spoil", [frozen, missing])
def test_wear_behind_a_dead_sensor_is_found_and_its_kind_is_not_guessed(gate, spoil):
    """The tests for known wear need every sensor, and the charts do not."""
    episode = bellows_ramp(76, LEAK, onset=600).episodes[0]
    spoil(episode.sensors[:, 2])
    decisions = step_through(gate, episode.cut(0, 2000))
    assert decisions[500].suspect[:2] == ("sensor_fault", "xa")
    assert decisions[-1].suspect[:2] == (None, "pb")
