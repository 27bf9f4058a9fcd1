"""Untidy folders of logs give the right answer, or say why there is none. The gate is a released one."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.settings import Hints
from softgate.components.report.trend_words import headline
from softgate.components.trend.records import FaultTrend, Trend
from softgate.edge import Fault
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.fleet import ranking
from softgate.pipelines.trend.refresh import draw_trends
from tests.bellows import COMMANDS, SENSORS, bellows_episode
from tests.released.archives import HERE as RELEASED

TICKS = 600


@pytest.fixture
def draw(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bundle = Bundle.load(RELEASED / "bellows/bundle")
    return lambda unit=None: draw_trends(bundle, None, [tmp_path], Hints(), unit)


def write(name, seed, severity=0.0, start_s=0.0, ticks=TICKS, change=lambda table: table):
    episode = bellows_episode(100 + seed, ticks, Fault("leak", "a"), severity)
    rows = np.c_[start_s + np.arange(ticks) / 10, episode.sensors, episode.commands]
    change(pd.DataFrame(rows, columns=["time", *SENSORS, *COMMANDS])).to_parquet(f"{name}.parquet")


def test_a_leak_is_followed_past_the_months_end_and_past_a_copy_of_a_healthy_day(draw):
    days = pd.date_range("2026-03-28", periods=7)
    for number, day in enumerate(days):
        write(f"{day:%d.%m.%Y}", number, 0.08 * max(number - 1, 0))
    shutil.copy("28.03.2026.parquet", "copy_2026-04-06.parquet")
    (trend,) = draw().robots
    assert (trend.verdict, [each.label for each in trend.periods]) == ("worsening", [*days.astype(str)])
    assert any("copy_2026-04-06.parquet, which is 28.03.2026.parquet" in each for each in trend.notes)


def test_a_backup_of_a_log_with_a_clock_counts_once(draw):
    write("run", 0, start_s=pd.Timestamp("2026-03-25T09:00Z").timestamp())
    shutil.copy("run.parquet", "backup_2026-03-26.parquet")
    assert [(each.label, each.runs) for each in draw().robots[0].periods] == [("2026-03-25", 1)]


def test_dates_whose_order_is_in_doubt_are_refused_unless_the_clocks_tell(draw):
    days = {"03.04.2026": "2026-04-03", "04.03.2026": "2026-03-04"}
    for number, name in enumerate(days):
        write(name, number)
    with pytest.raises(InputError, match="could be 2026-03-04 or 2026-04-03"):
        draw()
    assert len(draw("run").robots[0].periods) == 2
    for number, (name, day) in enumerate(days.items()):
        write(name, number, start_s=pd.Timestamp(day).timestamp())
    assert [each.label for each in draw().robots[0].periods] == sorted(days.values())


@pytest.mark.parametrize(
    ("name", "how", "verdict", "said"),
    [
        ("2026-03-09", {"change": lambda table: table.drop(columns="pa")}, "unknown", "could not be used"),
        ("2026-03-01", {"change": lambda table: table.drop(columns="pa")}, "steady", "'pa' is missing"),
        ("run_7", {"severity": 0.8}, "unknown", "no date in their name"),
        ("2026-03-09", {"change": lambda table: table.assign(a=table.a + 300)}, "unknown", "unfamiliar work"),
        ("2026-03-09", {"ticks": 40}, "steady", "within the healthy range"),
    ],
)
def test_a_robot_is_steady_only_if_its_latest_logs_were_judged(draw, monkeypatch, name, how, verdict, said):
    for day in range(2, 6):
        write(f"2026-03-0{day}", day)
    write(name, 9, **how)
    found = draw()
    monkeypatch.setattr(ranking, "workspace_trends", lambda _: found)
    assert found.robots[0].verdict == verdict
    assert said in str(ranking.rank({"arm": None}))
    assert verdict == "steady" or said in headline(found.robots[0])


def test_robots_are_ranked_by_how_near_their_limits_are():
    def robot(verdict, now=None, pace=None, unit="day"):
        fault = FaultTrend(verdict, 0, now, pace, (), "leak", "a", "simulated", None)
        return Trend("", verdict, unit, (), (fault,) if now else (), (), (), ())

    robots = {
        "at its limit": robot("changed", 1.1),
        "5 days left": robot("worsening", 0.95, 0.01),
        "8 runs left": robot("worsening", 0.47, 0.068, "run"),
        "20 days left": robot("worsening", 0.2, 0.04),
        "a sudden leak": robot("changed", 0.85),
        "a drift": robot("worsening"),
        "a dead sensor": robot("changed"),
        "73 days left": robot("worsening", 0.13, 0.0119),
        "not seen": robot("unknown"),
        "sound": robot("steady"),
    }
    trends = [replace(trend, name=name) for name, trend in reversed(robots.items())]
    assert [each.name for each in sorted(trends, key=lambda each: each.urgency)] == list(robots)
