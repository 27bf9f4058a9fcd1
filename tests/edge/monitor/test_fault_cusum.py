import numba
import numpy as np
import pytest

from softgate.components.supervisor.limits.faults import no_fault_tests
from softgate.edge.monitor.fault_cusum import new_fault_cusum, update_fault_cusum

ENERGY, DAY_MARGIN = 300.0, 0.05


@numba.njit
def weigh_block(limits, fault_cusum, episode):
    """A kernel can be called from compiled code alone."""
    return update_fault_cusum(limits, fault_cusum, episode, 0)


def evidence(severities, margin, seed):
    """Of one fault whose match has unit noise, block by block through one episode."""
    limits, rng = no_fault_tests(np.eye(1), 1), np.random.default_rng(seed)
    limits.severity[:5, 0], limits.margin[:], limits.limit[:] = 0.12 / 2 ** np.arange(5), margin, 17.0
    fault_cusum, episode, levels = new_fault_cusum(limits), np.zeros((4, 2)), []
    for severity in severities:
        fault_cusum.sums[:, 0] = severity * ENERGY + rng.normal() * ENERGY**0.5, ENERGY
        levels.append(weigh_block(limits, fault_cusum, episode))
    return np.array(levels)


@pytest.mark.parametrize("seed", range(5))
def test_the_severity_that_a_healthy_day_seems_to_have_raises_no_alarm(seed):
    steady = np.full(2000, 0.8 * DAY_MARGIN)
    assert evidence(steady, DAY_MARGIN, seed).max() < 1 < evidence(steady, 0.0, seed).max()


def test_a_growing_fault_does_not_excuse_itself():
    onset = 150
    growing = 0.001 * np.arange(-onset, 300).clip(min=0)
    wary, unwary = (
        np.mean([np.argmax(evidence(growing, margin, seed) > 1) - onset for seed in range(30)])
        for margin in (DAY_MARGIN, 0.0)
    )
    assert 0 < unwary < wary < 1.15 * unwary
