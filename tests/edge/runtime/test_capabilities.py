"""A gate says nothing that its certificate has withdrawn, and goes on with the rest."""

from dataclasses import replace

import numpy as np
import pytest

from softgate.components.benchmark.certificate import Certificate, Check
from softgate.components.benchmark.replay import replay
from softgate.edge import Fault, Gate, Suspect
from softgate.edge.capabilities import CAPABILITIES
from tests.bellows import bellows_ramp

pytestmark = pytest.mark.slow
LEAK, PLAN = Fault("leak", "b"), np.full((10, 2), 60.0)
WORN = bellows_ramp(71, LEAK).episodes[0].cut(0, 1500)


def without(bundle, *withdrawn):
    return Gate(replace(bundle, thresholds=replace(bundle.thresholds, withdrawn=withdrawn)))


def lacking(gate):
    return set(CAPABILITIES) - set(gate.capabilities)


def test_a_gate_claims_only_what_it_has_learned(bellows, spring_bundle):
    assert Gate(bellows.bundle).capabilities == CAPABILITIES
    assert Gate(spring_bundle).capabilities == ("forecast", "trust", "detection")


def test_without_naming_the_alarm_comes_as_soon_and_says_only_where_it_shows(bellows):
    gate = without(bellows.bundle, "naming")
    seen, named = replay(gate, [WORN]), replay(Gate(bellows.bundle), [WORN])
    assert lacking(gate) == {"naming", "time_left"}
    assert np.array_equal(seen.alarm, named.alarm)
    assert named.suspect[:2] == LEAK
    assert seen.suspect == Suspect(
        part="pb", sensors=("pb",), operating_points=named.suspect.operating_points
    )


def test_without_time_left_the_wear_is_still_named(bellows):
    gate, timed = without(bellows.bundle, "time_left"), replay(Gate(bellows.bundle), [WORN]).suspect
    assert lacking(gate) == {"time_left"}
    assert timed.time_left > 0
    assert replay(gate, [WORN]).suspect == timed._replace(
        time_left=None, time_left_interval=None, time_left_validated_on=None
    )


def test_without_what_if_only_the_healthy_robot_is_forecast(bellows):
    gate, whole = without(bellows.bundle, "what_if"), Gate(bellows.bundle)
    assert lacking(gate) == {"what_if"}
    assert replay(gate, [WORN]).suspect == replay(whole, [WORN]).suspect
    assert np.array_equal(gate.forecast(PLAN), whole.forecast(PLAN))
    _, std, covariance = whole.forecast(PLAN, wear={LEAK: 0.5}, covariance=True)
    np.testing.assert_allclose(covariance.diagonal(axis1=-2, axis2=-1), std**2, rtol=1e-5)
    with pytest.raises(ValueError, match="withdrawn"):
        gate.forecast(PLAN, wear={LEAK: 0.5})


def test_a_saved_bundle_and_its_own_certificate_each_withdraw(bellows, tmp_path):
    bundle = without(bellows.bundle, "what_if").engine.bundle
    bundle.save(tmp_path)
    checks = Check("naming", "passed", "", "naming"), Check("time_left", "withdrawn", "", "time_left")
    for digest, withdrawn in (
        (bellows.bundle.digest, {"what_if"}),
        (bundle.digest, {"what_if", "time_left"}),
    ):
        Certificate(digest, checks).save(tmp_path / "certificate.json")
        gate = Gate.load(tmp_path)
        assert (lacking(gate), gate.digest) == (withdrawn, bundle.digest)
