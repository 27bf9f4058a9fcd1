"""`rostopic echo -p`, whose header describes only the first message."""

import csv

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.ingest.inspect import inspect_log
from softgate.edge.errors import InputError
from tests.components.logs.writers import AWKWARD, EPOCH_NS, seconds_of, tables_in, values_in

K = list(range(30))
HEADER = "header.seq header.stamp header.frame_id"


def ns(k):
    return EPOCH_NS + round(k * 10**7)


def echoed(folder, fields, rows, end="\n"):
    lines = ["%time," + ",".join(f"field.{name}" for name in fields.split())]
    (folder / "log.csv").write_text("\n".join(lines + [",".join(map(str, row)) for row in rows]) + end)
    return tables_in(folder / "log.csv")


def test_two_frames_in_one_file_are_two_streams():
    path = AWKWARD / "rostopic_tf_two_frames.csv"
    found, name = inspect_log([path]), "field.transforms.w.{}.transform.translation.x".format
    assert [(s.rows, s.rate_hz, list(s.channels)) for s in found.streams] == [
        (150, 2.5, [name("base")]),
        (600, 10, [name("tip")]),
    ]
    assert values_in(tables_in(path)[0])[name("tip")][1] == 102.24


@pytest.mark.parametrize("form", [{"sep": ";"}, {"sep": "\t"}, {"quoting": csv.QUOTE_ALL}])
def test_two_frames_stay_apart_in_a_file_that_was_saved_again(tmp_path, form):
    pd.read_csv(AWKWARD / "rostopic_tf_two_frames.csv").to_csv(tmp_path / "log.csv", index=False, **form)
    found = inspect_log([tmp_path / "log.csv"])
    assert sorted((s.rows, s.rate_hz) for s in found.streams) == [(150, 2.5), (600, 10)]


@pytest.mark.parametrize("end", ["\n", ""])
def test_rows_hold_any_number_of_transforms_in_any_order(tmp_path, end):
    fields = " ".join(f"transforms0.{name}" for name in f"{HEADER} child_frame_id transform.x".split())
    tip, base = ([[k, ns(k), "/w", child, sign * k] for k in K] for child, sign in (("tip", 1), ("base", -1)))
    rows = [[ns(k + 1), *(tip[k], tip[k] + base[k], base[k] + tip[k])[k % 3]] for k in K]
    tables, _ = echoed(tmp_path, fields, rows, end)
    assert values_in(tables) == {
        "field.transforms.w.base.transform.x": [-k for k in K if k % 3],
        "field.transforms.w.tip.transform.x": K,
    }
    np.testing.assert_allclose(seconds_of(tables["field.transforms.w.tip"]), np.divide(K, 100), atol=1e-5)


def test_joints_in_a_constant_order_keep_the_headers_names(tmp_path):
    rows = [[ns(k), k, ns(k), "", "a", "b", k, -k] for k in K]
    tables, notes = echoed(tmp_path, f"{HEADER} name0 name1 position0 position1", rows)
    assert (tables[""].numbers("field.position0").tolist(), tables[""].stamps.source) == (K, "header.stamp")
    assert "field.name0 is a, field.name1 is b" in notes


def test_joints_that_change_places_go_by_their_names(tmp_path):
    rows = [[ns(k), k, ns(k), "", *(["b", "a", -k, k] if k % 3 else ["a", "b", k, -k])] for k in K]
    tables, _ = echoed(tmp_path, f"{HEADER} name0 name1 position0 position1", rows)
    assert values_in(tables) == {"field.position.a": K, "field.position.b": [-k for k in K]}


@pytest.mark.parametrize(
    ("cells", "arrays"),
    [(1, ["position"]), (2, ["position", "velocity"]), (3, ["position", "velocity", "effort"])],
)
def test_a_second_publishers_rows_have_a_length_of_their_own(tmp_path, cells, arrays):
    rows = []
    for k in K:
        rows.append([ns(k), k, ns(k), "", "a", "b", k, -k, 1, 2])
        rows.append([ns(k + 0.3), k, ns(k - 40), "", "grip", *range(k, k + cells)])
    tables, _ = echoed(tmp_path, f"{HEADER} name0 name1 position0 position1 velocity0 velocity1", rows)
    arm, grip = tables.values()
    assert (arm.numbers("field.position.a").tolist(), len(arm.names)) == (K, 4)
    assert values_in({"": grip}) == {
        f"field.{name}.grip": [k + n for k in K] for n, name in enumerate(arrays)
    }
    np.testing.assert_allclose(seconds_of(grip) - seconds_of(arm), 0.003, atol=1e-5)


def test_a_model_that_is_spawned_later_shifts_no_column(tmp_path):
    rows = [[ns(k), "arm", k, 1, -k] if k < 10 else [ns(k), "box", "arm", 7, 8, k, 1, 9, -k] for k in K]
    values = values_in(echoed(tmp_path, "name0 pose0.position.x pose0.position.y twist0.linear.x", rows)[0])
    assert (values["field.pose.arm.position.x"], values["field.twist.arm.linear.x"]) == (K, [-k for k in K])
    np.testing.assert_equal(values["field.pose.box.position.y"], [np.nan] * 10 + [8] * 20)


def test_markers_go_by_their_ids(tmp_path):
    fields = " ".join(f"markers{n}.{name}" for n in (0, 1) for name in ("header.stamp", "id", "pose.x"))
    tip, base = ([[ns(k), number, number * k] for k in K] for number in (1, 4))
    rows = [[ns(k), *(tip[k] + base[k], base[k] + tip[k], base[k])[k % 3]] for k in K]
    np.testing.assert_equal(
        values_in(echoed(tmp_path, fields, rows)[0]),
        {
            "field.markers.1.pose.x": [np.nan if k % 3 == 2 else k for k in K],
            "field.markers.4.pose.x": [4 * k for k in K],
        },
    )


def test_sensors_that_share_a_topic_go_by_their_frames(tmp_path):
    rows = [[ns(k), k, ns(k), ("left", "right")[k % 2], k] for k in K]
    tables, _ = echoed(tmp_path, f"{HEADER} range", rows)
    assert values_in(tables) == {"field.left.range": K[::2], "field.right.range": K[1::2]}


def test_a_frame_that_is_renamed_leaves_one_table_with_its_text(tmp_path):
    rows = [[ns(k), k, ns(k), "map" if k else "", k, "warm"] for k in K]
    tables, notes = echoed(tmp_path, f"{HEADER} range phase", rows)
    assert (tables[""].names, len(tables[""])) == (("field.range", "field.phase"), 30)
    assert "several frames in turn" in notes


def test_no_stamp_count_or_id_is_a_channel(tmp_path):
    rows = [[ns(k), k, ns(k), 3, k] for k in K]
    tables, _ = echoed(tmp_path, "poses0.header.seq poses0.header.stamp poses0.id poses0.x", rows)
    assert values_in(tables) == {"field.poses0.x": K}


def test_two_signals_that_nothing_tells_apart_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"log\.csv: the topic jumps to and fro"):
        echoed(tmp_path, "data", [[ns(k), k / 100 + 9 * (k % 2)] for k in K])


def test_a_row_that_fits_no_lengths_of_the_arrays_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 3: the row has 4 cells and the header 5"):
        echoed(tmp_path, "p0 p1 q0 q1", [[ns(0), 1, 2, 3, 4], [ns(1), 1, 2, 3]])


def test_a_lone_array_may_change_its_length(tmp_path):
    (tmp_path / "log.csv").write_text(f"%time,field0\n{ns(0)},1\n{ns(1)},2,3\n")
    np.testing.assert_equal(
        values_in(tables_in(tmp_path / "log.csv")[0]), {"field0": [1, 2], "field1": [np.nan, 3]}
    )
