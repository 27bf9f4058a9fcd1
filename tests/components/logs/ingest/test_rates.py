"""A rate is given only where the stamps bear it out. `benchmarks/rates.py` sweeps the same kinds on other seeds."""

from collections import Counter

import numpy as np
import pytest

from softgate.components.logs.ingest.rates import measure_rate
from tests.components.logs.loops import KINDS, as_ingested, draw, loop, verdict

RIGHT = (pytest.approx(100, rel=0.005), "")
# Some short logs of this kind have the very stamps of a loop at the clock's rate that lost rows.
NEAR_THE_CLOCK = "Within 5% of its clock's rate, lost rows"


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != NEAR_THE_CLOCK])
def test_a_few_hundred_rows_are_read_rightly_or_refused(kind):
    assert "wrong" not in {verdict(kind, 300, seed) for seed in range(12)}


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != NEAR_THE_CLOCK])
def test_a_hundred_rows_are_seldom_misread(kind):
    assert Counter(verdict(kind, 100, seed) for seed in range(20))["wrong"] <= 1


@pytest.mark.parametrize("rows", [100, 300, 1000])
def test_a_loop_near_its_clocks_rate_is_misread_only_if_one_at_that_rate_could_have_its_stamps(rows):
    for seed in range(15):
        stamps, _, place = draw(NEAR_THE_CLOCK, rows, seed)
        if verdict(NEAR_THE_CLOCK, rows, seed) == "wrong":
            assert measure_rate([stamps]).hz == pytest.approx(1 / place)
            assert np.diff(stamps).min() > place / 2


@pytest.mark.parametrize("rows", [50, 100, 300, 3000])
@pytest.mark.parametrize("kind", ["Clean or mild jitter", "Two thirds to 85% lost", "No steady rate"])
def test_logs_that_leave_no_doubt_are_not_refused(kind, rows):
    assert {verdict(kind, rows, seed) for seed in range(10)} == {"right"}


HARD = [
    ({"jitter": 0.4, "lost": 0.1}, 200),
    ({"jitter": 0.4, "lost": 0.3}, 300),
    ({"late": 0.3, "overruns": 0.2}, 3000),
    ({"late": 0.6, "overruns": 0.2}, 1000),
    ({"late": 0.3, "overruns": 0.1}, 300),
    ({"jitter": 0.2, "overruns": 0.1}, 60),
    ({"jitter": 0.3, "overruns": 0.05}, 100),
    ({"jitter": 0.1, "lost": 0.8}, 1000),
    ({"resolution": 100, "lost": 0.05}, 1500),
]


@pytest.mark.parametrize(("faults", "cycles"), HARD, ids=str)
def test_a_stated_rate_settles_what_is_not_read_rightly(faults, cycles):
    for seed in range(5):
        stamps = as_ingested(loop(seed, **faults, cycles=cycles)[0])
        found = measure_rate([stamps])
        assert found.doubt or found == RIGHT
        assert measure_rate([stamps], 100) == RIGHT


@pytest.mark.parametrize("rows", [3, 6, 12])
def test_a_handful_of_stamps_is_never_refused(rows):
    assert {verdict("No steady rate", rows, seed) for seed in range(30)} == {"right"}


def test_short_runs_show_together_what_none_shows_alone():
    runs = [loop(seed, jitter=0.4, cycles=30)[0] for seed in range(30)]
    assert measure_rate(runs[:1]).doubt
    assert measure_rate(runs) == RIGHT


@pytest.mark.parametrize("own_hz", [30, 31.2])
def test_a_loop_of_several_system_ticks_keeps_its_own_rate(own_hz):
    stamps = loop(0, jitter=0.1)[0] * 100 / own_hz * 64 // 1 / 64
    assert measure_rate([stamps]) == (pytest.approx(own_hz, rel=0.005), "")


@pytest.mark.parametrize("own_hz", [50, 100])
def test_a_stated_rate_decides_for_a_loop_that_loses_every_fourth_row(own_hz):
    k = np.arange(400)
    assert measure_rate([k[k % 4 < 3] / own_hz], own_hz) == (pytest.approx(own_hz), "")


@pytest.mark.parametrize("uptime_s", [5_000, 10_000, 20_000, 40_000, 70_000])
@pytest.mark.parametrize("rate_hz", [30, 60, 100, 125, 128, 200, 250])
def test_a_float32_uptime_gives_the_loops_rate(rate_hz, uptime_s):
    stamps = (uptime_s + np.arange(6000) / rate_hz).astype(np.float32).astype(np.float64).round(6)
    assert measure_rate([stamps - stamps[0]]) == (pytest.approx(rate_hz, rel=0.005), "")


def test_a_loop_at_a_power_of_two_that_loses_rows_keeps_its_rate():
    kept = np.flatnonzero(np.random.default_rng(0).random(3000) > 0.05)
    assert measure_rate([kept / 128]) == (pytest.approx(128, rel=0.005), "")
