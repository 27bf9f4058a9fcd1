"""What is found from the logs is right, or left unknown."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import signal

from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.augmentation.parts import describe_parts, find_parts
from softgate.components.augmentation.settings import WearSettings
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.folders import find_logs
from softgate.components.logs.ingest.corpus import ingest_runs
from softgate.components.logs.settings import IngestSettings
from softgate.edge import Fault

RIGS = Path(__file__).resolve().parents[4] / "shared/data/rigs"
TICKS = 3000
RNG = np.random.default_rng
PNEUMATIC, DRIVEN = ("leak", "stiffness", "occlusion"), ("stiffness", "friction", "backlash")


def steps(seed):
    return np.repeat(RNG(seed).uniform(0, 10, TICKS // 50), 50)


def follows(command, noise=0.05, seed=0):
    settled = command[0] + signal.lfilter([0, 0.3], [1, -0.7], command - command[0])
    return settled + RNG(seed).normal(0, noise, TICKS)


def logs(commands, sensors, poses=()):
    episode = Episode("log", np.column_stack([*sensors.values()]), np.column_stack([*commands.values()]))
    return Corpus(tuple(sensors), tuple(commands), 20.0, ((),) * len(sensors), (episode,), poses=poses)


def parts_of(corpus, **stated):
    return find_parts(corpus, WearSettings(parts=stated))


def pressures(corpus, **stated):
    return [[corpus.sensors[each.sensor] for each in part.pressures] for part in parts_of(corpus, **stated)]


U, V = steps(1), steps(2)


def test_commands_that_nearly_always_move_together_are_told_apart_where_they_differ():
    second = np.where(np.arange(TICKS) // 50 == 20, (U + 5) % 10, U)
    # The quieter sensor correlates best with both commands.
    sensors = {"left": follows(second, 0.01), "right": follows(U, 0.5, seed=1)}
    assert pressures(logs({"a": U, "b": second}, sensors)) == [["right"], ["left"]]


@pytest.mark.parametrize(
    ("commands", "sensors", "expected"),
    [
        (("u3", "u6"), ("p6", "p3"), [["p3"], ["p6"]]),
        (("wrist_cmd", "elbow_cmd"), ("wrist (kPa)", "elbow (kPa)"), [["wrist (kPa)"], ["elbow (kPa)"]]),
        (("a", "b"), ("p1", "p2"), [[], []]),
        (("u0", "u1"), ("p1", "p2"), [[], []]),
    ],
)
def test_only_names_can_pair_commands_that_always_move_together(commands, sensors, expected):
    measured = {name: follows(U, 0.1 * (seed + 1), seed) for seed, name in enumerate(sensors)}
    assert pressures(logs(dict.fromkeys(commands, U), measured)) == expected


def test_the_logs_outrank_the_names_which_then_settle_no_tie():
    third = steps(3)
    commands = {"u1": U, "u2": V, "u3": third, "u4": third}
    sensors = {"p1": follows(V), "p2": follows(U), "p3": follows(third), "p4": follows(third, seed=1)}
    assert pressures(logs(commands, sensors)) == [["p2"], ["p1"], [], []]


def test_a_sensor_between_two_commands_is_neithers():
    second = np.where(np.arange(TICKS) // 50 % 10 == 0, (U + 5) % 10, U)
    assert pressures(logs({"u1": U, "u2": second}, {"p1": follows((U + second) / 2)})) == [[], []]


def test_a_command_that_is_in_no_part_keeps_its_pressure():
    second = np.where(np.arange(TICKS) // 50 == 20, (U + 5) % 10, U)
    assert pressures(logs({"a": U, "b": second}, {"p": follows(second)}), wrist={"command": "a"}) == [[]]


@pytest.mark.parametrize(
    ("command", "sensor", "gain", "poses", "role"),
    [
        ("u", "ch1", 1, (), "pressure"),
        ("duty", "Pressure (kPa)", 7, (), "pressure"),
        ("u", "ch1", 7, (), None),
        ("u", "oil_temperature", 1, (), None),
        ("valve", "bend_deg", 1, (), None),
        ("motor1", "p1", 1, (), None),
        ("u", "p1", 1, ("p1",), "feedback"),
        ("set_point", "position", 1, (), "feedback"),
        ("u", "current_angle", 1, (), "feedback"),
        ("servo", "ch1", 1, (), "feedback"),
    ],
)
def test_names_and_units_say_what_a_following_sensor_is(command, sensor, gain, poses, role):
    (part,) = parts_of(logs({command: U}, {sensor: gain * follows(U)}, poses))
    assert (part.pressure == 0, part.feedback is not None) == (role == "pressure", role == "feedback")
    assert role is None or part.kinds == (PNEUMATIC if role == "pressure" else DRIVEN)


@pytest.mark.parametrize(
    ("name", "values", "stated", "kinds"),
    [
        ("u", U, {}, PNEUMATIC),
        ("u", U - 5, {}, DRIVEN),
        ("tendon1", U, {}, DRIVEN),
        ("vacuum", -U, {}, PNEUMATIC),
        ("u", U, {"drive": "motor"}, DRIVEN),
        ("u", U - 5, {"drive": "pneumatic"}, PNEUMATIC),
    ],
)
def test_without_a_pressure_the_setting_the_name_or_the_sign_decides(name, values, stated, kinds):
    (part,) = parts_of(logs({name: values}, {"bend": follows(U) ** 2}), it={"command": name, **stated})
    assert part.kinds == kinds


def test_a_motor_has_no_pressure():
    corpus = logs({"u": U}, {"ch1": follows(U)})
    (part,) = parts_of(corpus, it={"command": "u", "drive": "motor"})
    assert (part.pressure, part.feedback.sensor) == (None, 0)
    assert pressures(corpus, it={"command": "u", "pressure": []}) == [[]]
    with pytest.raises(ValidationError, match="has no pressure"):
        parts_of(corpus, it={"command": "u", "pressure": "ch1", "drive": "motor"})


def test_each_of_a_parts_pressures_rises_as_it_stiffens():
    corpus = logs({"u": U}, {"p1": follows(U), "p2": follows(U, seed=1), "far": 3 * follows(U, seed=2) + 100})
    assert pressures(corpus) == [["p1", "p2"]]
    assert pressures(corpus, it={"command": "u", "pressure": "p2"}) == [["p2"]]
    wear = WearSettings(parts={"it": {"command": "u", "pressure": ["far", "p1"]}})
    augmenter, (healthy,) = make_augmenter(corpus, wear), corpus.episodes
    worn = augmenter.wear(healthy, Fault("stiffness", "it"), np.ones(TICKS), RNG(0))
    assert augmenter.parts[0].pressure == 2
    rise = (worn.sensors - healthy.sensors).mean(axis=0)
    assert rise == pytest.approx(0.25 * U.mean() * np.array([1, 0, 3]), rel=0.03)


SAWTOOTH = np.arange(TICKS) % 60.0


@pytest.mark.parametrize(
    ("name", "values", "sensor", "is_part"),
    [
        ("second", SAWTOOTH, SAWTOOTH, False),
        ("phase", SAWTOOTH / 60, np.cos(SAWTOOTH / 3), False),
        ("stage", SAWTOOTH // 12, np.cos(SAWTOOTH / 3), False),
        ("elapsed", np.arange(TICKS) / 20, U, False),
        ("ramp", SAWTOOTH, SAWTOOTH**2, True),
        ("u1", SAWTOOTH, U, True),
        ("step", 10.0 * (SAWTOOTH < 30), U, True),
        ("triangle", np.abs(SAWTOOTH - 30), U, True),
    ],
)
def test_a_counter_is_no_part_but_a_ramp_is(name, values, sensor, is_part):
    corpus = logs({name: values}, {"out": follows(sensor)})
    assert bool(make_augmenter(corpus, WearSettings()).faults) == is_part
    assert parts_of(corpus, stated={"command": name})


def test_the_parts_are_described_in_sentences():
    commands = {"u1": U, "u2": V, "winch3": steps(3), "u4": np.ones(TICKS), "second": SAWTOOTH}
    sensors = {"p1": follows(U), "angle3": follows(steps(3)), "current3": follows(steps(4))}
    assert describe_parts(logs(commands, sensors), WearSettings()) == [
        "u1 is pneumatic, with the pressure p1. It can show leak, stiffness and occlusion.",
        "u2 is taken to be pneumatic, as it is never negative, but has no known pressure. "
        "It can show leak, stiffness and occlusion.",
        "winch3 is driven by a motor, with the feedback angle3 and the effort current3. "
        "It can show stiffness, friction and backlash.",
        "u4 never moves, so it cannot show wear.",
        "second only counts, as a clock does, so it drives no part that can wear.",
        "If a motor drives a part that is taken to be pneumatic, give it `drive: motor` under wear.parts.",
    ]


def healthy_logs(rig, **ingest):
    if not RIGS.is_dir():
        pytest.skip(f"{RIGS} is absent")
    return ingest_runs(find_logs([RIGS / rig / "healthy"]), IngestSettings(**ingest))[0]


def test_no_choice_of_a_real_arms_runs_gives_a_chamber_anothers_pressure():
    arm = healthy_logs(
        "pneumatic-arm", commands=["u*"], sensors=["p*", "x", "y", "z"], poses=["x", "y", "z"], rate_hz=30
    )
    assert pressures(arm) == [[f"p{k}"] for k in range(1, 7)]
    for seed in range(20):
        some = replace(
            arm, episodes=tuple(each for each in arm.episodes if RNG([seed, len(each)]).random() < 0.6)
        )
        assert all(
            [each.sensor for each in part.pressures] in ([], [part.command]) for part in parts_of(some)
        )


def test_a_real_servo_cannot_leak():
    screw = healthy_logs(
        "ballscrew", commands=["set_point"], context=["load"], sensors=["position", "current"], rate_hz=25
    )
    (part,) = parts_of(screw)
    assert (part.kinds, part.pressure, part.feedback.sensor, part.effort.sensor) == (DRIVEN, None, 0, 1)


def test_a_real_place_in_a_cycle_cannot_wear():
    assert not parts_of(
        healthy_logs("hydraulics", commands=["second"], sensors=["PS*", "EPS1", "FS1"], rate_hz=1)
    )
