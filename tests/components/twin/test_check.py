"""The bar for a twin: sound ones pass, and each usual mistake fails."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.twin.check import TwinCheck, check_twin
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS, demo_episode
from softgate.components.twin.interface import Parameter, Twin
from softgate.components.twin.tentacle import Tentacle
from softgate.edge import InputError

MIXING = np.array([[1.0, 0.1], [0.1, 1.0], [0.25, 0.25]])


class Levers(Twin):
    """Three lagging commands move two sensors, the third only a little. No command moves the temperature."""

    rate_hz, commands, sensors = 20.0, ("u1", "u2", "u3"), ("x", "y", "heat")

    def __init__(self, before=lambda u: u, after=lambda y: y, keep=0.8):
        self.before, self.after, self.keep, self.ticks = before, after, keep, 0
        self.parameters = {"gain": Parameter(low=0.1, high=3, nominal=1)}

    def rollout(self, theta, commands, wear, rng):
        self.ticks += len(commands)
        moved = signal.lfilter([0, 1 - self.keep], [1, -self.keep], self.before(commands) @ MIXING, axis=0)
        return self.after(np.c_[theta[0, 0] * moved, np.full(len(commands), 20.0)])[None]


def logs(noise=0.02, runs=4, keep=0.8, hold=15, ticks=1500):
    rng, episodes = np.random.default_rng(0), []
    for _ in range(runs):
        commands = rng.uniform(-1, 1, (ticks // hold, 3)).repeat(hold, axis=0)
        sensors = Levers(keep=keep).rollout(np.ones((1, 1)), commands, None, rng)[0]
        sensors[:, 2] += 3 + 0.02 * rng.normal(size=ticks).cumsum()
        episodes.append(Episode("run.csv", sensors + rng.normal(0, noise, sensors.shape), commands))
    return Corpus(Levers.sensors, Levers.commands, Levers.rate_hz, ((),) * 3, tuple(episodes))


@pytest.mark.parametrize("noise", [0.02, 0.35])
@pytest.mark.parametrize("gain", [1.0, 0.7, 1.3])
def test_the_error_is_that_of_the_movement_whatever_the_noise(noise, gain):
    found = check_twin(Levers(), logs(noise), [gain])
    assert found.fits
    x, y, heat = found.sensors
    assert [x.error, y.error] == pytest.approx([abs(gain - 1)] * 2, abs=0.08)
    assert heat.error is None
    assert found.why.endswith("explain too little: heat.")
    assert TwinCheck.model_validate_json(found.model_dump_json()) == found


@pytest.mark.parametrize(
    ("twin", "why"),
    [
        (Levers(lambda u: u[:, [1, 0, 2]]), "x is off by .* .the twin's y fits it"),
        (Levers(lambda u: 0 * u), "the twin does not move it"),
        (Levers(lambda u: u * [1, 1, 0]), "the effect of u3 is off by 10.%"),
        (Levers(lambda u: u * [1, 1, -0.5]), "the effect of u3 is off by 1[45].%"),
        (Levers(lambda u: u / 2), r"off by (49|5.)% .*multiplied by (2|1\.9)"),
        (Levers(lambda u: np.roll(u, 10, axis=0)), "fits the logs badly"),
        (Levers(after=lambda y: y * [1, -1, 1]), r"y is off by (19|20).% .*multiplied by -(1|0\.9)"),
        (Levers(after=lambda y: y * [1000, 1, 1]), r"times its movement .*multiplied by 0\.00(1|09)"),
        (Levers(after=lambda y: y + np.array([101.3, 0, 0])), "it would fit with -101 added"),
        (Levers(after=lambda y: y * [1, 1, 0]), r"heat is wrong .it would fit with \+2"),
        (Levers(after=lambda y: y + 50 * y[:, :1] * [0, 0, 1]), "heat is wrong .the twin moves it"),
        (
            Levers(after=lambda y: np.where(np.arange(len(y))[:, None] > 150, np.nan, y)),
            "stops giving finite values",
        ),
    ],
)
def test_a_wrong_twin_fails_and_is_told_why(twin, why):
    found = check_twin(twin, logs())
    assert not found.fits
    assert re.search(why, found.why), found.why


def test_logs_that_the_commands_do_not_explain_vouch_for_no_twin():
    corpus = logs()
    shuffled = tuple(replace(each, commands=each.commands[::-1]) for each in corpus.episodes)
    found = check_twin(Levers(), replace(corpus, episodes=shuffled))
    assert not found.fits
    assert "explain too little" in found.why


def test_a_slow_robot_gets_the_time_to_catch_up():
    slow = logs(keep=0.997, hold=500, ticks=20_000, runs=2)
    assert check_twin(Levers(keep=0.997), slow).fits
    assert not check_twin(Levers(keep=0.9), slow).fits


class Linear(Twin):
    """One command, and a sensor for each filter."""

    rate_hz, commands = 50.0, ("u",)

    def __init__(self, *filters, gain=1.0, offset=0.0):
        self.filters, self.gain, self.offset = filters, gain, offset
        self.sensors = [f"y{at}" for at in range(len(filters))]

    def rollout(self, theta, commands, wear, rng):
        readings = np.column_stack([signal.lfilter(*each, commands[:, 0]) for each in self.filters])
        readings[:, -1] = self.gain * readings[:, -1] + self.offset
        return readings[None]

    def logs(self, ticks=12_000, hold=40, centre=0.0):
        rng = np.random.default_rng(0)
        commands = centre + rng.uniform(-1, 1, (ticks // hold, 1)).repeat(hold, axis=0)
        sensors = self.rollout(None, commands, None, rng)[0]
        episode = Episode("run.csv", rng.normal(sensors, 0.002 * sensors.std(axis=0)), commands)
        return Corpus(tuple(self.sensors), self.commands, self.rate_hz, ((),) * len(self.sensors), (episode,))


POLE = np.exp(2 * np.pi * 3 / 50 * (1j - 0.04))
LAG, GYRO = ([0, 0.2], [1, -0.8]), ([0, 1, -1], np.poly([POLE, POLE.conjugate()]))
INTEGRATOR, THERMAL = ([0, 0.02], [1, -1]), ([0, 1 / 3000], [1, 1 / 3000 - 1])


@pytest.mark.parametrize("mistake", [{}, {"gain": -1}, {"gain": 0}, {"gain": 1 / 57}, {"offset": 1e6}])
def test_a_sensor_that_only_rings_is_judged_too(mistake):
    found = check_twin(Linear(LAG, GYRO, **mistake), Linear(LAG, GYRO).logs())
    assert found.sensors[1].error is not None
    assert found.fits == (not mistake)


@pytest.mark.parametrize("gain", [1, 2, 0.4, -1])
@pytest.mark.parametrize(("response", "centre"), [(INTEGRATOR, 0.0), (INTEGRATOR, 0.3), (THERMAL, 2.0)])
def test_a_robot_that_remembers_its_start_is_judged_by_what_follows(response, centre, gain):
    found = check_twin(Linear(response, gain=gain), Linear(response).logs(40_000, centre=centre))
    assert found.fits == (gain == 1), found.why


def test_held_and_lost_readings_do_not_count_against_the_twin():
    corpus = logs()
    for each in corpus.episodes:
        each.sensors[:, 0] = each.sensors[::10, 0].repeat(10)
        each.sensors[100:900:3, 1] = -999
    found = check_twin(Levers(), replace(corpus, sentinels=((), (-999.0,), ())))
    assert [each.rms for each in found.sensors[:2]] == pytest.approx([0.02, 0.02], rel=0.2)


def test_the_cost_does_not_grow_with_the_logs():
    few, many = Levers(), Levers()
    check_twin(few, logs(runs=4))
    check_twin(many, logs(runs=100))
    assert many.ticks <= 1.1 * few.ticks


def test_channels_are_matched_by_name():
    twin = Levers(lambda u: u[:, ::-1], lambda y: y[:, ::-1])
    twin.commands, twin.sensors = twin.commands[::-1], twin.sensors[::-1]
    assert check_twin(twin, logs()).fits
    twin.sensors = ("x", "y")
    with pytest.raises(InputError, match="lacks the logs' sensor heat"):
        check_twin(twin, logs())


def test_the_demos_tentacle_fits_unless_two_valves_are_swapped():
    episodes = tuple(demo_episode(seed, 40) for seed in range(4))
    corpus = Corpus(SENSORS, COMMANDS, RATE_HZ, ((),) * len(SENSORS), episodes)
    assert check_twin(Tentacle(corpus, "twin"), corpus).fits
    swapped = replace(corpus, commands=("u1", "u2", "u4", "u3"))
    assert not check_twin(Tentacle(swapped, "twin"), swapped).fits
