"""The measures, against cases whose answers are known."""

import math
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.benchmark.statistics import share
from softgate.components.benchmark.wear import results
from softgate.components.benchmark.wear.baselines import ARX, PLAIN
from softgate.components.benchmark.wear.outcomes import GATE, RunOutcome, false_alarms, judge
from softgate.components.logs.episodes import Episode
from softgate.edge.decision import Decision, Suspect
from softgate.edge.faults import LEAK, OCCLUSION, Fault

WRIST = Fault(LEAK, "wrist")


class Scripted:
    """At 20 Hz. Its one sensor is the tick; it latches at the given ticks, and names the leak from `sure` on."""

    rate_hz, faults = 20.0, (WRIST,)

    def __init__(self, alarms, sure=0):
        self.alarms, self.sure, self.latched, self.ticks = set(alarms), sure, False, 0
        self.engine = SimpleNamespace(
            replay=lambda rows, commands: list(map(self.step, rows, commands)), reset=lambda made_up: None
        )

    def step(self, row, command):
        self.latched |= row[0] in self.alarms
        self.ticks += 1
        suspect = Suspect(
            LEAK if row[0] >= self.sure else OCCLUSION, "wrist", time_left_interval=(10.0, math.inf)
        )
        return Decision("trust", "ok", 1.0, 1.0, self.latched, suspect if self.latched else None)

    def acknowledge(self):
        self.latched = False


def ramp(fault=WRIST):
    """The onset is at 50 s and the limit at 250 s, in three episodes."""
    rows = np.arange(6000.0)[:, None]
    return WornRun(tuple(Episode("", each, each) for each in np.split(rows, 3)), fault, 1000, 5000)


def test_an_alarm_before_the_onset_is_false_and_the_next_one_counts():
    gate = Scripted([999, 2199])
    outcome = judge(gate, ramp(), "twin", {ARX: np.array([500, 2999]), PLAIN: np.array([5001])})
    assert outcome.delays_s == {GATE: 60.0, ARX: 100.0, PLAIN: None}
    assert (outcome.early_alarms, results.caught(outcome)) == (1, False)
    assert (outcome.left_s, outcome.interval_s) == (pytest.approx(110.0, abs=0.1), (10.0, None))
    assert gate.ticks == 2800  # it stops 30 s after the alarm


def test_an_alarm_after_the_limit_is_a_miss():
    outcome = judge(Scripted([5010]), ramp(), "twin", {})
    assert (outcome.delay_s(), outcome.named_right, outcome.left_s) == (math.inf, None, None)


@pytest.mark.parametrize(
    ("sure", "fault", "right"),
    [
        (2700, WRIST, True),
        (2900, WRIST, False),
        (0, Fault(LEAK, "elbow"), False),
        (0, Fault(LEAK, None), True),
        (0, Fault("payload", None), None),
    ],
)
def test_the_suspect_is_read_30_s_after_the_alarm(sure, fault, right):
    assert judge(Scripted([2199], sure), ramp(fault), "recorded", {}).named_right is right


def test_every_false_alarm_is_counted():
    assert false_alarms(Scripted([3, 100, 1999, 2000, 5999]), ramp().episodes) == 5


def outcome(group, gate, rival):
    return RunOutcome(group, "twin", 200.0, {GATE: gate, ARX: rival, PLAIN: rival}, 0)


def test_a_miss_is_an_infinite_delay():
    leaks = [outcome("leak", *each) for each in ((10, 80), (20, 80), (None, 80))]
    stiff = [outcome("stiffness", 40, 40)]
    assert results.delay_ratio(leaks + stiff) == pytest.approx(0.5)
    assert (results.median_lead_s(leaks), results.misses(leaks)) == (60, 1)
    assert results.delay_ratio([*leaks[1:], *stiff]) == math.inf
    assert results.delay_ratio([outcome("leak", 50, None)]) == pytest.approx(0.25)
    assert results.capped_delay_ratio([outcome("leak", None, 50)]) == pytest.approx(4.0)
    assert results.median_lead_s([outcome("leak", 50, None)]) == 150


def test_no_constant_interval_beats_the_best_one():
    times = np.random.default_rng(0).lognormal(5, 0.7, 37)
    ratios = [
        results.interval_score_ratio([results.TimeLeftEstimate(each, (low, high)) for each in times])
        for low, high in product(times, times)
        if low <= high
    ]
    assert min(ratios) == pytest.approx(1.0)
    assert results.interval_score_ratio([results.TimeLeftEstimate(each, None) for each in times]) == 1.0
    assert results.interval_score(100.0, 20.0, 90.0) == pytest.approx(70 + 20 * 10)


def test_a_share_has_exact_bounds_that_widen_when_runs_share_their_rows():
    exact, hits = stats.binomtest(30, 40).proportion_ci(0.9), [True] * 30 + [False] * 10
    assert (share(hits).low, share(hits).high) == pytest.approx((exact.low, exact.high))
    assert share(hits, independent=4).low == pytest.approx(stats.binomtest(3, 4).proportion_ci(0.9).low)
