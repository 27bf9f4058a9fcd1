"""The search with few simulations."""

import numpy as np
import pytest

from softgate.components.asbi.beliefs import Box
from softgate.components.asbi.design import race
from softgate.components.asbi.simulation import BlackBox, Runner

BOX = Box.checked([-1, -1], [1, 1])


def raced(simulate, actions, seed=0, budget=375):
    rng = np.random.default_rng(seed)
    return race(
        BlackBox(Runner(simulate), BOX, rng), BOX.prior, np.array(actions, float)[:, None], budget, rng
    )


def scaled(theta, action, rng):
    return rng.normal(theta * action, 0.3)


def test_the_most_telling_of_eight_actions_wins_and_the_budget_holds():
    found = [raced(scaled, [0, 0.1, 0.2, 1, 0.3, 0.4, 0.5, 0.05], seed) for seed in range(10)]
    assert [each.best for each in found] == [3] * 10
    assert all(360 < each.simulations <= 375 for each in found)
    # Twice the entropy of a uniform plus noise, less the noise's.
    assert np.mean([each.gains[3] for each in found]) == pytest.approx(1.49, abs=0.2)


def test_actions_that_teach_nothing_are_scored_near_zero():
    gains = [raced(scaled, [0, 0], seed).gains for seed in range(10)]
    assert np.mean(gains) < 0.05


def test_an_effect_that_no_regression_sees_still_wins():
    def folded(theta, action, rng):
        return rng.normal(np.where(action, theta**2, 0.02 * theta), 0.05)

    assert all(
        each.best == 1 and each.gains[1] > 0.5 for each in (raced(folded, [0, 1], s) for s in range(5))
    )


def test_an_action_that_fails_is_worth_less_and_a_constant_one_nothing():
    def brittle(theta, action, rng):
        failed = rng.random((len(theta), 1)) < action
        return np.where(action < 0, 1.0, np.where(failed, np.nan, scaled(theta, 1, rng)))

    found = raced(brittle, [1, 0.5, 0, -1])
    assert (found.best, found.gains[0], found.gains[3]) == (2, None, 0)
    assert 0.3 < found.gains[1] / found.gains[2] < 0.7


def test_the_least_budget_tries_two_of_many_actions():
    found = raced(scaled, np.linspace(0, 1, 50), budget=60)
    assert sum(gain is not None for gain in found.gains) == 2
    assert found.simulations <= 60
