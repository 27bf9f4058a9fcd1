from itertools import islice

import numpy as np
import pytest

from softgate.components.augmentation.settings import Limits
from softgate.components.twin.demo import RATE_HZ, demo_episode
from softgate.components.twin.operation import WORKING_KPA
from softgate.components.twin.robot import NOMINAL, STAND_IN
from softgate.components.twin.simulator import Simulator
from softgate.components.twin.trials import scenarios
from softgate.components.twin.wear import segment_wear


@pytest.mark.parametrize("robot", [NOMINAL, STAND_IN])
def test_a_leak_at_its_limit_costs_the_stated_share_of_the_highest_pressure(robot):
    wear = segment_wear(robot, "leak", 2, np.ones(1000), 0.1)
    pressure = Simulator(robot, [0]).run(np.full((1000, 4), WORKING_KPA), wear).truth[0, -1, :4]
    assert pressure[2] == pytest.approx(0.9 * WORKING_KPA, rel=0.005)
    assert pressure[[0, 1, 3]] == pytest.approx(WORKING_KPA, rel=0.01)


def test_the_scenarios_use_the_default_limits():
    assert {kind: getattr(Limits(), kind) for kind in scenarios.LIMITS} == scenarios.LIMITS


def test_a_pair_differs_from_its_onset_on():
    for pair in islice(scenarios.pairs(scenarios.TUNING), 3):
        same = np.isclose(pair.healthy.sensors, pair.worn.sensors, rtol=0, atol=0, equal_nan=True).all(axis=1)
        assert same[: pair.onset].all()
        assert not same[pair.onset :].all()


def test_a_crack_holds_at_low_pressure_and_leaks_at_high():
    run = next(scenarios.worn_runs(scenarios.TUNING, scenarios.CRACK))
    segment, late = scenarios.PARTS.index(run.fault.part), slice(run.limit - 4000, None)
    healthy = demo_episode(int(run.episodes[0].source.split()[-1]), run.ticks / RATE_HZ)
    command = healthy.commands[late, segment]
    shortfall = (healthy.sensors - run.episodes[0].sensors)[late, segment]
    assert np.median(shortfall[command > 90]) > 5 > 0.2 > abs(np.median(shortfall[command < 55]))
