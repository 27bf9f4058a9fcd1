from pathlib import Path

import pytest

from softgate.components.degraded.split import record_in_use, record_runs, share_runs
from softgate.components.logs.settings import SplitSettings
from softgate.components.logs.split.assign import place, record_placement
from softgate.components.logs.split.ledger import read_ledger, write_ledger
from tests.components.degraded.projects import labelled, leak, rows_of
from tests.components.logs.rigs import rig

HEALTHY = {"good": rig(60)}


def logs(*numbers, name="leak"):
    return {f"{name}{number}": rig(1, seed=number) for number in numbers}


def record(root, new, *labels):
    """As a run of the flow does. Returns each degraded log's part, and the healthy parts."""
    corpus, runs = labelled(root, new, *labels, ingest={"rate_hz": 50})
    path = root / "splits.json"
    unrecorded = share_runs(runs, place(corpus, SplitSettings(), read_ledger(path)).ledger)[0]
    record_placement(corpus, SplitSettings(), path)
    record_runs(runs, path)
    shared = share_runs(runs, read_ledger(path))[0]
    assert names(shared) == names(unrecorded)
    assert record_runs(runs, path) == 0
    return names(shared), place(corpus, SplitSettings(), read_ledger(path)).subsets


def names(shared):
    return {Path(run.episodes[0].source).stem: part for part, runs in shared.items() for run in runs}


def test_three_runs_of_each_kind_are_open_and_the_fourth_is_sealed(tmp_path):
    new = HEALTHY | logs(1, 2, 3, 4) | logs(5, 6, 7, name="dry")
    parts, _ = record(tmp_path, new, leak("leak*"), {"files": "dry*", "kind": "dry"})
    assert [parts[f"leak{n}"] for n in (1, 2, 3, 4)] == [*["train"] * 3, "sealed"]
    assert [parts[f"dry{n}"] for n in (5, 6, 7)] == ["train"] * 3
    assert [log.name for log in read_ledger(tmp_path / "splits.json").logs] == ["data/good.csv"]


def test_neither_new_logs_nor_new_names_nor_corrected_labels_move_a_run(tmp_path):
    before, _ = record(tmp_path, HEALTHY | logs(6, 7, 8, 9), leak("leak*"))
    (tmp_path / "data/leak9.csv").rename(tmp_path / "data/leak0.csv")
    after, _ = record(tmp_path, logs(1, 2, 3, 4), {"files": "leak*", "kind": "occlusion", "end_s": 0.8})
    assert [after[name] for name in ("leak7", "leak8", "leak0")] == [before[f"leak{n}"] for n in (7, 8, 9)]
    assert sorted(after.values()) == [*["sealed"] * 2, *["train"] * 6]


def test_recorded_places_hold_whatever_the_turns_and_are_not_entered_again(tmp_path):
    record(tmp_path, HEALTHY)
    _, runs = labelled(tmp_path, logs(1, 2, 3), leak("leak*"))
    record_in_use(
        {"validation": runs[:1], "calibration": runs[1:2], "sealed": runs[2:]}, tmp_path / "splits.json"
    )
    parts, _ = record(tmp_path, logs(4), leak("leak*"))
    assert parts == {"leak1": "train", "leak2": "train", "leak3": "sealed", "leak4": "train"}
    entries = read_ledger(tmp_path / "splits.json").degraded
    assert [log.spans[0][2] for log in entries] == ["validation", "calibration", "sealed", "train"]


def test_a_retired_seals_runs_train_and_the_next_new_run_is_sealed(tmp_path):
    record(tmp_path, HEALTHY | logs(1, 2, 3, 4), leak("leak*"))
    write_ledger(read_ledger(tmp_path / "splits.json").rotated(6.0), tmp_path / "splits.json")
    parts, _ = record(tmp_path, logs(5), leak("leak*"))
    assert (parts["leak4"], parts["leak5"]) == ("train", "sealed")


def test_runs_that_were_shared_out_but_not_recorded_stay_where_they_are(tmp_path):
    record(tmp_path, HEALTHY)
    _, runs = labelled(tmp_path, logs(2, 3, 4), leak("leak*"))
    record_in_use(share_runs(runs, read_ledger(tmp_path / "splits.json"))[0], tmp_path / "splits.json")
    parts, _ = record(tmp_path, logs(1), leak("leak*"))
    assert parts == {"leak2": "train", "leak3": "train", "leak4": "train", "leak1": "sealed"}


@pytest.fixture
def placed_as_healthy(tmp_path):
    _, healthy = record(tmp_path, {f"run{seed:02}": rig(10, seed=seed) for seed in range(20)})
    return healthy, [Path(episode.source).name for episode in healthy["train"].episodes[:4]]


def test_a_log_that_is_labelled_later_leaves_the_healthy_parts_and_is_not_sealed(tmp_path, placed_as_healthy):
    before, trained = placed_as_healthy
    parts, after = record(tmp_path, {}, *map(leak, trained))
    assert sorted(parts.values()) == ["train"] * 4
    assert rows_of(after["train"]) == rows_of(before["train"])[4 * 500 :]
    assert rows_of(after["sealed"]) == rows_of(before["sealed"])


def test_an_edited_log_that_was_trained_on_is_not_sealed(tmp_path):
    record(tmp_path, HEALTHY | logs(1, 4), leak("leak*"))
    parts, _ = record(
        tmp_path, logs(2, 3) | {"leak1": rig(1, seed=1)[:-1], "leak4": rig(1, seed=4)[:-1]}, leak("leak*")
    )
    assert parts["leak4"] == "train"
