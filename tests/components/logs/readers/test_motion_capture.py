"""C3D, TRC and Qualisys TSV."""

import c3d
import numpy as np
import pytest

from softgate.edge.errors import InputError
from tests.components.logs.readers.reading import K, P, U, assert_reads, blanked, contents, rate_of, written

LOST = [20, 21]
XYZ = np.c_[P, U, P + U]


def marker(name, lost=()):
    return {name + axis: blanked(XYZ[:, k], lost) for k, axis in enumerate("XYZ")}


def cells(k, lost=None):
    return "\t".join([lost] * 3 if lost is not None and k in LOST else map(str, XYZ[k]))


@pytest.mark.filterwarnings("ignore")
def test_c3d_gives_markers_and_faster_analog_channels(tmp_path):
    writer, analog = c3d.Writer(point_rate=50, analog_rate=200), np.arange(720.0).reshape(3, -1)
    for k in K:
        points = np.array([[*XYZ[k], 0, 0], [*XYZ[k], -1 if k in LOST else 0, 0]], np.float32)
        writer.add_frames([(points, analog[:, 4 * k : 4 * k + 4])])
    writer.set_point_labels(["base", "tip"])
    writer.set_analog_labels(["p", "p", "u"])
    with (path := tmp_path / "log").open("wb") as file:
        writer.write(file)
    read = assert_reads(
        path, marker("base.") | marker("tip.", LOST), {"p": analog[0], "p #2": analog[1], "u": analog[2]}
    )
    assert list(map(rate_of, read.tables)) == [50, 200]
    path.write_bytes(path.read_bytes()[:-1024])
    assert "of its 60 frames" in contents(path).notes[0]


@pytest.mark.filterwarnings("ignore")
def test_c3d_frames_go_on_past_a_count_that_has_run_out(tmp_path, monkeypatch):
    writer = c3d.Writer(point_rate=50)
    for k in K:
        writer.add_frames([(np.array([[*XYZ[k], 0, 0]], np.float32), np.empty((0, 0)))])
    writer.set_point_labels(["tip"])
    with (path := tmp_path / "log").open("wb") as file:
        writer.write(file)
    monkeypatch.setattr(c3d.Reader, "last_frame", property(lambda _: np.uint16(65_535)))
    assert not assert_reads(path, marker("tip.")).notes


def test_trc_names_its_markers_and_undoes_rounded_time(tmp_path):
    head = [
        "PathFileType\t4\t(X/Y/Z)\trun.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits",
        "120.00\t120.00\t60\t2\tm",
        "Frame#\tTime\tbase\t\t\ttip\t\t\t",
        "\t\tX1\tY1\tZ1\tX2\tY2\tZ2\t",
    ]
    rows = [f"{k + 1}\t{k / 120:.3f}\t{cells(k, '')}\t{cells(k)}\t" for k in K]
    (table,) = assert_reads(
        written(tmp_path, [*head, *rows[:9], "  ", *rows[9:]], "\r\n"), marker("base.", LOST) | marker("tip.")
    ).tables
    assert (rate_of(table), table.units["tip.Z"]) == (120, "m")


def qualisys(folder, kind, names, rows):
    head = ["FILE_VERSION\t2.0.0", "NO_OF_FRAMES\t60", "FREQUENCY\t100", f"DATA_INCLUDED\t{kind}"]
    return written(folder, [*head, "EVENT\tstart\t3\t0.02", *names, *rows])


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("headed", [False, True])
@pytest.mark.parametrize("kind", ["3D", "6D", "ANALOG"])
def test_qualisys_with_or_without_its_column_header_and_time(tmp_path, kind, headed, timed):
    parts = ["Roll", "Pitch", "Yaw", "Residual", *(f"Rot[{k}]" for k in range(9))]
    if kind == "3D":
        key, expected = "MARKER_NAMES", marker("a ") | marker("b ", LOST)
        header, rows = list(expected), [f"{cells(k)}\t{cells(k, '0.000')}" for k in K]
    elif kind == "6D":
        key, expected = "BODY_NAMES", marker("a ") | {f"a {part}": K * 0 + 1 for part in parts}
        expected |= marker("b ", LOST) | {f"b {part}": blanked(K * 0 + 1, LOST) for part in parts}
        header = [name for body in "ab" for name in (f"{body} X", "Y", "Z", *parts, "")]
        rest = [f"\t1\t1\t1\t{-1 if k in LOST else 1}" + "\t1" * 9 for k in K]
        rows = [f"{cells(k)}{rest[0]}\t\t{cells(k)}{rest[k]}\t" for k in K]
    else:
        key, expected = "CHANNEL_NAMES", {"a": P, "b": K * 0}
        header, rows = list(expected), [f"{P[k]}\t0" for k in K]
    if timed:
        header, expected = ["Frame", "Time", *header], {"Frame": K + 1} | expected
        rows = [f"{k + 1}\t{k / 100:.5f}\t{rows[k]}" for k in K]
    path = qualisys(tmp_path, kind, [f"{key}\ta\tb", *["\t".join(header)] * headed], rows)
    assert rate_of(assert_reads(path, expected).tables[0]) == 100


def test_qualisys_rows_that_its_names_do_not_fit_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"3 cells.*Write column header"):
        contents(qualisys(tmp_path, "3D", ["MARKER_NAMES\ta\tb"], map(cells, K)))
