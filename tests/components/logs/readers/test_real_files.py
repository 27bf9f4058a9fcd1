"""Files that instruments wrote, each checked against a second reading of its bytes."""

import csv
import sqlite3
import struct
from pathlib import Path

import nptdms
import numpy as np
import openpyxl
import pytest
from rosbags.highlevel import AnyReader
from scipy.io import loadmat

from softgate.components.logs.folders import find_logs
from softgate.components.logs.ingest.inspect import inspect_log
from softgate.components.logs.settings import Hints
from softgate.edge.errors import InputError
from tests.components.logs.rigs import columns_of, ingest, shared


def cells(rows, columns):
    """As (columns, rows) numbers."""
    return np.array([[float(row[c]) if c < len(row) and row[c] else np.nan for row in rows] for c in columns])


def text(first, last, columns, delimiter=",", spelled=lambda line: line):
    def read(path):
        lines = path.read_text("latin-1").splitlines()[first:last]
        return cells(list(csv.reader(map(spelled, lines), delimiter=delimiter)), columns)

    return read


def vicon(path):
    return [*text(5, 11, range(2, 28))(path), *text(17, None, range(2, 14))(path)]


def workbook(path):
    return cells(list(openpyxl.load_workbook(path).active.values)[5:], range(2, 8))


def labview(path):
    return [
        channel[:]
        for group in nptdms.TdmsFile.read(path).groups()
        for channel in group.channels()
        if len(channel)
    ]


def commented(path):
    values = text(23, None, (1, 2, 3), "\t")(path)
    values[:, [0, 7, 8]] = np.nan
    return values


def trials(path):
    stored = loadmat(path, simplify_cells=True)
    return [np.concatenate([each[key] for each in (*stored["train"], stored["val"])]) for key in "tyu"]


def ungrouped(line):
    return line.replace(".", "", line.count(".") - 3)


# Each file's columns, rate and episodes.
READ = {
    "excel/tab_text_named_xls.xls": (text(0, None, range(3), "\t"), 10, 1),
    "excel/vicon_markers.xlsx": (workbook, 100, 1),
    "labview/continued_interleaved.tdms": (labview, None, 1),
    "labview/cooling_tower_pump.tdms": (labview, 5000, 1),
    "labview/daqmx_linear_voltage_2ch.tdms": (labview, 1000, 1),
    "labview/leak_prusa_semicolon.csv": (text(0, None, range(3), ";", ungrouped), 10, 1),
    "labview/short.lvm": (text(23, None, (1, 2), "\t", lambda line: line.replace(",", ".")), 25_600, 1),
    "labview/with_comments.lvm": (commented, 1.25, 2),
    "labview/with_empty_fields.lvm": (text(23, None, range(1, 8), "\t"), 1000, 1),
    "matlab/koopman_trials_v5.mat": (trials, 100, 10),
    "motive/headerless_soft_tentacle.csv": (text(0, None, range(17)), 240, 1),
    "motive/v1.23_unlabeled_markers.csv": (text(7, None, range(2, 56)), 360, 1),
    "serial/mpu6050.csv": (text(1, None, range(7)), 17.8, 1),
    "vicon/nexus_two_sections.csv": (vicon, 300, 1),
}
REFUSED = {
    "motive/v1.23_no_channels.csv": "frames and times alone",
    "ros1/example-unsorted-chunks.bag": "topics of text",
    "ros1/no-messages.bag": "no messages",
    "ros2/mcap_talker/talker.mcap": "topics of text",
    "ros2/sqlite3_talker/talker.db3": "topics of text",
}
TURTLES = "ros1/example-bz2.bag"
CDR = ("ros2/sqlite3_cdr_test/cdr_test_0.db3", "ros2/mcap_cdr_test/cdr_test_0.mcap")


def test_no_sample_is_left_untested():
    folder = shared("logs")
    names = {path.relative_to(folder).as_posix() for path in find_logs([folder])}
    written = {name for name in names if not name.startswith(("licences", "awkward"))}  # the last are made up
    assert written == {*READ, *REFUSED, TURTLES, *CDR}


@pytest.mark.parametrize("name", READ)
def test_every_value_is_the_files_own(name):
    path, (truth, rate_hz, episodes) = shared(f"logs/{name}"), READ[name]
    for read, true in zip(columns_of(path).values(), truth(path), strict=True):
        np.testing.assert_allclose(read, true, rtol=1e-14)
    found = inspect_log([path]).main
    assert (found.rate_hz, found.episodes) == (rate_hz, episodes)


@pytest.mark.parametrize("name", ["Digital_Input", "big_endian", "raw1", "raw_timestamps"])
def test_the_tdms_files_that_come_with_nptdms(name):
    path = Path(nptdms.__file__).parent / "test" / "data" / f"{name}.tdms"
    for read, true in zip(columns_of(path).values(), labview(path), strict=True):
        np.testing.assert_allclose(read, true, rtol=1e-12)


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_without_channels_says_so(name):
    with pytest.raises(InputError, match=f"no numeric channels .*{REFUSED[name]}"):
        inspect_log([shared(f"logs/{name}")])


def test_the_turtles_poses_and_transforms():
    path = shared(f"logs/{TURTLES}")
    with AnyReader([path]) as bag:
        poses = [
            struct.unpack("<5f", data) for each, _, data in bag.messages() if each.topic == "/turtle1/pose"
        ]
    read = columns_of(path)
    np.testing.assert_array_equal(
        [read[f"/turtle1/pose/{key}"] for key in ("x", "y", "theta")], np.transpose(poses)[:3]
    )
    np.testing.assert_array_equal(read["/tf/world/turtle1/translation/x"], read["/turtle1/pose/x"])
    corpus = ingest(path, sensors=["/turtle2/pose/*"], commands=["/turtle2/cmd_vel/*/z"])
    assert (corpus.rate_hz, len(corpus.episodes), round(corpus.duration_s)) == (62.5, 1, 22)


def test_both_ros_2_storages_hold_the_same_test_messages():
    db3, mcap = (shared(f"logs/{name}") for name in CDR)
    np.testing.assert_equal(columns_of(db3), columns_of(mcap))
    stored = sqlite3.connect(f"{db3.as_uri()}?immutable=1", uri=True).execute(
        "SELECT data FROM messages WHERE topic_id=1"
    )
    values = [struct.unpack_from("<i", data, 28)[0] for (data,) in stored]
    assert columns_of(db3)["/test_topic/int32_value"].tolist() == values == [123] * 3


def test_the_trunks_two_files_are_joined_on_their_counter():
    folder = shared("trunk/split-files")
    commands, readings = (np.loadtxt(path, delimiter=",", skiprows=1) for path in sorted(folder.iterdir()))
    corpus = ingest(folder, sensors=["x*", "y*", "z*"], rate_hz=100)
    (episode,) = corpus.episodes
    np.testing.assert_array_equal(episode.sensors, readings[:, 1:10])
    np.testing.assert_array_equal(episode.commands, np.r_[commands[:, 1:], np.full((1, 6), np.nan)])
    assert "joined on ID" in corpus.notes[0]


@pytest.mark.parametrize(("name", "samples"), [("healthy_a", 23), ("changed_rig", 6)])
def test_the_trunks_delay_is_seen(name, samples):
    found = inspect_log([shared(f"trunk/{name}.csv")], Hints(rate_hz=100), sensors=["phi*"])
    assert 100 * found.delay[0] == pytest.approx(samples, abs=2)


def test_commands_at_one_frequency_show_no_delay():
    assert inspect_log([shared("trunk/split-files")], Hints(rate_hz=100)).delay is None
