"""Which rows both gates are scored on, and gates that read the logs differently."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from softgate.components.compare.changes import Build
from softgate.components.compare.pair import Pair
from softgate.components.degraded.labels import write_sidecar
from softgate.components.degraded.settings import FileLabel
from softgate.components.logs.split.ledger import read_ledger, write_ledger
from softgate.components.report.compare_text import describe
from softgate.edge.errors import InputError
from softgate.edge.model.rotations import table_row
from softgate.pipelines.compare import logs
from softgate.pipelines.compare.command import comparison_of
from softgate.pipelines.compare.logs import Asked, choose_logs
from softgate.pipelines.compare.records import NamedGate
from softgate.pipelines.stages import ingest
from tests.pipelines.compare.gates import altered

MIXED = "data/2026-03-09/run_2.csv"
VALIDATION = {*range(514, 966), *range(1776, 1995)}
OPEN = VALIDATION | {*range(504), *range(976, 1309), *range(2005, 2166)}


@pytest.fixture
def old(robot):
    return NamedGate.load("old", robot.releases / "champion", Build(ledger=read_ledger(robot.ledger)))


def beside(old, robot, **changes):
    altered(robot, robot.root / "new", **changes)
    return Pair(old, NamedGate.load("new", robot.root / "new", old.build))


def rows_in(episodes, name="run_2.csv"):
    return {row for each in episodes if each.source.endswith(name) for row in each.origin.rows.tolist()}


def test_by_default_it_takes_what_neither_gate_trained_on(robot, old):
    chosen = choose_logs(Pair(old, old), robot, Asked()).contestants.a.logs.healthy
    assert (rows_in(chosen.episodes), chosen.ticks) == (VALIDATION, len(VALIDATION))


def test_failing_that_it_takes_what_both_trained_on_and_says_so(robot, old):
    found = comparison_of(
        beside(old, robot, hedge=0.9), robot, Asked()
    )  # which has learned from validation too
    assert found.scores.duration_s == pytest.approx((4800 + len(OPEN - VALIDATION)) / 10)
    assert "Both gates trained on all of them" in describe(found)

    found = comparison_of(beside(old, robot, hedge=0.9), robot, Asked([robot.root / MIXED]))
    assert "A trained on 60% of them and B on all of them, which flatters B." in describe(found)


@pytest.mark.parametrize("where", ["in data", "a copy", "another workspace"])
def test_a_named_log_loses_its_sealed_rows(robot, old, tmp_path, where):
    path = (
        shutil.copy(robot.root / MIXED, tmp_path / "run_2.csv") if where == "a copy" else robot.root / MIXED
    )
    stranger = replace(old, build=Build())

    choice = choose_logs(
        Pair(stranger, stranger), None if where == "another workspace" else robot, Asked([path])
    )

    for each in choice.contestants:
        rows = rows_in(each.logs.healthy.episodes)
        assert rows >= OPEN
        assert rows.isdisjoint({*range(1319, 1766), *range(2176, 2400)})
        assert rows_in(each._unsealed) == rows
    assert "are sealed, reserved or beside such rows" in choice.notes[0]


def test_the_reserve_a_sealed_worn_run_and_an_unsplit_log_are_never_scored(robot, old):
    split = json.loads(robot.ledger.read_text())
    split["logs"][2]["spans"] = [[0, 2400, "reserve"]]
    split["degraded"][0]["spans"] = [[0, 1200, "sealed"]]
    del split["logs"][0]
    robot.ledger.write_text(json.dumps(split))
    stranger = replace(old, build=Build())

    for paths in ([], [robot.data]):
        choice = choose_logs(Pair(stranger, stranger), robot, Asked(paths))
        healthy, worn = choice.contestants.b.logs
        assert (rows_in(healthy.episodes), healthy.ticks, worn) == (OPEN, len(OPEN), ())
    assert "may yet seal them: " in choice.notes[0]
    assert "run_0.csv" in choice.notes[0]
    with pytest.raises(InputError, match="No log is left"):
        choose_logs(Pair(old, old), robot, Asked([robot.data / "2026-03-02/run_1.csv"]))


def test_a_retired_seal_is_fair_to_the_gates_before_it(robot, old):
    write_ledger(read_ledger(robot.ledger).rotated(60.0), robot.ledger)
    chosen = choose_logs(Pair(old, old), robot, Asked()).contestants.a.logs.healthy
    assert rows_in(chosen.episodes) == VALIDATION | {*range(1319, 1766), *range(2176, 2400)}


def test_the_ingested_logs_are_used_while_they_are_complete(robot, old, monkeypatch):
    (robot.root / MIXED).rename(aside := robot.root / "aside.csv")
    ingest.run(robot)
    aside.rename(robot.root / MIXED)
    assert (
        rows_in(choose_logs(Pair(old, old), robot, Asked()).contestants.a.logs.healthy.episodes) == VALIDATION
    )

    ingest.run(robot)
    monkeypatch.setattr(logs, "ingest_labelled", None)
    assert (
        rows_in(choose_logs(Pair(old, old), robot, Asked()).contestants.a.logs.healthy.episodes) == VALIDATION
    )


def test_each_gate_keeps_its_own_zero(robot, old):
    def moved(linear):
        return {"centre": linear.centre + np.array([0, 0, 3, -3, 0, 0]) * linear.spread}

    ratios = [
        comparison_of(
            beside(old, robot, linear=moved, **zero), robot, Asked([robot.data / "2026-03-02/run_1.csv"])
        ).scores.forecasts.ratio.value
        for zero in ({"zero": "f" * 16}, {})
    ]
    assert ratios[0] == pytest.approx(1, abs=0.15)
    assert ratios[1] > 2  # it claims the logs' own zero, so nothing tares it


def test_gates_with_other_channels_are_compared_on_those_that_they_share(robot, old, tmp_path):
    gates = beside(old, robot, sensors=("p first", "pb", "xa", "xb"))
    found = comparison_of(gates, robot, Asked())
    assert found.scores is None
    assert "B needs a channel that a log lacks" in found.notes[0]
    assert "'p first'" in found.notes[0]

    for name in ("2026-03-02/run_1.csv", "leak_2026-03-02.csv"):
        frame = pd.read_csv(robot.data / name)
        frame.assign(**{"p first": frame.pa})[["p first", *frame]].to_csv(tmp_path / name[-9:], index=False)
    write_sidecar(tmp_path / "03-02.csv", FileLabel(files="*", kind="leak", part="b", onset_s=30))
    found = comparison_of(gates, robot, Asked([tmp_path / "run_1.csv", tmp_path / "03-02.csv"]))

    forecasts, (worn,) = found.scores.forecasts, found.scores.worn
    assert [each.name for each in forecasts.sensors] == ["pb", "xa", "xb"]
    assert forecasts.ratio.value == pytest.approx(1)
    assert worn.delay_s.a == worn.delay_s.b == pytest.approx(11, abs=3)
    assert "Neither gate trained on them" in describe(found)


def test_gates_at_other_rates_forecast_as_far_from_the_same_moments(robot, old):
    gates, asked = beside(old, robot, rate_hz=5.0), Asked([robot.root / MIXED])
    slow = choose_logs(gates, robot, asked).contestants.b.logs.healthy
    assert slow.duration_s == pytest.approx(len(OPEN) / 10, abs=1)
    assert rows_in(slow.episodes) <= OPEN

    one, other = (
        comparison_of(each, robot, asked).scores.forecasts for each in (gates, Pair(gates.b, gates.a))
    )

    assert (one.better, other.better) == ("A", "B")  # it learned at 10 Hz
    assert one.ratio.value == pytest.approx(1 / other.ratio.value, rel=0.02)
    assert one.ratio.low == pytest.approx(1 / other.ratio.high, rel=0.02)
    assert one.horizon_s == other.horizon_s


def test_an_angle_that_wraps_is_no_forecast_error(robot, old, tmp_path):
    frame = pd.read_csv(robot.data / "2026-03-02/run_1.csv")[:600]
    angle = table_row([2], 5.0, [frame.xa.mean()], 0.0, -1)[None]
    gates = beside(old, robot, linear=lambda _: {"rotations": angle}, poses=())
    errors = []
    for name, turns in {"plain.csv": 0, "wrapped.csv": frame.xa > frame.xa.median()}.items():
        frame.assign(xa=frame.xa - 5.0 * turns).to_csv(tmp_path / name, index=False)
        scores = comparison_of(Pair(gates.b, gates.b), None, Asked([tmp_path / name])).scores
        errors.append(scores.forecasts.sensors[2].error.a)
    assert errors[1] == pytest.approx(errors[0], rel=1e-3)
