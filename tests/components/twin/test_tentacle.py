"""The tentacle through the interface that every twin meets."""

import numpy as np
import pytest

from softgate.components.logs.episodes import Corpus
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS, demo_episode
from softgate.components.twin.loading.fitted import fit_twin
from softgate.components.twin.loading.settings import TwinSettings
from softgate.components.twin.loading.verdict import judge
from softgate.components.twin.loading.wear_check import StatedWear
from softgate.components.twin.robot import NOMINAL
from softgate.components.twin.tentacle import FAULTS, PARAMETERS, Tentacle, robot_with
from softgate.components.twin.wear import LIMITS, segment_wear, wear_of_amounts
from softgate.edge.faults import Fault

RNG = np.random.default_rng
GUESS = np.array([[each.guess for each in PARAMETERS.values()]])


def test_its_guesses_are_the_nominal_robot_and_fit_the_demos_logs(tmp_path):
    robot, _ = robot_with(dict(zip(PARAMETERS, GUESS[0], strict=True)))
    assert robot.records(1).tobytes() == NOMINAL.records(1).tobytes()
    logs = Corpus(SENSORS, COMMANDS, RATE_HZ, ((),) * 12, tuple(demo_episode(seed, 100.0) for seed in (0, 1)))
    assert judge(
        fit_twin(TwinSettings(simulator="tentacle"), logs, tmp_path), logs, "", StatedWear({}, LIMITS)
    ).fits


@pytest.mark.parametrize("kind", LIMITS)
def test_an_amount_at_the_limit_is_a_severity_of_one(kind):
    amounts = [LIMITS[kind] * (each == kind) * np.array([[0.0, 1, 0, 0]]) for each in LIMITS]
    own, usual = wear_of_amounts(NOMINAL, *amounts), segment_wear(NOMINAL, kind, 1, np.ones(1), LIMITS[kind])
    np.testing.assert_allclose(getattr(own, kind), getattr(usual, kind))


def test_stepping_gives_the_rollout_in_the_logs_order():
    twin = Tentacle(Corpus(("p2", "p1"), ("u2", "u1", "u3", "u4"), RATE_HZ, ((), ()), ()))
    commands = np.tile([110.0, 40, 0, 0], (300, 1))
    wear = np.tile([0.1 * (each == Fault("leak", "segment2")) for each in FAULTS], (300, 1))
    (readings,), robots = twin.rollout(GUESS, commands, wear, RNG(0)), twin.start(GUESS, RNG(0))
    for tick in range(299):
        robots.step(commands[tick : tick + 1], wear[:1])
    np.testing.assert_array_equal(robots.read()[0], readings[-1])
    np.testing.assert_allclose(readings[-1], [0.9 * 110, 40], rtol=0.05)
