import numpy as np
import pytest
from scipy import signal, stats

from softgate.components.benchmark.statistics import paired_distance


def correlated(rng, *shape):
    return signal.lfilter([np.sqrt(1 - 0.8**2)], [1, -0.8], rng.normal(size=shape), axis=0)


def distances(rng, shift, count):
    """Model and robot share a slow cause, as they share their commands, and each has correlated noise of its own."""
    for _ in range(count):
        cause = correlated(rng, 160, 3)
        yield paired_distance(
            cause + correlated(rng, 160, 3) + shift, cause + correlated(rng, 160, 3), 8, rng
        )


def test_the_distance_of_shifted_normals_is_the_closed_form():
    rng = np.random.default_rng(0)
    found = paired_distance(50 * rng.normal(1, 1, (2000, 1)), 50 * rng.normal(0, 1, (2000, 1)), 20, rng)
    cross, within = (stats.foldnorm(shift / np.sqrt(2), scale=np.sqrt(2)).mean() for shift in (1, 0))
    assert found.estimate.value == pytest.approx(1 - within / cross, abs=0.025)
    assert found.floor < 0.003


def test_correlated_pairs_from_one_distribution_are_seldom_told_apart():
    found = list(distances(np.random.default_rng(0), 0.0, 500))
    assert np.mean([each.estimate.low > 0 for each in found]) <= 0.05
    # Neighbouring blocks are still a little related, so the test rejects somewhat more often than its level.
    assert 0.02 < np.mean([each.p_value <= 0.05 for each in found]) < 0.1


def test_a_real_difference_is_found_among_correlated_pairs():
    found = list(distances(np.random.default_rng(0), 1.2, 20))
    assert sum(each.p_value <= 0.05 and each.estimate.value > each.floor for each in found) >= 18


def test_the_floor_falls_as_the_logs_grow():
    rng = np.random.default_rng(0)
    short, long = (
        paired_distance(*correlated(rng, n, 2, 3).swapaxes(0, 1), n / 20, rng) for n in (100, 1600)
    )
    assert short.floor > 5 * long.floor > 0


def test_too_few_blocks_give_no_bounds_and_still_points_no_distance():
    found = paired_distance(np.ones((5, 2)), np.ones((5, 2)), 0.4, np.random.default_rng(0))
    assert (found.estimate.value, found.estimate.low, found.p_value) == (0, None, 1)
