"""The reserve, and what a new seal may take. The `row` sensor shows where each logged row ends up."""

import pandas as pd
import pytest

from softgate.components.logs.settings import SplitSettings
from softgate.components.logs.split.assign import place
from softgate.components.logs.split.ledger import read_ledger, write_ledger
from tests.components.logs.projects import DEFAULTS, Project, assert_apart, runs
from tests.components.logs.rigs import rig

FIRST_LOGS = pytest.mark.parametrize("first", [{"log": rig(150)}, runs(10)], ids=["blocks", "runs"])


class Robot(Project):
    def stock(self, split=DEFAULTS):
        return place(self.corpus(), split, read_ledger(self.ledger)).stock

    def rotate(self):
        write_ledger(read_ledger(self.ledger).rotated(self.stock().sealed_s), self.ledger)

    def seen(self):
        """Every row that a model or a benchmark is given."""
        return {row for rows in self.rows().values() for row in rows}


@pytest.fixture
def robot(tmp_path):
    return Robot(tmp_path)


@FIRST_LOGS
def test_a_retired_seal_joins_training_and_the_next_one_waits(robot, first):
    robot.add(**first).record()
    before, length_s = robot.rows(), robot.stock().sealed_s
    robot.rotate()
    after, stock = robot.rows(), robot.stock()
    assert set(after["train"]) >= {*before["train"], *before["sealed"]}
    assert_apart(after, guard=50)
    assert (after["sealed"], stock.number, stock.missing_s) == ([], 2, length_s)


@FIRST_LOGS
@pytest.mark.parametrize("seconds", [None, 60, 400])
def test_what_is_asked_for_opens_the_next_seal(robot, first, seconds):
    robot.add(**first).record()
    seen = robot.seen()
    robot.rotate()
    robot.add(new=rig(seconds or robot.stock().missing_s, seed=50)).record()
    rows = robot.rows()
    assert robot.stock().missing_s == 0
    assert seen.isdisjoint(rows["sealed"])
    assert_apart(rows, guard=50)


def test_a_seal_whose_logs_are_gone_takes_the_next_log(robot):
    (sealed,) = robot.add(**runs(10)).parts()["sealed"].episodes
    robot.record()
    (robot.data / sealed.source).unlink()
    assert robot.stock().missing_s == 10
    assert robot.add(new=rig(20, seed=50)).stock().missing_s == 0


def test_short_runs_fill_a_seal_together_and_no_further(robot):
    robot.add(**runs(10)).record()
    robot.rotate()
    robot.add(**runs(4, seconds=2, first=20)).record()
    assert robot.stock().missing_s == 12
    robot.add(**runs(40, seconds=2, first=30)).record()
    assert 20 <= robot.stock().sealed_s < 40


def test_a_long_seal_is_not_asked_for_again_in_full(robot):
    robot.add(log=rig(400)).record()
    robot.rotate()
    assert robot.stock(SplitSettings(new_seal_s=25)).missing_s == 25


@pytest.mark.parametrize(
    ("first", "later"),
    [({"log": rig(150)}, runs(2, seconds=200, first=20)), (runs(10), runs(80, seconds=5, first=20))],
    ids=["blocks", "runs"],
)
def test_later_logs_leave_a_reserve_that_becomes_the_next_seal(robot, first, later):
    robot.add(**first).record()
    robot.add(**later).record()
    seen, stock = robot.seen(), robot.stock()
    assert stock.reserve_s == pytest.approx(0.15 * 0.9 * 400, rel=0.5)
    robot.rotate()
    rows = robot.rows()
    assert len(rows["sealed"]) == round(50 * stock.reserve_s)
    assert robot.stock().missing_s == stock.next_missing_s == 0
    assert seen.isdisjoint(rows["sealed"])
    assert_apart(rows, guard=50)


def test_a_log_for_each_seal_never_leaves_one_waiting(robot):
    robot.add(log=rig(150)).record()
    for seed in range(1, 4):
        seen = robot.seen()
        robot.rotate()
        robot.add(**{f"week{seed}": rig(120, seed=seed)}).record()
        assert robot.stock().missing_s == 0
        assert seen.isdisjoint(robot.rows()["sealed"])


@pytest.mark.parametrize(
    "used",
    [{"copy": rig(150).assign(extra=1)}, {"slice": rig(150)[1000:5000]}, {"log": rig(150)[:-10]}],
    ids=["copy", "slice", "edit"],
)
def test_rows_that_were_here_before_are_not_fresh(robot, used):
    robot.add(log=rig(150)).record()
    robot.rotate()
    robot.add(**used).record()
    assert (robot.rows()["sealed"], robot.stock().reserve_s) == ([], 0)


def test_a_log_that_has_grown_gives_the_seal_its_new_rows_only(robot):
    robot.add(log=rig(150)).record()
    robot.rotate()
    robot.add(log=pd.concat([rig(150), rig(60, seed=1).assign(time=lambda f: f.time + 150)])).record()
    rows = robot.rows()
    assert robot.stock().missing_s == 0
    assert min(rows["sealed"]) > 1e6
    assert_apart(rows, guard=50)


def test_mending_the_only_log_keeps_the_first_seal_open(robot):
    robot.add(log=rig(150)).record()
    robot.add(log=rig(150)[200:]).record()
    assert robot.stock().missing_s == 0


@FIRST_LOGS
def test_more_new_logs_never_seal_what_an_unrecorded_split_trained_on(robot, first):
    robot.add(**first).record()
    robot.rotate()
    trained = set()
    for seed in range(20, 26):
        rows = robot.add(**{f"new{seed}": rig(12, seed=seed)}).rows()
        assert trained.isdisjoint(rows["sealed"])
        trained |= set(rows["train"])
    assert max(trained) > 20e6
