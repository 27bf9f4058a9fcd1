"""Files that could pass for something else."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from softgate.components.logs.ingest.inspect import inspect_log
from softgate.edge.errors import InputError
from tests.components.logs.rigs import ingest, save

K = np.arange(600)
LVM = "LabVIEW Measurement\n***End_of_Header***\nDelta_X\t1.0\t1.0\n***End_of_Header***\nX_Value\tTime\tp\n"


def inspected(folder, head, row):
    (folder / "log").write_text(head + "".join(f"{row(k)}\n" for k in K))
    return inspect_log([folder / "log"])


@pytest.mark.parametrize(
    ("head", "row", "rate_hz", "highest"),
    [
        ("time,p,open\n", lambda k: f'{k / 100:.3f},101.436,"1,2"', 100, {"p": 101.436, "open": 1.2}),
        (LVM, lambda k: f"\t{k / 100}\t{k}", 100, {"p": 599}),
        ("Time,P,F\nmin,kPa,N\n", lambda k: f"{k / 600},1,2", 10, {"P": 1, "F": 2}),
        ("Time,P\n", lambda k: f"5/31/2024 14:{k // 60:02},1", 1, {"P": 1}),
        ("Time,P,F\nms,barg,kgf\n", lambda k: f"{10 * k},1,2", 100, {"P": 1, "F": 2}),
        ("Rate,Gain,Offset\n100,2,0\n\ntime,p,q\n", lambda k: f"{k / 100},1,2", 100, {"p": 1, "q": 2}),
        ("", lambda k: f"millis:{10 * k} a:1\nb:2 c:3", 100, {"a": 1, "b": 2, "c": 3}),
        ("", lambda k: f"P: 0.11 kPa  T: 20.{k % 2} C", None, {"P": 0.11, "T": 20.1}),
        ("", lambda k: f"{10 * k},0.11,0.22;", 100, {"column2": 0.11, "column3": 0.22}),
        ("time,p,note\n", lambda k: f"{k / 100},{k}" + ",valve" * int(k == 9), 100, {"p": 599}),
    ],
)
def test_they_are_read_for_what_they_are(tmp_path, head, row, rate_hz, highest):
    found = inspected(tmp_path, head, row)
    assert (found.main.rows, found.main.rate_hz) == (600, rate_hz)
    assert {name: each.max for name, each in found.channels.items()} == highest


def test_dots_that_may_be_thousands_marks_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"dots in 'p'.*--decimal"):
        inspected(tmp_path, "ms;p\n", lambda k: f"{10 * k};{700 + k:_}".replace("_", "."))


def test_nameless_rows_that_take_turns_are_two_signals(tmp_path):
    found = inspected(tmp_path, "", lambda k: f"{'AG'[k % 2]},{5 * k},{1.5 + k % 2}")
    assert (found.main.rows, found.main.rate_hz) == (300, 100)
    assert {name: each.max for name, each in found.channels.items()} == {"A.column3": 1.5, "G.column3": 2.5}


@pytest.mark.parametrize("start", [0, 1.7e9])
def test_commands_that_seldom_change_keep_their_unit(tmp_path, start):
    save(
        tmp_path,
        obs=pd.DataFrame({"time": start + K / 100, "p": K}),
        cmd=pd.DataFrame({"time": start + 2.5 * K[:3], "u": K[:3]}),
    )
    (episode,) = ingest(tmp_path, sensors=["p"]).episodes
    assert np.flatnonzero(~np.isnan(episode.commands)).tolist() == [0, 250, 500]


def test_each_files_own_row_numbers_are_no_shared_counter(tmp_path):
    fast, slow = (
        pd.DataFrame({"index": K, "time": 1.7e9 + K / 200, "p": K}),
        pd.DataFrame({"index": K, "time": K / 30, "x": K}),
    )
    save(tmp_path, a=fast, b=slow[:90])
    with pytest.raises(InputError, match="cannot be joined"):
        ingest(tmp_path, commands=[])


def test_a_stream_that_arrives_late_is_sorted_in(tmp_path):
    late = pd.DataFrame({"time": K[:150] / 30 + 0.5, "x": K[:150] + 1})
    rows = pd.concat(
        [
            pd.DataFrame({"time": K / 100, "p": K + 1, "arrived": K / 100}),
            late.assign(arrived=late.time + 0.06),
        ]
    )
    save(tmp_path, log=rows.sort_values("arrived").drop(columns="arrived"))
    (episode,) = ingest(tmp_path, commands=[]).episodes
    assert episode.sensors[:, 0].tolist() == (K + 1).tolist()


def test_a_vector_of_gains_does_not_turn_trials_into_channels(tmp_path):
    cells = np.empty(3, object)
    cells[:] = [K / 100] * 3
    savemat(tmp_path / "log.mat", {"t": cells, "y": cells, "gains": np.ones(3)})
    assert list(map(len, ingest(tmp_path, sensors=["y*"], commands=[]).episodes)) == [600] * 3
