import json
import shutil

import numpy as np
import pytest

from softgate.components.logs.ingest.corpus import ingest_logs
from softgate.components.logs.settings import IngestSettings, SplitSettings
from softgate.components.logs.split.align_poses import aligned, mounting_offsets
from softgate.components.logs.split.assign import place, record_placement
from softgate.components.logs.split.ledger import SUBSETS, read_ledger, write_ledger
from softgate.edge.errors import InputError
from tests.components.logs.rigs import rig, shared


class Rig:
    def __init__(self, root):
        self.root, self.ledger, self.seed = root, root / "splits.json", 0

    def add(self, name, seconds=60, offset=0.0, **columns):
        self.seed += 1
        frame, path = rig(seconds, seed=self.seed), self.root / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.assign(x=frame.x + offset, **columns).to_csv(path, index=False)
        return self

    def corpus(self, **settings):
        settings = IngestSettings(sensors=["p*", "x"], commands=["u*"], poses=["x"], **settings)
        return ingest_logs([self.root / "data"], settings, self.root)

    def placed(self):
        record_placement(self.corpus(), SplitSettings(), self.ledger)
        return place(self.corpus(), SplitSettings(), read_ledger(self.ledger))

    def parts_with(self, name):
        parts = self.placed().subsets
        return {part for part in SUBSETS if any(name in e.source for e in parts[part].episodes)}


@pytest.fixture
def lab(tmp_path):
    return Rig(tmp_path)


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("auto", {"2026-03-14", "2023-11-14", "b"}),
        ("folder", {"a", "b"}),
        ("none", {""}),
        ({"a": "spring"}, {"spring", "2023-11-14", "b"}),
    ],
)
def test_a_mounting_comes_from_a_date_a_folder_or_a_declaration(lab, by, expected):
    lab.add("a/run_20260314.csv", 5).add("b/plain.csv", 5).add(
        "b/stamped.csv", 5, time=lambda f: f.time + 1.7e9
    )
    assert set(lab.corpus(mounting=by).mountings) == expected


def test_a_log_without_a_day_is_named_when_days_are_asked_for(lab):
    with pytest.raises(InputError, match=r"data/log\.csv has no date"):
        lab.add("log.csv", 5).corpus(mounting="day")


@pytest.mark.parametrize(("days", "seconds"), [(2, 90), (3, 14), (12, 30), (20, 8)])
def test_every_mounting_is_trained_on_though_each_is_one_run(lab, days, seconds):
    for day in range(days):
        lab.add(f"day{day}/log.csv", seconds)
    parts = lab.placed().subsets
    assert len(parts["train"].mountings) == days
    assert 0.08 <= parts["sealed"].duration_s / (days * seconds) <= 0.17


def test_the_seal_takes_runs_of_different_mountings_and_leaves_each_its_last(lab):
    for day, count in enumerate([1, 1, 4, 4, 20]):
        for number in range(count):
            lab.add(f"day{day}/{number}.csv", 10)
    sealed = lab.placed().subsets["sealed"]
    assert sorted(each.mounting for each in sealed.episodes) == ["day2", "day3", "day4"]


@pytest.mark.slow
def test_a_real_arm_is_trained_on_every_day_and_every_motion(tmp_path):
    shutil.copytree(shared("rigs/pneumatic-arm/healthy"), tmp_path / "data")
    settings = IngestSettings(sensors=["p*", "x", "y", "z"], commands=["u*"], rate_hz=30)
    corpus = ingest_logs([tmp_path / "data"], settings, tmp_path)

    def motions(part):
        return {tuple(np.nanmax(each.commands, axis=0).round()) for each in part.episodes}

    for seed in range(3):
        parts = place(corpus, SplitSettings(seed=seed), None).subsets
        assert set(parts["train"].mountings) == set(corpus.mountings)
        assert motions(parts["train"]) == motions(corpus)
        assert len(parts["sealed"].mountings) == len(parts["sealed"].episodes) == 2


def test_a_new_mountings_first_log_is_trained_on_and_its_others_go_by_lot(lab):
    lab.add("log.csv", 150).placed()
    for day in range(20):
        for number in range(3):
            lab.add(f"day{day}/{number}.csv", 2)
    assert lab.parts_with("/0.csv") == {"train"}
    assert lab.parts_with("day") == {"train", "sealed"}
    assert lab.add("long/log.csv", 150).parts_with("long") == {"train", "sealed"}


def test_a_seal_that_waits_takes_a_new_mountings_first_log_last(lab):
    lab.add("log.csv", 150).placed()
    write_ledger(read_ledger(lab.ledger).rotated(15.0), lab.ledger)
    corpus = lab.add("day/0.csv", 15).corpus()
    assert place(corpus, SplitSettings(), read_ledger(lab.ledger)).subsets["sealed"].mountings == ("day",)
    lab.add("day/1.csv", 15)
    assert (lab.parts_with("day/0"), lab.parts_with("day/1")) == ({"train"}, {"sealed"})


def test_a_mounting_that_a_released_ledger_held_out_is_trained_on_and_leaves_the_zero(lab):
    corpus = lab.add("a/log.csv").add("b/log.csv").add("vouched/log.csv").corpus()
    logs = [
        {"digest": each.origin.digest, "name": each.source, "spans": [[0, 3000, name]]}
        for each, name in zip(corpus.episodes, ["validation", "train", "validation"], strict=True)
    ]
    lab.ledger.write_text(json.dumps({"version": 1, "method": "runs", "logs": logs}))
    parts = lab.placed().subsets
    assert (set(parts["train"].mountings), parts["train"].frame) == ({"a", "b"}, "b")
    assert [each.source for each in parts["validation"].episodes] == ["data/vouched/log.csv"]


def test_the_gates_own_stretches_only_train_and_vouched_runs_only_score(lab):
    before = lab.add("log.csv", 150).placed().subsets
    for number in range(4):
        lab.add(f"vouched/{number}.csv", 100)
    after = lab.placed().subsets
    grown = {name: part.ticks - before[name].ticks for name, part in after.items()}
    assert grown == {"train": 0, "validation": 10_000, "sealed": 10_000, "reference": 0}
    assert not after["reference"].episodes
    for number in range(30):
        lab.add(f"gate-judged/{number}.csv", 2).add(f"false-alarms/{number}/log.csv", 2)
    assert lab.parts_with("gate-judged") == {"train"}
    assert lab.parts_with("false-alarms") == {"train", "sealed"}
    placed = lab.placed()
    assert placed.stock.reserve_s == 0
    assert {each.source for each in placed.subsets["reference"].episodes} == {"data/log.csv"}
    assert placed.subsets["reference"].ticks == before["train"].ticks


def test_a_seal_that_waits_takes_nothing_that_only_the_gate_has_judged(lab):
    lab.add("log.csv", 150).placed()
    corpus, ledger = lab.add("gate-judged/a.csv", 100).corpus(), read_ledger(lab.ledger).rotated(15.0)
    assert place(corpus, SplitSettings(), ledger).stock.sealed_s == 0


def test_mountings_are_brought_to_one_zero(lab):
    true = {"a": 0.0, "b": 0.5, "c": -2.0, "d": 0.0, "e": 0.03}
    for name, offset in true.items():
        lab.add(f"{name}/log.csv", 90 if name == "a" else 60, offset)
    parts = lab.placed().subsets
    offsets = mounting_offsets(parts)
    assert parts["train"].frame == "a"
    for name, offset in true.items():
        assert offsets.get(name, np.zeros(3)) == pytest.approx([0, 0, offset], abs=1e-3)
    for episode in lab.corpus().episodes:
        p1, p2, x = aligned(episode, offsets, parts["train"]).sensors.T
        assert abs(np.mean(x - p1 + p2)) < 1e-3
