"""Each sensor reading here is its own row's number, so that a fold's rows can be counted."""

from dataclasses import replace

import numpy as np
import pytest

from softgate.components.augmentation.worn_runs import WornRun, split_worn_runs
from softgate.components.dynamics.folds import make_folds
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.folders import GATE_JUDGED
from softgate.edge import Fault

HORIZON = 40


def logs(lengths, days=None):
    rng, rows = np.random.default_rng(0), np.split(np.arange(float(sum(lengths))), np.cumsum(lengths)[:-1])
    episodes = (
        Episode(f"data/{number}.csv", own[:, None], rng.uniform(size=(len(own), 1)), mounting=day)
        for number, (own, day) in enumerate(zip(rows, days or [""] * len(rows), strict=True))
    )
    return Corpus(("row",), ("u",), 50.0, ((),), tuple(episodes))


def rows_of(episodes):
    return np.sort(np.concatenate([each.sensors[:, 0] for each in episodes]))


def days_of(episodes):
    return {each.mounting for each in episodes}


@pytest.mark.parametrize(
    ("lengths", "days", "unit"),
    [
        ([9000], None, "block"),
        ([300], None, "block"),
        ([4000, 5000], "ab", "block"),
        ([3000, 500, 6500], None, "block"),
        ([3000, 2500, 3500], None, "run"),
        ([50] * 200, None, "run"),
        ([1000] * 6, "aaabbb", "run"),
        ([1000] * 8, "abcdabcd", "day"),
    ],
)
def test_every_row_is_held_out_once_from_a_fold_that_never_learns_it(lengths, days, unit):
    corpus = logs(lengths, days)
    folds = make_folds(corpus, HORIZON)
    assert [fold.unit for fold in folds] == [unit] * 3
    assert np.array_equal(rows_of(each for fold in folds for each in fold.held_out), range(corpus.ticks))
    for fold, again in zip(folds, make_folds(corpus, HORIZON), strict=True):
        fitting, held_out = rows_of(fold.fitting), rows_of(fold.held_out)
        assert not np.isin(held_out, fitting).any()
        assert 0.24 < len(held_out) / corpus.ticks <= 0.5
        assert np.array_equal(held_out, rows_of(again.held_out))
        if unit != "block":
            assert len(fitting) + len(held_out) == corpus.ticks
            assert not {each.source for each in fold.fitting} & {each.source for each in fold.held_out}


def test_days_are_held_out_whole():
    for fold in make_folds(logs([500] * 15, "abcde" * 3), HORIZON):
        assert not days_of(fold.fitting) & days_of(fold.held_out)


def test_a_day_with_work_of_its_own_is_learned_from_by_every_fold():
    corpus = logs([500] * 12, "abcd" * 3)
    for episode in corpus.episodes[3::4]:
        episode.commands[:] += 5
    for fold in make_folds(corpus, HORIZON):
        assert "d" in days_of(fold.fitting)
        assert days_of(fold.fitting) & days_of(fold.held_out) <= {"d"}


def test_a_day_that_is_most_of_the_logs_is_learned_from_by_every_fold():
    for fold in make_folds(logs([500] * 12, "a" * 10 + "bc"), HORIZON):
        assert days_of(fold.fitting) & days_of(fold.held_out) == {"a"}


def test_half_a_horizon_around_a_block_is_not_learned_from_and_all_else_is():
    for fold in make_folds(logs([3000]), HORIZON):
        distance = np.abs(np.arange(3000)[:, None] - rows_of(fold.held_out)).min(axis=1)
        assert np.array_equal(rows_of(fold.fitting), np.flatnonzero(distance > HORIZON // 2))
        assert all((np.diff(each.sensors[:, 0]) == 1).all() for each in (*fold.fitting, *fold.held_out))


def test_logs_that_only_the_gate_has_called_healthy_are_never_held_out():
    *own, last = (corpus := logs([1000] * 4)).episodes
    judged = replace(last, source=f"data/{GATE_JUDGED}/log.csv")
    for fold in make_folds(replace(corpus, episodes=(*own, judged)), HORIZON):
        assert rows_of(fold.held_out).max() < 3000
        assert np.isin(rows_of([judged]), rows_of(fold.fitting)).all()


def test_each_fold_holds_out_one_of_a_kinds_three_worn_runs():
    runs = [WornRun((), Fault(kind, None), onset) for onset, kind in enumerate(["dry", "worn", "late"] * 3)]
    shares = split_worn_runs(runs, 3)
    assert sorted(run.onset for _, held_out in shares for run in held_out) == list(range(9))
    for learned, held_out in shares:
        assert sorted(run.fault.kind for run in held_out) == ["dry", "late", "worn"]
        assert learned == [run for run in runs if run not in held_out]
