import json

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.folders import find_logs
from softgate.components.logs.ingest.channels import match
from softgate.components.logs.ingest.corpus import read_episodes
from softgate.components.logs.ingest.inspect import inspect_log
from softgate.components.logs.settings import Hints
from softgate.edge.errors import InputError
from tests.components.logs.rigs import ingest, ingest_frame, rig, save, shared


def test_find_logs_leaves_out_notes_and_hidden_files(tmp_path):
    logs = ["a.csv", "day 2/a.csv", "day 2/readme_test.csv", "z"]
    for name in [*logs, "README", "notes.txt", "day 2/setup.md", ".DS_Store", ".git/config"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "day 2" / "up").symlink_to(tmp_path)
    assert find_logs([tmp_path, tmp_path / "z"]) == [tmp_path / name for name in logs]


def test_a_missing_path_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="absent does not exist"):
        find_logs([tmp_path / "absent"])
    with pytest.raises(InputError, match="holds no logs"):
        find_logs([tmp_path])


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("p*", ["p2", "p1"]),
        ("P*", ["P1"]),
        ("Q*", ["q[0]", "q[1]"]),
        ("q[0]", ["q[0]"]),
        ("q[*]", ["q[0]", "q[1]"]),
    ],
)
def test_patterns_heed_case_first(pattern, found):
    assert match(pattern, ["p2", "P1", "p1", "q[0]", "q[1]"]) == found


def test_values_are_exact_and_in_file_order(tmp_path):
    frame = rig(4)
    corpus = ingest_frame(tmp_path, frame, sensors=["x", "p*"])
    assert (corpus.sensors, corpus.commands, corpus.rate_hz) == (("p1", "p2", "x"), ("u1", "u2"), 50)
    (episode,) = corpus.episodes
    assert episode.source == "log.csv"
    np.testing.assert_array_equal(episode.sensors, frame[["p1", "p2", "x"]])
    np.testing.assert_array_equal(episode.commands, frame[["u1", "u2"]])


def test_logs_may_differ_in_format_column_order_and_case(tmp_path):
    frame = rig(2)
    save(tmp_path, a=frame)
    frame.iloc[:, ::-1].rename(columns=str.upper).to_parquet(tmp_path / "b.csv")
    first, second = ingest(tmp_path).episodes
    np.testing.assert_array_equal(first.sensors, second.sensors)


def test_a_star_leaves_out_time_and_episode_labels(tmp_path):
    frame = rig(2)[["time", "p1"]].assign(trial=1)
    corpus = ingest_frame(tmp_path, frame, sensors=["*"], commands=[], episode="trial")
    assert corpus.sensors == ("p1",)
    assert corpus.episodes[0].commands.shape == (100, 0)


@pytest.mark.parametrize("marked_by", ["label", "restart", "both"])
def test_one_second_episodes_in_one_file(tmp_path, marked_by):
    frame = rig(300, rate_hz=10).assign(trial=lambda f: [f"trial {k // 10}" for k in f.index])
    frame = frame.drop(columns="time") if marked_by == "label" else frame.assign(time=frame.index % 10 / 10)
    corpus = ingest_frame(tmp_path, frame, rate_hz=10, episode=None if marked_by == "restart" else "trial")
    assert [len(episode) for episode in corpus.episodes] == [10] * 300


def test_a_command_logged_on_change_holds_across_a_hole(tmp_path):
    frame = rig(6).assign(u1=lambda f: np.where(f.index == 0, 7.0, np.nan)).drop(range(100, 200))
    assert ingest_frame(tmp_path, frame).episodes[1].commands[0, 0] == 7


def test_sentinels_are_declared_and_left_in(tmp_path):
    corpus = ingest_frame(tmp_path, rig(2).assign(x=-999), sentinels={"p*": [-1], "*": [-999]})
    assert corpus.sentinels == ((-999, -1), (-999, -1), (-999,))
    assert np.all(corpus.episodes[0].sensors[:, 2] == -999)


@pytest.mark.parametrize(
    ("second", "settings", "message"),
    [
        (rig(2), {"sensors": ["q*"]}, r"a\.csv: the sensor 'q\*' matches no column.*time, u1, u2, p1"),
        (rig(2), {"commands": ["u*", "p1"]}, "p1 would be both sensor and command.*time, u1"),
        (rig(2), {"time": "clock"}, "time column 'clock' is missing"),
        (rig(2), {"sentinels": {"q": [0]}}, r"ingest\.sentinels: 'q' matches none of p1, p2, x"),
        (rig(2).drop(columns="p2"), {}, r"b\.csv: the column p2 is missing, which a\.csv has"),
        (rig(2).assign(p3=0), {}, r"a\.csv: the column p3 is missing, which b\.csv has"),
        (rig(2).drop(columns="time"), {}, r"b\.csv has no column .* for time.*--rate"),
        (rig(2, rate_hz=100), {}, r"a\.csv is logged at 50 Hz and b\.csv at 100 Hz.*--rate"),
        (rig(2).assign(stamp=lambda f: 3 * f.time), {}, "both 'time' and 'stamp' look like time"),
    ],
)
def test_refusals(tmp_path, second, settings, message):
    save(tmp_path, a=rig(2), b=second)
    with pytest.raises(InputError, match=message):
        ingest(tmp_path, **settings)


def test_replay_takes_exact_names_in_the_order_given_and_drops_no_row(tmp_path):
    frame = rig(2).drop(columns="time").assign(remark="fine")
    frame.loc[10, :] = np.nan
    save(tmp_path, log=frame)
    (episode,) = read_episodes(tmp_path / "log.csv", ["x", "p1"], ["u2"], 50)
    np.testing.assert_array_equal(episode.sensors, frame[["x", "p1"]])
    with pytest.raises(InputError, match=r"sensor column 'p\*' is missing"):
        read_episodes(tmp_path / "log.csv", ["p*"], [], 50)


def test_inspection_is_strict_json(tmp_path):
    columns = {"t": [0, 0.5, 1, 1.5], "a": [1, np.inf, np.nan, -2], "b": np.nan, "phase": "hold"}
    save(tmp_path, log=pd.DataFrame(columns))
    assert json.loads(json.dumps(inspect_log([tmp_path / "log.csv"]).to_json(), allow_nan=False)) == {
        "rows": 4,
        "rate_hz": 2,
        "duration_s": 2,
        "channels": {"a": {"min": -2, "max": 1, "missing": 2}, "b": {"min": None, "max": None, "missing": 4}},
    }


def test_inspection_does_not_hide_text_among_numbers(tmp_path):
    (tmp_path / "log.csv").write_text("a,b\n1,2\n3,oops\n5,6\n")
    with pytest.raises(InputError, match="line 3, column 'b'"):
        inspect_log([tmp_path / "log.csv"])


def test_the_trunk_log():
    path = shared("trunk/healthy_a.csv")
    summary = inspect_log([path]).main
    assert (summary.rows, summary.rate_hz, summary.duration_s) == (15001, None, None)
    assert summary.channels["u1"].missing == 1
    assert inspect_log([path], Hints(rate_hz=100)).main.duration_s == 150.01
    (episode,) = read_episodes(path, ["x3", "z1"], ["u6"], 100)
    truth = np.genfromtxt(path, delimiter=",", names=True)
    np.testing.assert_array_equal(episode.sensors.T, [truth["x3"], truth["z1"]])
    np.testing.assert_array_equal(episode.commands[:, 0], truth["u6"])
