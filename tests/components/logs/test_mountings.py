import numpy as np
import pytest

from softgate.components.logs.aligning import aligned, mounting_offsets
from softgate.components.logs.ingest import ingest_logs
from softgate.components.logs.ledger import read_ledger
from softgate.components.logs.mountings import lack_of_mountings
from softgate.components.logs.placement import place, record_placement
from softgate.components.logs.settings import IngestSettings, SplitSettings
from softgate.edge.errors import InputError
from tests.components.logs.rigs import rig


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
        return {
            part for part, own in self.placed().parts.items() if any(name in e.source for e in own.episodes)
        }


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


@pytest.mark.parametrize("days", [2, 3, 12])
def test_no_mounting_is_both_trained_on_and_held_out(lab, days):
    for day in range(days):
        lab.add(f"day{day}/log.csv", 90 if days < 10 else 30)
    parts = lab.placed().parts
    for name in ("calibration", "validation", "sealed"):
        assert parts[name].episodes
        assert set(parts[name].mountings).isdisjoint(parts["train"].mountings)
    assert parts["train"].frame in parts["train"].mountings
    assert parts["train"].ticks >= 0.5 * lab.corpus().ticks
    assert lack_of_mountings(parts["train"], parts["calibration"]) is None


def test_one_mounting_is_warned_of_until_a_second_is_held_out(lab):
    parts = lab.add("log.csv", 150).placed().parts
    assert "only one mounting" in lack_of_mountings(parts["train"], parts["calibration"])
    assert lab.add("2026-05-02.csv", 100).parts_with("2026") == {"calibration", "validation"}
    parts = lab.placed().parts
    assert lack_of_mountings(parts["train"], parts["calibration"]) is None
    assert "train" not in lab.add("2026-05-02_b.csv", 100).parts_with("2026")
    assert lab.add("more.csv", 100).parts_with("more") == {"train"}


def test_a_day_of_short_files_is_held_out_and_short_files_still_train(lab):
    lab.add("first/log.csv", 150).placed()
    for number in range(30):
        lab.add(f"second/{number}.csv", 2)
    assert lab.parts_with("second") == {"calibration", "validation"}
    before = lab.placed().parts["train"].duration_s
    for number in range(30):
        lab.add(f"first/{number}.csv", 2)
    assert lab.placed().parts["train"].duration_s - before > 40


def test_folders_that_hold_other_kinds_of_operation_are_all_trained_on(lab):
    lab.add("steps/log.csv", 100).add("high/log.csv", 100, u1=5.0, u2=lambda f: 5 + f.time / 1000)
    parts = lab.placed().parts
    assert set(parts["train"].mountings) == {"steps", "high"}
    assert "differ too much" in lack_of_mountings(parts["train"], parts["calibration"])


def test_the_gates_own_stretches_only_train_and_vouched_runs_only_score(lab):
    before = lab.add("log.csv", 150).placed()
    assert not before.reference.episodes
    for number in range(4):
        lab.add(f"vouched/{number}.csv", 100)
    vouched = lab.placed().parts
    assert [vouched[part].ticks - before.parts[part].ticks for part in vouched] == [0, 0, 10_000, 10_000]
    for number in range(8):
        lab.add(f"gate-judged/{number}.csv", 20).add(f"false-alarms/{number}/log.csv", 20)
    assert lab.parts_with("gate-judged") == {"train"}
    assert "train" not in lab.parts_with("false-alarms")
    reference = lab.placed().reference
    assert {each.source for each in reference.episodes} == {"data/log.csv"}
    assert reference.ticks == before.parts["calibration"].ticks + before.parts["validation"].ticks


def test_a_seal_that_waits_takes_nothing_that_only_the_gate_has_judged(lab):
    lab.add("log.csv", 150).placed()
    corpus, ledger = lab.add("gate-judged/a.csv", 100).corpus(), read_ledger(lab.ledger).rotated(15.0)
    assert place(corpus, SplitSettings(), ledger).stock.sealed_s == 0


def test_mountings_are_brought_to_one_zero(lab):
    true = {"a": 0.0, "b": 0.5, "c": -2.0, "d": 0.0, "e": 0.03}
    for name, offset in true.items():
        lab.add(f"{name}/log.csv", 90 if name == "a" else 60, offset)
    parts = lab.placed().parts
    offsets = mounting_offsets(parts)
    assert parts["train"].frame == "a"
    for name, offset in true.items():
        assert offsets.get(name, np.zeros(3)) == pytest.approx([0, 0, offset], abs=1e-3)
    for episode in lab.corpus().episodes:
        p1, p2, x = aligned(episode, offsets, parts["train"]).sensors.T
        assert abs(np.mean(x - p1 + p2)) < 1e-3
