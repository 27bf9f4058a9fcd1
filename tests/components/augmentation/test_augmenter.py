"""Augmented wear is checked against simulators that know nothing of the augmentation."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.augmentation.samples import draw_ramps, load_copies, make_copies, save_copies
from softgate.components.augmentation.settings import WearSettings
from softgate.components.logs.episodes import Corpus, filled
from softgate.components.twin import demo
from softgate.components.twin.loading.fitted import fit_twin
from softgate.components.twin.loading.settings import TwinSettings
from softgate.components.twin.trials import scenarios
from softgate.edge import Fault, InputError
from tests.bellows import QUANTUM, bellows_corpus, bellows_episode
from tests.rigs import CAMERA_TICKS, SENTINEL, spring_corpus

RNG = np.random.default_rng


def augmenter_of(corpus, twin=None, **wear):
    return make_augmenter(
        corpus, WearSettings(**wear), twin and fit_twin(TwinSettings(simulator=twin), corpus, Path())
    )


@pytest.fixture(scope="module")
def augmenter():
    return augmenter_of(bellows_corpus([0], 4000))


def test_pressures_are_found_without_being_named(augmenter):
    assert [(part.name, part.pressure, part.pneumatic) for part in augmenter.parts] == [
        ("a", 0, True),
        ("b", 1, True),
    ]
    assert {fault.kind for fault in augmenter.faults} == {"leak", "stiffness", "occlusion", "delay"}


def test_a_command_of_both_signs_cannot_leak_or_clog():
    assert augmenter_of(spring_corpus([0], 2000)).faults == (
        Fault("stiffness", "valve"),
        Fault("friction", "valve"),
        Fault("backlash", "valve"),
        Fault("delay", None),
    )


def test_a_robot_without_commands_has_nothing_to_wear():
    logs = bellows_corpus([0], 500)
    episodes = tuple(replace(each, commands=each.commands[:, :0]) for each in logs.episodes)
    assert augmenter_of(replace(logs, commands=(), episodes=episodes)).faults == ()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"parts": {"wrist": {"command": "c"}}}, r"wear\.parts\.wrist\.command is 'c'.*a, b"),
        ({"parts": {"wrist": {"command": "a", "pressure": "p"}}}, r"wrist\.pressure is 'p'"),
        ({"parts": {"wrist": {"command": "a", "pressure": ["pa", "q"]}}}, r"wrist\.pressure is 'q'"),
        ({"parts": {"wrist": {"command": "a"}, "elbow": {"command": "a"}}}, "Make them one part"),
        ({"twin": "tentacle"}, "These logs differ"),
    ],
)
def test_roles_that_do_not_fit_the_logs_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        augmenter_of(bellows_corpus([0], 500), **settings)


@pytest.mark.parametrize("kind", ["leak", "stiffness", "occlusion"])
def test_a_worn_robot_under_the_copys_commands_would_show_the_copys_readings(augmenter, kind):
    fault, ticks = Fault(kind, "b"), 1500
    copy = augmenter.wear(bellows_episode(7, ticks), fault, np.full(ticks, 0.8), RNG(0))
    worn, well = (
        bellows_episode(7, ticks, *wear, commands=copy.commands).sensors for wear in ((fault, 0.8), ())
    )
    sensor = 3 if kind == "stiffness" else 1
    assert (
        np.abs(worn - copy.sensors)[20:, sensor].mean()
        < 0.25 * np.abs(well - copy.sensors)[20:, sensor].mean()
    )
    assert np.array_equal(copy.commands[:, 0], bellows_episode(7, ticks).commands[:, 0])


@pytest.mark.parametrize("kind", ["leak", "stiffness", "occlusion"])
def test_a_vacuum_wears_as_a_pressure_does_in_the_mirror(augmenter, kind):
    logs, fault = bellows_corpus([0], 4000), Fault(kind, "a")
    (blown,) = logs.episodes
    sucked = replace(blown, sensors=-blown.sensors, commands=-blown.commands)
    vacuum = augmenter_of(replace(logs, episodes=(sucked,)), parts={"a": {"command": "a", "pressure": "pa"}})
    expected = -augmenter.wear(blown, fault, np.ones(4000), RNG(0)).commands
    assert vacuum.wear(sucked, fault, np.ones(4000), RNG(0)).commands == pytest.approx(expected, abs=0.01)


def test_added_delay_sends_the_same_commands_sooner(augmenter):
    healthy = bellows_episode(7, 200)
    late = augmenter.wear(healthy, Fault("delay", None), np.ones(200), RNG(0))
    assert late.commands[:-3] == pytest.approx(healthy.commands[3:])
    assert np.array_equal(late.sensors, healthy.sensors)


def test_blank_commands_are_filled_in_only_where_the_wear_moves_them(augmenter):
    dense, fault = bellows_episode(7, 600), Fault("occlusion", "a")
    sparse = replace(dense, commands=np.where(np.arange(600)[:, None] % 15, np.nan, dense.commands))
    one, other = (augmenter.wear(each, fault, np.ones(600), RNG(0)).commands for each in (dense, sparse))
    assert filled(other) == pytest.approx(one, abs=1e-3)
    faint = augmenter.wear(sparse, fault, np.full(600, 1e-9), RNG(0))
    assert np.array_equal(np.isnan(faint.commands), np.isnan(sparse.commands))


def test_shifted_readings_stay_on_their_grid_and_a_shift_below_one_quantum_survives(augmenter):
    sensors = bellows_episode(7, 4000).sensors
    moved = augmenter.sensing.shifted(sensors, np.full(sensors.shape, 0.3 * QUANTUM), RNG(0))[:, 0]
    assert moved / QUANTUM == pytest.approx(np.rint(moved / QUANTUM), abs=1e-6)
    assert np.mean(moved - sensors[:, 0]) == pytest.approx(0.3 * QUANTUM, rel=0.15)


def test_holds_dropouts_and_sentinels_stay_where_they_were():
    logs = spring_corpus([0], 2000)
    sensors = logs.episodes[0].sensors
    sensors[100:110, 0], sensors[200:205, 1] = np.nan, SENTINEL
    moved = augmenter_of(logs).sensing.shifted(sensors, RNG(0).uniform(1, 2, sensors.shape), RNG(0))
    assert np.array_equal(np.isnan(moved), np.isnan(sensors))
    assert np.array_equal(moved == SENTINEL, sensors == SENTINEL)
    assert np.array_equal(
        np.flatnonzero(np.diff(moved[:, 2])) + 1, np.arange(2000)[CAMERA_TICKS::CAMERA_TICKS]
    )
    assert (moved[:, 2] > sensors[:, 2]).all()


def test_the_twins_wear_resembles_the_stand_in_robots():
    episodes = (demo.demo_episode(0, 30.0),)
    logs = Corpus(demo.SENSORS, demo.COMMANDS, demo.RATE_HZ, ((),) * len(demo.SENSORS), episodes)
    twin, spread, added, true = augmenter_of(logs, "tentacle"), np.nanstd(episodes[0].sensors, axis=0), [], []
    for pair, _ in zip(scenarios.pairs(scenarios.TUNING), range(12), strict=False):
        fault = pair.fault._replace(part=demo.COMMANDS[scenarios.PARTS.index(pair.fault.part)])
        severity = pair.severity * (np.arange(len(pair.healthy)) >= pair.onset - 1)
        copy = twin.wear(pair.healthy, fault, severity, RNG(0))
        for shifts, worn in ((added, copy), (true, pair.worn)):
            shifts.append(np.nan_to_num((worn.sensors - pair.healthy.sensors) / spread))
        assert not added[-1][: pair.onset].any()
    added, true = np.concatenate(added), np.concatenate(true)
    assert np.vdot(added, true) / np.linalg.norm(added) / np.linalg.norm(true) > 0.85


def test_ramps_take_the_kinds_in_turn_and_change_nothing_before_the_onset(augmenter):
    logs = bellows_corpus([3], 3000)
    rows = {row.tobytes() for row in np.c_[logs.episodes[0].sensors, logs.episodes[0].commands]}
    runs = list(draw_ramps(augmenter, logs, 4, RNG(0)))
    assert [run.fault.kind for run in runs] == ["leak", "stiffness", "occlusion", "delay"]
    for run in runs:
        real = [row.tobytes() in rows for each in run.episodes for row in np.c_[each.sensors, each.commands]]
        assert all(real[: run.onset])
        assert not all(real[run.onset :])


def test_copies_come_back_from_their_folder(augmenter, tmp_path):
    made = list(make_copies(augmenter, bellows_corpus([0], 500), 20, 5, seed=0))
    save_copies(tmp_path / "copies", augmenter, made)
    copies = load_copies(tmp_path / "copies")
    assert tuple(copies.truths) == augmenter.faults
    for read, written in zip(copies, made, strict=True):
        assert np.array_equal(read.episode(4, 1).sensors, written.episode(4, 1).sensors)
        assert np.array_equal(read.severity, written.severity)
