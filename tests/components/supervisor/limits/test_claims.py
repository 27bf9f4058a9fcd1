import math

import numpy as np
import pytest

from softgate.components.supervisor.limits.claims import Trial, fit_claims


def trials(count, truth="twin", kind="leak", named="leak", errors=None):
    errors = [math.nan] * count if errors is None else errors
    return [Trial(truth, kind, named, kind == named, error, 0.0) for error in errors]


def test_a_kind_needs_enough_trials_and_a_time_left_more():
    assert fit_claims(trials(4)) == {}
    assert fit_claims(trials(5, errors=[0.0] * 5))["leak"][:2] == ("twin", None)
    assert fit_claims(trials(6, errors=[0.0] * 6))["leak"][:2] == ("twin", "twin")


def test_kinds_that_are_taken_for_each_other_are_not_named():
    mixed = trials(6) + trials(6, kind="occlusion") + trials(6, kind="delay", named="delay")
    assert set(fit_claims(mixed)) == {"delay"}


def test_a_labelled_kind_is_named_on_the_users_word_until_its_runs_refute_it():
    def claims(*recorded):
        return fit_claims(trials(*recorded), labelled=["dry"])

    assert claims(0)["dry"][:2] == claims(2, "recorded", "leak", "dry")["dry"][:2] == (None, None)
    assert claims(4, "recorded", "leak", "dry") == {}
    assert claims(4, "recorded", "dry", None)["dry"][:2] == (None, None)  # silence misleads nobody


def test_recorded_runs_outrank_the_twin():
    twin = trials(10, errors=[0.0] * 10)
    assert fit_claims(twin + trials(2, "recorded"))["leak"][:2] == ("twin", "twin")
    assert fit_claims(twin + trials(3, "recorded"))["leak"][:2] == ("recorded", "twin")
    assert fit_claims(twin + trials(3, "recorded", named="stiffness")) == {}


def test_intervals_take_out_the_trials_bias_and_cover_new_ones():
    seen, new = np.random.default_rng(0).normal(0.4, 0.5, (2, 2000))
    claims = fit_claims(trials(2000, "recorded", errors=seen))["leak"]
    assert claims.gain == pytest.approx(math.exp(0.4), rel=0.05)
    inside = np.abs(new - math.log(claims.gain)) < claims.reach * claims.doubt
    assert inside.mean() == pytest.approx(0.9, abs=0.03)
