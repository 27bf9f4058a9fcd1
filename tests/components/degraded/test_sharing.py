from pathlib import Path

import pytest

from softgate.components.degraded.sharing import record_in_use, record_runs, share_runs
from softgate.components.logs.ledger import read_ledger, write_ledger
from softgate.components.logs.placement import place, record_placement
from softgate.components.logs.settings import SplitSettings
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
    return names(shared), place(corpus, SplitSettings(), read_ledger(path)).parts


def names(shared):
    return {Path(run.episodes[0].source).stem: part for part, runs in shared.items() for run in runs}


def test_the_first_run_of_each_kind_is_scored_the_second_trains_and_the_third_is_sealed(tmp_path):
    new = HEALTHY | logs(1, 2, 3) | logs(4, name="slow")
    parts, _ = record(tmp_path, new, leak("leak*"), {"files": "slow*", "kind": "delay"})
    assert parts == {"leak1": "validation", "leak2": "train", "leak3": "sealed", "slow4": "validation"}
    assert [log.name for log in read_ledger(tmp_path / "splits.json").logs] == ["data/good.csv"]


def test_neither_new_logs_nor_new_names_nor_corrected_labels_move_a_run(tmp_path):
    before, _ = record(tmp_path, HEALTHY | logs(7, 8, 9), leak("leak*"))
    (tmp_path / "data/leak9.csv").rename(tmp_path / "data/leak0.csv")
    after, _ = record(tmp_path, logs(1, 2, 3, 4, 5), {"files": "leak*", "kind": "occlusion", "end_s": 0.8})
    assert [after[name] for name in ("leak7", "leak8", "leak0")] == [before[f"leak{n}"] for n in (7, 8, 9)]
    assert sorted(after.values()) == ["calibration", *["sealed"] * 2, *["train"] * 3, *["validation"] * 2]


def test_a_retired_seals_runs_train_and_the_next_new_run_is_sealed(tmp_path):
    record(tmp_path, HEALTHY | logs(1, 2, 3), leak("leak*"))
    write_ledger(read_ledger(tmp_path / "splits.json").rotated(6.0), tmp_path / "splits.json")
    parts, _ = record(tmp_path, logs(4), leak("leak*"))
    assert (parts["leak3"], parts["leak4"]) == ("train", "sealed")


def test_runs_that_were_shared_out_but_not_recorded_stay_where_they_are(tmp_path):
    record(tmp_path, HEALTHY)
    _, runs = labelled(tmp_path, logs(2, 3), leak("leak*"))
    record_in_use(share_runs(runs, read_ledger(tmp_path / "splits.json"))[0], tmp_path / "splits.json")
    parts, _ = record(tmp_path, logs(1), leak("leak*"))
    assert parts == {"leak2": "validation", "leak3": "train", "leak1": "sealed"}


@pytest.fixture
def placed_as_healthy(tmp_path):
    _, healthy = record(tmp_path, {f"run{seed:02}": rig(10, seed=seed) for seed in range(20)})
    return healthy, [Path(episode.source).name for episode in healthy["train"].episodes[:3]]


def test_a_log_that_is_labelled_later_leaves_the_healthy_parts_and_is_not_sealed(tmp_path, placed_as_healthy):
    before, trained = placed_as_healthy
    parts, after = record(tmp_path, {}, *map(leak, trained))
    assert sorted(parts.values()) == ["train", "train", "validation"]
    assert rows_of(after["train"]) == rows_of(before["train"])[3 * 500 :]
    assert all(
        rows_of(after[name]) == rows_of(before[name]) for name in ("calibration", "validation", "sealed")
    )


def test_an_edited_log_that_was_trained_on_is_not_sealed(tmp_path):
    record(tmp_path, HEALTHY | logs(1, 3), leak("leak*"))
    parts, _ = record(
        tmp_path, logs(2) | {"leak1": rig(1, seed=1)[:-1], "leak3": rig(1, seed=3)[:-1]}, leak("leak*")
    )
    assert parts["leak3"] == "train"
