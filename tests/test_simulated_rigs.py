"""The simulated rigs repeat exactly, vary by day, and show their faults."""

from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from simulated_rigs import RIGS

every_rig = pytest.mark.parametrize("rig", RIGS.values(), ids=list(RIGS))
every_fault = pytest.mark.parametrize(
    ("rig", "fault"),
    [pytest.param(rig, fault, id=f"{rig.name}-{fault}") for rig in RIGS.values() for fault in rig.faults],
)


@every_rig
def test_a_log_has_the_declared_channels_and_rate(rig):
    log = rig.run(0, 0)
    assert list(log) == ["time", *rig.sensors, *rig.commands, *rig.context]
    assert np.array_equal(log.time, np.arange(rig.run_s * rig.rate_hz) / rig.rate_hz)
    assert np.isfinite(log.to_numpy()).all()


@every_rig
def test_a_run_repeats_and_is_the_start_of_a_longer_one(rig):
    log = rig.run(10**12, 7)
    assert_frame_equal(rig.run(10**12, 7, 2 * rig.run_s)[: len(log)], log, check_exact=True)


@every_rig
def test_days_differ_and_so_do_runs(rig):
    first, *others = (rig.run(*key)[list(rig.sensors)].mean() for key in ((0, 0), (0, 1), (1, 0)))
    assert all((other != first).all() for other in others)


@every_rig
def test_only_later_days_have_novel_tasks(rig):
    assert not any(rig.task(day, run).novel for day in range(rig.training_days) for run in range(20))
    assert 0 < sum(rig.task(rig.training_days, run).novel for run in range(100)) < 25


@every_fault
def test_severity_zero_is_healthy(rig, fault):
    assert_frame_equal(rig.run(1, 2, fault=fault, severity=0.0), rig.run(1, 2), check_exact=True)


@every_fault
def test_a_fault_moves_a_sensor_after_its_onset_and_nothing_before(rig, fault):
    healthy = rig.run(1, 2)
    begun = healthy.time.to_numpy() >= rig.run_s / 4
    moved = (rig.run(1, 2, fault=fault, severity=1.0 * begun) - healthy).abs()
    assert not moved[~begun].any(axis=None)
    assert not moved.drop(columns=list(rig.sensors)).any(axis=None)
    assert max(moved[each.name].quantile(0.99) / each.noise for each in rig.instruments) > 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fault": "rust"}, "it has friction, backlash, spall"),
        ({"severity": 0.5}, "needs a fault"),
        ({"fault": "spall", "severity": np.zeros(7)}, "one value or 3000"),
        ({"fault": "spall", "severity": 1.5}, "from 0 to 1"),
    ],
)
def test_a_bad_request_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        RIGS["ball_screw"].run(0, 0, **arguments)
