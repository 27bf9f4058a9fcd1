import numpy as np
import pytest

from softgate.components.trend.tally import robust_severity


@pytest.mark.parametrize("truth", [0.0, 0.8])
def test_a_few_wild_blocks_do_not_move_a_runs_severity(truth):
    rng = np.random.default_rng(0)
    information = rng.exponential(30, 240)
    score = truth * information + np.sqrt(information) * rng.normal(size=240)
    score[np.argsort(information)[-3:]] += 250
    assert score.sum() / information.sum() > truth + 0.08
    assert robust_severity(score, information) == pytest.approx(truth, abs=0.03)
