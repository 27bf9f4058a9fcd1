"""The test for growth, on series whose truth is known."""

import numpy as np
import pytest

from softgate.components.trend.course import Series, fit_course, passed

DAYS = np.arange(30.0)


def series(value, noise=0.01, spread=(1.0, 0.0), mounting=0, margin=4.0):
    ones = np.ones(len(value))
    return Series(
        np.arange(float(len(value))), value, noise * ones, margin * ones, mounting * ones.astype(int), spread
    )


@pytest.mark.parametrize("told", [1.0, 0.3])
def test_days_that_differ_far_more_than_their_noise_do_not_look_like_growth(told):
    rng = np.random.default_rng(0)
    found = [fit_course(series(rng.normal(size=30), spread=(told, 0.0))) for _ in range(200)]
    assert sum(each.growing for each in found) <= 1
    assert np.median([each.spread for each in found]) == pytest.approx(1.0, rel=0.2)


def test_growth_within_the_margin_is_found_with_its_onset_and_pace():
    rng = np.random.default_rng(1)
    found = [fit_course(series(0.25 * (DAYS - 15).clip(0) + rng.normal(0, 0.3, 30))) for _ in range(40)]
    assert sum(each.growing for each in found) >= 38
    assert np.median([each.onset for each in found]) == pytest.approx(16, abs=1)
    assert np.median([each.pace for each in found]) == pytest.approx(0.25, rel=0.15)


@pytest.mark.parametrize(
    "truth",
    [20.0 * (DAYS > 20), 20.0 * (DAYS == 29), 2 * (DAYS - 5).clip(0, 10), 20 - 0.5 * DAYS],
    ids=["a step", "one odd day", "growth that has stopped", "a recovery"],
)
def test_other_changes_are_not_growth(truth):
    assert not fit_course(series(truth + np.random.default_rng(2).normal(0, 0.3, 30))).growing


def test_wear_that_speeds_up_is_given_its_latest_pace():
    assert fit_course(series(0.1 * (DAYS - 9).clip(0) ** 2)).pace == pytest.approx(4.0, rel=0.1)


def test_a_day_with_little_work_counts_for_little():
    value, noise = 0.5 * (DAYS - 15).clip(0), np.full(30, 0.01)
    value[20], noise[20] = 60.0, 60.0**2
    assert fit_course(series(value, noise)).pace == pytest.approx(0.5, rel=0.05)


def test_the_errors_of_two_tares_are_not_growth():
    value, mounting = 1.5 * (DAYS // 10), (DAYS // 10).astype(int)
    assert fit_course(series(value, spread=(0.3, 0.0))).growing
    assert not fit_course(series(value, spread=(0.3, 1.5), mounting=mounting)).growing


def test_wear_that_has_gone_is_set_aside():
    mended = series(2 * (DAYS - 10).clip(0) * (DAYS < 25))
    gone, ends = passed(mended)
    assert (np.flatnonzero(gone).tolist(), ends) == (list(range(12, 25)), [25])
    assert not fit_course(mended).growing
