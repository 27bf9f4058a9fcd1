from collections import Counter

import numpy as np
import pytest

from softgate.components.twin import tasks


def test_every_condition_and_kind_occurs_and_a_seed_repeats():
    made = [tasks.make_task(seed) for seed in range(100)]
    assert set(Counter(each.condition for each in made).values()) == {20}
    assert {each.detail for each in made} == {
        "",
        "leak",
        "stiffness",
        "occlusion",
        "sensor",
        "sudden",
        "gradual",
    }
    assert np.array_equal(made[7].path, tasks.make_task(7).path)
    for task in made:
        for values, healthy in ((task.wear.leak, 0), (task.wear.stiffness, 1), (task.sensor_gain, 1)):
            assert (np.broadcast_to(values, (tasks.TICKS, 4))[: task.onset] == healthy).all()


@pytest.mark.parametrize(("start", "ticks", "failed"), [(500, 12, False), (500, 13, True), (0, 200, False)])
def test_straying_fails_only_if_it_lasts_and_the_robot_has_settled(start, ticks, failed):
    error = np.zeros(tasks.TICKS)
    error[start : start + ticks] = 24.0
    assert tasks.RULES.went_astray(error) == failed


def test_a_robot_that_rings_through_its_path_fails():
    assert tasks.RULES.went_astray(np.abs(50 * np.sin(np.arange(tasks.TICKS) * 0.08)))


@pytest.mark.parametrize(("every", "tripped"), [(10, False), (9, True)])
def test_the_watchdog_allows_a_tenth_of_the_ticks_to_be_missed(every, tripped):
    assert tasks.RULES.tripped_watchdog(np.arange(tasks.TICKS) % every == 0) == tripped
