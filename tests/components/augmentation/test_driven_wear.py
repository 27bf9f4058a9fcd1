"""Friction and backlash are checked against a winch that is simulated forwards, from its forces and its gap."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, signal

from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.augmentation.settings import Limits, WearSettings
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.twin import demo
from softgate.components.twin.loading.fitted import fit_twin
from softgate.components.twin.loading.settings import TwinSettings
from softgate.edge import Fault

RNG = np.random.default_rng
TICKS, RATE_HZ, DAMPING, LATE = 3000, 50.0, 5.0, 4
LIMITS = Limits()
WANDERING = signal.lfilter([0.02], [1, -1.94, 0.9409], RNG(0).normal(0, 3, TICKS))


def winch(command, friction=0.0, play=0.0):
    """The tip, on a spring and a damper, and the motor's angle, which lies upstream of the wear."""
    drum, tip = command[0], [command[0]]

    def unbalanced(speed):
        return drum - (tip[-1] + speed) - DAMPING * speed - friction * abs(tip[-1]) * np.tanh(speed / 0.03)

    for each in command[:-1]:
        drum = min(max(drum, each - play / 2), each + play / 2)
        tip.append(tip[-1] + optimize.brentq(unbalanced, -100, 100))
    return np.c_[3 * np.array(tip), np.pad(command, (LATE, 0), "edge")[:-LATE]]


def logs(command, sensors=None, names=("tip", "angle")):
    sensors = winch(command) if sensors is None else sensors
    episode = Episode("winch", sensors + RNG(1).normal(0, 1e-3, sensors.shape), np.c_[command])
    return Corpus(names, ("u",), RATE_HZ, ((),) * len(names), (episode,))


def worn(corpus, kind, severity=1.0):
    augmenter = make_augmenter(corpus, WearSettings())
    fault = Fault(kind, None if kind == "delay" else "u")
    assert fault in augmenter.faults
    return augmenter.wear(corpus.episodes[0], fault, severity * np.ones(TICKS), RNG(0))


@pytest.mark.parametrize(
    ("kind", "wear"),
    [
        ("friction", {"friction": LIMITS.friction}),
        ("backlash", {"play": LIMITS.backlash * np.ptp(WANDERING)}),
    ],
)
def test_a_worn_winch_under_the_copys_commands_would_show_the_copys_readings(kind, wear):
    copy = worn(logs(WANDERING), kind)
    misses = [
        np.abs(winch(copy.commands[:, 0], **each) - copy.sensors)[20:].mean(axis=0) for each in (wear, {})
    ]
    assert misses[0][0] < 0.2 * misses[1][0]
    assert misses[0][1] < 0.01


@pytest.mark.parametrize("kind", ["friction", "backlash"])
def test_no_wear_changes_nothing_and_nor_does_wear_before_its_onset(kind):
    corpus = logs(WANDERING, np.c_[winch(WANDERING), np.gradient(WANDERING)], ("tip", "angle", "torque"))
    (healthy,) = corpus.episodes
    healthy.sensors[50:60], healthy.commands[70:75] = np.nan, np.nan
    for severity, same in ((0.0, TICKS), (np.arange(TICKS) >= 1000, 1000)):
        copy = worn(corpus, kind, severity)
        assert np.array_equal(copy.sensors[: same + 1], healthy.sensors[: same + 1], equal_nan=True)
        assert np.array_equal(copy.commands[:same], healthy.commands[:same], equal_nan=True)


def test_at_rest_backlash_stays_and_friction_is_gone_and_only_friction_grows_with_the_load():
    command = np.interp(np.arange(TICKS) % 1000, [0, 400, 500, 900], [-10, 10, 10, -10])
    friction, backlash = (
        worn(logs(command), kind).commands[:, 0] - command for kind in ("friction", "backlash")
    )
    assert backlash[[250, 350, 490, 600, 990]] == pytest.approx([0.5, 0.5, 0.5, -0.5, -0.5])
    assert friction[[255, 355, 490, 605, 990]] == pytest.approx([0.5, 1.5, 0, -1, 0], abs=0.01)


def test_no_kind_is_another_in_disguise():
    corpus = logs(WANDERING)
    changes = [
        worn(corpus, k).commands[:, 0] - WANDERING for k in ("friction", "backlash", "stiffness", "delay")
    ]
    for one, other in combinations(changes, 2):
        assert abs(one @ other) / np.linalg.norm(one) / np.linalg.norm(other) < 0.85


def test_a_commands_dither_does_not_rattle_the_whole_play():
    command = np.interp(np.arange(TICKS), [0, 500], [-10, 10]) + RNG(0).normal(0, 0.002, TICKS)
    assert (worn(logs(command), "backlash").commands[600:, 0] - command[600:]).min() > 0.25


@pytest.mark.parametrize("reading", [np.abs, np.positive, np.negative])
def test_a_servo_meets_friction_with_more_current_and_keeps_its_position(reading):
    position = winch(WANDERING)[:, 1]
    current = reading(np.tanh(20 * np.gradient(position)))
    corpus = logs(WANDERING, np.c_[position, current], ("position", "current"))
    copy, (healthy,) = worn(corpus, "friction"), corpus.episodes
    assert np.array_equal(copy.commands, healthy.commands)
    assert np.array_equal(copy.sensors[:, 0], healthy.sensors[:, 0])
    assert copy.sensors[:, 1] @ current / (current @ current) == pytest.approx(1 + LIMITS.friction, abs=0.04)
    assert np.array_equal(worn(corpus, "backlash").sensors, healthy.sensors)


def test_the_twin_knows_neither_so_they_come_from_the_logs():
    corpus = Corpus(
        demo.SENSORS, demo.COMMANDS, demo.RATE_HZ, ((),) * len(demo.SENSORS), (demo.demo_episode(0, 30.0),)
    )
    usual = make_augmenter(
        corpus, WearSettings(), fit_twin(TwinSettings(simulator="tentacle"), corpus, Path())
    )
    assert {fault.kind for fault in usual.faults} == {"leak", "stiffness", "occlusion", "delay"}
    wear = WearSettings(parts={"base": {"command": "u1", "drive": "motor"}})
    twin, (healthy,) = (
        make_augmenter(corpus, wear, fit_twin(TwinSettings(simulator="tentacle"), corpus, Path())),
        corpus.episodes,
    )
    assert [twin.truth_of(fault) for fault in twin.faults] == ["twin", *["augmentation"] * 3]
    for fault in twin.faults[1:3]:
        one, other = (
            each.wear(healthy, fault, np.ones(len(healthy)), RNG(0))
            for each in (twin, replace(twin, twin=None))
        )
        assert one.made_up
        assert np.array_equal(one.commands, other.commands)
