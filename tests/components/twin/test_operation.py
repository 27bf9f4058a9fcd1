import numpy as np
import pytest

from softgate.components.twin.operation import REGIMES, Operation
from softgate.edge.errors import InputError


def test_the_stream_depends_on_the_seed_and_not_on_the_chunks():
    operation, whole = Operation(3), Operation(3).take(20_000)
    assert np.array_equal(np.vstack([operation.take(n) for n in (1, 0, 4999, 15_000)]), whole)
    assert not np.array_equal(Operation(4).take(20_000), whole)


@pytest.mark.parametrize("regime", REGIMES)
def test_set_points_stay_in_range_on_the_dac_grid_and_only_steps_jump(regime):
    commands = Operation(0, (regime, "sweep")).take(40_000)
    assert 0 <= commands.min() < commands.max() <= 110
    assert not np.any(commands % 0.125)
    assert (np.abs(np.diff(commands, axis=0)).max() > 5) == (regime == "steps")


@pytest.mark.parametrize("seed", range(10))
def test_two_minutes_hold_jumps_smooth_motion_and_rest_over_the_whole_range(seed):
    commands = Operation(seed).take(24_000)
    change = np.abs(np.diff(commands, axis=0)).max(axis=1)
    assert np.sum(change > 5) >= 5
    assert np.mean((change > 0) & (change < 5)) > 0.3
    assert np.sum(~commands.any(axis=1)) >= 200
    assert commands.max(axis=0).min() > 90


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match=r"sweep, steps.*not \('dance',\)"):
        Operation(0, ("dance",))
    with pytest.raises(InputError, match="ticks must be a whole number"):
        Operation(0).take(2.5)
