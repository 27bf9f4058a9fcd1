"""Each instrument's format, on files made here."""

import sqlite3
from datetime import datetime, timedelta

import h5py
import numpy as np
import openpyxl
import pytest
from rosbags.rosbag1 import Writer as Ros1Writer
from rosbags.rosbag2 import CompressionFormat, CompressionMode
from scipy.io import savemat

from softgate.components.logs.ingest.inspect import inspect_log
from softgate.edge.errors import InputError
from tests.components.logs.rigs import columns_of, ingest, rig, save
from tests.components.logs.writers import EPOCH_NS, Bag, json_mcap, mat73, tdms

FRAME = rig(4).drop(columns="row")
CHANNELS = list(FRAME.columns[1:])
EPOCH_S = EPOCH_NS / 1e9
K = np.arange(200)


def as_bag(ros1=False):
    bag = Bag(ros1)
    for name in CHANNELS:
        for time, value in zip(FRAME.time, FRAME[name], strict=True):
            bag.add_value(name, time, value)
    return bag


def as_workbook(path, sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def as_lvm(path):
    head = "LabVIEW Measurement\t\nSeparator\tTab\nDecimal_Separator\t,\n***End_of_Header***\n\n"
    body = FRAME.rename(columns={"time": "X_Value"}).to_csv(sep="\t", decimal=",", index=False)
    path.write_text(f"{head}Channels\t5\n***End_of_Header***\n{body}")


ARRAYS = {name: FRAME[name].to_numpy() for name in FRAME}
WRITERS = {
    "parquet": FRAME.to_parquet,
    "mcap": lambda path: as_bag().save_mcap(path),
    "mcap lz4": lambda path: as_bag().save_mcap(path, "LZ4", 2000),
    "db3": lambda path: as_bag().save(path),
    "db3 zstd": lambda path: as_bag().save(path, (CompressionMode.FILE, CompressionFormat.ZSTD)),
    "db3 zstd messages": lambda path: as_bag().save(path, (CompressionMode.MESSAGE, CompressionFormat.ZSTD)),
    "ros1": lambda path: as_bag(True).save(path),
    "ros1 lz4": lambda path: as_bag(True).save(path, (Ros1Writer.CompressionFormat.LZ4,)),
    "mat": lambda path: savemat(path, ARRAYS, appendmat=False),
    "mat struct": lambda path: savemat(path, {"log": ARRAYS}, appendmat=False, do_compression=True),
    "mat v7.3": lambda path: mat73(path, {"log": ARRAYS}),
    "tdms": lambda path: tdms(path, {"rig": ARRAYS}, segments=7),
    "tdms waveform": lambda path: tdms(
        path, {"rig": {n: (ARRAYS[n], {"wf_increment": 0.02}) for n in CHANNELS}}
    ),
    "lvm": as_lvm,
}


@pytest.mark.parametrize("form", WRITERS)
def test_one_log_ingests_to_the_same_arrays_in_every_format(tmp_path, form):
    save(tmp_path / "text", log=FRAME)
    (tmp_path / "other").mkdir()
    WRITERS[form](tmp_path / "other" / "log.dat")  # the name says nothing of the format
    text, other = (ingest(tmp_path / each, sensors=["p*", "x*"]) for each in ("text", "other"))
    assert [name.removesuffix("/data") for name in other.sensors + other.commands] == [
        "p1",
        "p2",
        "x",
        "u1",
        "u2",
    ]
    assert (other.rate_hz, len(other.episodes)) == (50, 1)
    np.testing.assert_array_equal(other.episodes[0].sensors, text.episodes[0].sensors)
    np.testing.assert_array_equal(other.episodes[0].commands, text.episodes[0].commands)


@pytest.mark.parametrize("form", [form for form in WRITERS if not form.startswith("db3")])
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, form):
    WRITERS[form](path := tmp_path / "log.dat")
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for place in random.integers(8, len(whole), 6):
        for content in (whole[:place], whole[:place] + bytes(40) + whole[place + 40 :]):
            path.write_bytes(content)
            try:
                outcome = inspect_log([path]).main.rows <= 201
            except InputError as error:
                outcome = "log.dat" in str(error)
            assert outcome


@pytest.mark.parametrize("ros1", [True, False])
def test_header_stamps_are_preferred_to_a_bursty_arrival(tmp_path, ros1):
    bag = Bag(ros1)
    for k in K:
        bag.add_pressure("/p", 0.04 * (k // 4 + 1) + 1e-5 * k, EPOCH_S + k / 100, k + 1)
    bag.save(tmp_path / "bag")
    corpus = ingest(tmp_path, sensors=["/p/fluid*"], commands=[])
    assert (corpus.rate_hz, corpus.episodes[0].sensors[:, 0].tolist()) == (100, (K + 1).tolist())


@pytest.mark.parametrize("pace", [1.0, 0.5])
def test_an_unstamped_command_meets_stamps_in_simulated_time(tmp_path, pace):
    bag = Bag()
    for k in K:
        bag.add_pressure("/p", k / 100 / pace, 5 + k / 100, k + 1)
    bag.add_value("/u", 0.0, 1)
    bag.add_value("/u", 1.5 / pace, 2)
    bag.save_mcap(tmp_path / "bag")
    (episode,) = ingest(tmp_path, sensors=["/p/fluid*"], commands=["/u*"]).episodes
    assert np.flatnonzero(~np.isnan(episode.commands)).tolist() == [0, 150]


def test_stamps_that_were_never_set_give_way_to_arrival(tmp_path):
    bag = Bag()
    for k in K:
        bag.add_pressure("/p", k / 100, 7.0, k)
    found = inspect_log([bag.save_mcap(tmp_path / "bag")])
    assert (found.main.rate_hz, found.main.time) == (100, "arrival time")
    assert "stamps of /p are unset or do not advance" in found.notes[0]


def test_joints_keep_their_names_when_their_order_changes(tmp_path):
    bag, none = Bag(), np.array([])
    for k, (names, angles) in enumerate([(["a", "b"], [1.0, 2.0]), (["b", "a"], [4.0, 3.0]), (["a"], [5.0])]):
        fields = {"name": names, "position": np.array(angles), "velocity": none, "effort": none}
        bag.add("/joints", k, bag.make("sensor_msgs/JointState", header=bag.header(0), **fields))
    read = columns_of(bag.save_mcap(tmp_path / "bag"))
    np.testing.assert_equal(read, {"/joints/position/a": [1, 3, 5], "/joints/position/b": [2, 4, np.nan]})


def test_an_old_db3_gives_its_standard_types_and_names_the_rest(tmp_path):
    bag = Bag()
    bag.define("lab/Valve", "float32 duty")
    bag.add("/valve", 0, bag.make("lab/Valve", duty=0.5))
    bag.add_value("/p", 0, 3)
    (path,) = bag.save(tmp_path / "bag").glob("*.db3")
    assert columns_of(path) == {"/p/data": [3], "/valve/duty": [0.5]}
    with sqlite3.connect(path) as database:
        database.execute("DROP TABLE message_definitions")
    found = inspect_log([path.with_name("metadata.yaml")])
    assert list(found.channels) == ["/p/data"]
    assert "lab/msg/Valve, which the file does not define" in found.notes[0]
    path.with_name(f"{path.name}-wal").write_bytes(b"pages")
    with pytest.raises(InputError, match="never closed"):
        inspect_log([path.parent])


@pytest.mark.parametrize(("compression", "chunk_size"), [("NONE", 1 << 20), ("ZSTD", 2000), ("LZ4", 2000)])
def test_an_mcap_without_its_tail_gives_what_was_written(tmp_path, compression, chunk_size):
    path = as_bag().save_mcap(tmp_path / "bag", compression, chunk_size)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    values = columns_of(path)["p1/data"]
    assert 80 < len(values) < 200
    np.testing.assert_array_equal(values, FRAME.p1[: len(values)])
    assert "not closed" in inspect_log([path]).notes[0]


def test_mcap_in_json_is_read_and_in_protobuf_is_refused(tmp_path):
    messages = [{"tip": {"x": k}, "q": [k, 2], "mode": "a"} for k in range(2)]
    read = columns_of(json_mcap(tmp_path / "a", messages))
    np.testing.assert_equal(read, {"/rig/tip/x": [0, 1], "/rig/q[0]": [0, 1], "/rig/q[1]": [2, 2]})
    with pytest.raises(InputError, match=r"no numeric channels .*encoded as protobuf"):
        inspect_log([json_mcap(tmp_path / "b", messages, "protobuf")])


def trial(rows, width=2):
    return {
        "t": K[:rows] / 10,
        "u": K[:rows] + 0.5,
        "y": np.arange(rows * width, dtype=float).reshape(rows, -1),
    }


def as_v5(value):
    if isinstance(value, list):
        cells = np.empty(len(value), object)
        cells[:] = [as_v5(each) for each in value]
        return cells
    if isinstance(value, tuple):
        return np.array([tuple(each.values()) for each in value], [(key, object) for key in value[0]])
    return {key: as_v5(each) for key, each in value.items()} if isinstance(value, dict) else value


MATLAB = {
    "cells of structs": ({"train": [trial(30), trial(40)], "val": [trial(20)], "by": "me"}, [20, 30, 40]),
    "one trial": ({"train": [trial(30)]}, [30]),
    "a struct array": ({"runs": (trial(30), trial(40))}, [30, 40]),
    "a cell for each variable": ({key: [trial(30)[key], trial(40)[key]] for key in "tuy"}, [30, 40]),
    "channels in rows": (trial(30) | {"y": trial(30)["y"].T}, [30]),
}


@pytest.mark.parametrize("version", [5, 7.3])
@pytest.mark.parametrize("layout", MATLAB)
def test_matlab_trials_become_episodes(tmp_path, layout, version):
    variables, lengths = MATLAB[layout]
    savemat(tmp_path / "log.mat", as_v5(variables)) if version == 5 else mat73(
        tmp_path / "log.mat", variables
    )
    corpus = ingest(tmp_path, sensors=["y*"], commands=["u"])
    assert (corpus.sensors, corpus.rate_hz) == (("y[0]", "y[1]"), 10)
    assert sorted(map(len, corpus.episodes)) == lengths
    for episode in corpus.episodes:
        np.testing.assert_array_equal(episode.sensors, trial(len(episode))["y"])


def test_matlab_structs_with_their_own_clocks_are_joined(tmp_path):
    savemat(
        tmp_path / "log.mat",
        {"left": {"t": K / 100, "p": K + 1}, "right": {"t": K[::2] / 100, "p": K[::2] + 1}},
    )
    (episode,) = ingest(tmp_path, sensors=["left.p", "right.p"], commands=[]).episodes
    np.testing.assert_array_equal(episode.sensors.T, [K + 1, np.where(K % 2, np.nan, K + 1)])


def test_hdf5_links_to_other_files_are_not_followed(tmp_path):
    with h5py.File(tmp_path / "secret", "w") as secret, h5py.File(tmp_path / "log", "w") as log:
        secret["s"], log["p"], log["linked"] = K, K, h5py.ExternalLink(tmp_path / "secret", "s")
        log.create_dataset("raw", (8,), "u1", external=[(tmp_path / "secret", 0, 8)])
    assert list(columns_of(tmp_path / "log")) == ["p"]


def waveform(values, step, start="2024-01-01T00:00:00"):
    return values, {"wf_increment": step, "wf_start_time": np.datetime64(start, "us")}


def test_tdms_groups_are_joined_if_they_ran_together_and_are_trials_if_not(tmp_path):
    tdms(tmp_path / "log", {"a": {"p": waveform(K + 1.0, 0.01)}, "b": {"p": waveform(K[:100] + 1.0, 0.02)}})
    (episode,) = ingest(tmp_path, sensors=["a:p", "b:p"], commands=[]).episodes
    np.testing.assert_array_equal(episode.sensors[::2, 1], K[:100] + 1)
    later = waveform(K[:50] + 1.0, 0.01, "2024-01-01T00:05:00")
    tdms(tmp_path / "log", {"a": {"p": waveform(K + 1.0, 0.01)}, "b": {"p": later}})
    assert list(map(len, ingest(tmp_path, sensors=["p"], commands=[]).episodes)) == [200, 50]


def test_tdms_scales_are_applied_or_the_channel_is_left_out(tmp_path):
    def scale(number, kind, **values):
        own = {f"NI_Scale[{number}]_{kind}_{key}": value for key, value in values.items()}
        return {f"NI_Scale[{number}]_Scale_Type": kind, "NI_Scaling_Status": "unscaled", **own}

    squares = {"Coefficients_Size": 3, "Coefficients[0]": 1.0, "Coefficients[1]": 0.0, "Coefficients[2]": 2.0}
    chain = scale(0, "Linear", Slope=0.5, Y_Intercept=1.0) | scale(1, "Polynomial", Input_Source=0, **squares)
    stamps = np.datetime64("2024-01-01", "us") + K * np.timedelta64(10, "ms")
    raw = K.astype(np.int16)
    channels = {
        "Time": stamps,
        "p": (raw, chain),
        "T": (raw, scale(0, "TwoPoint")),
        "note": np.array(["a"] * 200),
    }
    found = inspect_log([tdms(tmp_path / "log", {"rig": channels}, 3)])
    assert (list(found.channels), found.channels["p"].max, found.main.rate_hz) == (
        ["p"],
        1 + 2 * 100.5**2,
        100,
    )
    assert "T needs NI's TwoPoint scaling" in found.notes[0]


def test_lvm_segments_go_on_in_time_and_columns_may_have_their_own_clocks(tmp_path):
    def segment(second):
        rows = "".join(f",{10 * second + k},{k if k < 5 else ''}\n" for k in range(10))
        head = f"Channels,2\nDate,2024/01/02\nTime,10:00:0{second}.0\nX0,0,0\nDelta_X,0.1,0.2\n"
        return f"{head}***End_of_Header***\nX_Value,p,q,Comment\n{rows}\n"

    start = "LabVIEW Measurement,\nSeparator,Comma\n***End_of_Header***\n\n"
    (tmp_path / "log").write_text(start + "".join(map(segment, range(3))))
    found = inspect_log([tmp_path / "log"])
    assert [(each.rows, each.rate_hz, each.episodes) for each in found.streams] == [(30, 10, 1), (15, 5, 1)]
    rows = "".join(f"{k / 10},{k},{k / 5 if k < 5 else ''},{k if k < 5 else ''}\n" for k in range(10))
    (tmp_path / "log").write_text(f"{start}***End_of_Header***\nX_Value,p,X_Value,q,Comment\n{rows}")
    assert [(each.rows, each.rate_hz) for each in inspect_log([tmp_path / "log"]).streams] == [
        (10, 10),
        (5, 5),
    ]


def test_motive_names_that_occur_twice_are_kept_apart(tmp_path):
    head = (
        "Format Version,1.21,Capture Frame Rate,360.000000,Export Frame Rate,360.000000,Length Units,Meters\n\n"
        ",,Rigid Body,Rigid Body,Rigid Body Marker,Marker,Marker\n,,tip,tip,tip:M1,tip:M1,tip:M1\n,,1,1,2,3,4\n"
        ",,Rotation,Position,Position,Position,Position\nFrame,Time,X,X,X,X,X\n"
    )
    (tmp_path / "take").write_text(
        head + "".join(f"{k},{k / 360:.3f},1,2,3,{'' if k == 9 else 4},5\n" for k in K)
    )
    found = inspect_log([tmp_path / "take"])
    assert {name: (each.max, each.missing) for name, each in found.channels.items()} == {
        "tip.Rotation.X": (1, 0),
        "tip.Position.X": (2, 0),
        "Rigid Body Marker tip:M1.Position.X": (3, 0),
        "tip:M1.Position.X": (4, 1),
        "tip:M1.Position.X #2": (5, 0),
    }
    assert (found.main.rate_hz, found.channels["tip.Position.X"].unit) == (360, "m")


def test_vicon_sections_share_the_cameras_frames(tmp_path):
    devices = "".join(f"{11 + k // 3},{k % 3},{k + 1}\n" for k in range(30))
    markers = "".join(f"{11 + k},0,{k + 1},,\n" for k in range(10))
    (tmp_path / "take").write_text(
        "Events\n100\nSubject,Context,Name,Time (s)\nA,Left,Strike,1.5\n\n"
        f"Devices\n300\n,,DAQ\nFrame,Sub Frame,p\n,,V\n{devices}\n"
        f"Trajectories\n100\n,,A:tip,,\nFrame,Sub Frame,X,Y,Z\n,,mm,mm,mm\n{markers}"
    )
    (episode,) = ingest(tmp_path, sensors=["DAQ.p", "A:tip.X"], commands=[], rate_hz=100).episodes
    assert episode.sensors[:10].tolist() == [[3 * k + 1, k + 1] for k in range(10)]


def test_a_workbook_gives_its_sheets_of_numbers(tmp_path):
    start = datetime(2024, 1, 2, 23, 59, 59)
    rows = [[start + timedelta(seconds=k / 10), 1.125, f"{k},5"] for k in range(30)]
    sheets = {"About": [["Rig 3"], ["by hand"]], "Run": [["Pressure test"], [], ["Time", "p", "q"], *rows]}
    found = inspect_log([as_workbook(tmp_path / "log", sheets)])
    assert (found.main.rate_hz, found.channels["p"].max, found.channels["q"].max) == (10, 1.125, 29.5)
    rows[7][1] = "oops"
    with pytest.raises(InputError, match="sheet 'Run', line 11, column 'p'"):
        inspect_log([as_workbook(tmp_path / "log", sheets)])


CAPTURE = [f"{(2**32 - 400_000 + 5000 * k) % 2**32},{k + 1},0.{k % 9}" for k in range(200)]


@pytest.mark.parametrize("start", [[CAPTURE[0][6:]], ["0.3"], ["\xe0\xfc\x01Soft arm v2, ready", ""]])
def test_a_raw_serial_capture(tmp_path, start):
    lines = [
        *start,
        *CAPTURE[1:50],
        "valve 2: stuck?",
        *CAPTURE[50:190],
        "WARN,low,battery",
        *CAPTURE[190:],
        "9999,2",
    ]
    (tmp_path / "capture").write_bytes("\r\n".join(lines).encode("latin-1"))
    corpus = ingest(tmp_path, sensors=["column2"], commands=[])
    assert (corpus.rate_hz, corpus.episodes[0].sensors[:, 0].tolist()) == (200, list(range(2, 201)))
    assert "wraps of the counter 'column1' that are undone: 1" in "".join(corpus.notes)


@pytest.mark.parametrize(
    "line",
    [
        "millis:{ms},p:{k},x:0.5",
        "t_ms={ms} p={k} x=0.5",
        "10:00:0{s:.3f} -> p: {k} kPa, x: 0.5",
        ">millis:{ms}\n>p:{k}\n>x:0.5",
    ],
)
def test_a_capture_of_labelled_values(tmp_path, line):
    lines = [line.format(ms=10 * k, s=k / 100, k=k) for k in K]
    (tmp_path / "capture").write_text("\n".join(["Ready", *lines[:90], "battery: 3.7", *lines[90:], "p:1"]))
    found = inspect_log([tmp_path / "capture"])
    assert (found.main.rows, found.main.rate_hz) == (200, 100)
    assert {name: each.max for name, each in found.channels.items()} == {"p": 199, "x": 0.5}


def test_a_label_before_each_row_is_no_clock(tmp_path):
    (tmp_path / "capture").write_text("ready\n" + "a/g:\t1\t2\n" * 9)
    assert list(inspect_log([tmp_path / "capture"]).channels) == ["column2", "column3"]


def test_a_terminals_stamps_serve_as_time(tmp_path):
    (tmp_path / "capture").write_text(
        "".join(["10:00:00.000 -> p,x\n", *(f"10:00:0{k / 100:.3f} -> {k},2\n" for k in K)])
    )
    found = inspect_log([tmp_path / "capture"])
    assert (found.main.rate_hz, list(found.channels)) == (100, ["p", "x"])
