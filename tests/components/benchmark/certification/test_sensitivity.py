from copy import deepcopy

import pytest

from softgate.components.benchmark.certification.sensitivity import Loss, Probe


@pytest.mark.parametrize(
    ("overall", "worst", "matters"),
    [(1.19, 1.78, False), (0.98, 2.14, False), (1.24, 2.11, True), (1.65, 1.7, True), (0.9, 3.0, True)],
    ids=["another seed", "more healthy days", "a few seconds of wear", "a loss all over", "one deaf sensor"],
)
def test_a_loss_in_one_sensor_is_allowed_only_beside_gains_in_others(overall, worst, matters):
    assert Loss(overall, worst, "x").matters == matters


@pytest.mark.slow
def test_a_gate_that_needs_far_more_wear_has_lost_sensitivity(bellows):
    dull = deepcopy(bellows.bundle)
    dull.thresholds.charts.charts.gain[:] /= 10
    dull.thresholds.faults.margin[:] *= 10
    dull.thresholds.faults.limit[:] *= 10
    probe = Probe(bellows.bundle, bellows.training)
    lost, same = probe.wear_losses(dull, [bellows.bundle, dull], bellows.augmenter)
    assert lost.matters
    assert lost.fault in bellows.augmenter.faults
    assert (same.own, same.matters) == (same.other, False)
