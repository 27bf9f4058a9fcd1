"""Cells that stand for no reading are missing, and readings that look like them are not."""

import numpy as np
import pandas as pd
import pytest

from softgate.edge.errors import InputError
from tests.components.logs.rigs import ingest, ingest_frame, rig

K = np.arange(500)
LOST = (K >= 200) & (K < 210)
POINT = pd.DataFrame(
    {"time": K / 50, "p": 90 + np.cos(K / 7)}
    | {axis: 30 + np.sin(K / 20 + n) for n, axis in enumerate("xyz")}
)


def read(folder, frame, **settings):
    return ingest_frame(folder, frame, **{"sensors": ["p", "x", "y", "z"], "commands": []} | settings)


def missing(corpus):
    blank = np.isnan(corpus.episodes[0].sensors)
    assert not blank[~LOST].any()
    return "".join(name for name, own in zip(corpus.sensors, blank[LOST].T, strict=True) if own.all())


@pytest.mark.parametrize(
    "word", ["ovf", "Bad", "Bad Input", "#DIV/0!", "-1.#IND", "---", "OL", "No Data", "Fehler"]
)
def test_words(tmp_path, word):
    corpus = read(tmp_path, POINT.assign(p=POINT.p.astype(object).mask(LOST, word)))
    assert (missing(corpus), corpus.notes) == (
        "p",
        (f"log.csv: cells that count as missing in p, since they say {word!r}: 10",),
    )


@pytest.mark.parametrize(
    "code", [-3.697314e28, 9.9e37, 3.4028235e38, -999, -999.25, -9999.9, 32767, 65535, 2**31 - 1, 1e9]
)
def test_codes_are_missing_and_the_gate_is_told_of_them(tmp_path, code):
    corpus = read(tmp_path, POINT.assign(p=POINT.p.mask(LOST, code)))
    assert (missing(corpus), corpus.sentinels[0]) == ("p", (code,))


@pytest.mark.parametrize(
    "values", [np.minimum(30_000 + 10 * K, 32767), 65535 * (K // 20 % 2), 1e22 * (2 + np.sin(K))]
)
def test_saturation_a_switch_and_large_readings_are_no_codes(tmp_path, values):
    np.testing.assert_array_equal(read(tmp_path, POINT.assign(p=values)).episodes[0].sensors[:, 0], values)


@pytest.mark.parametrize(
    "names", [["Fx", "Fy", "Fz"], ["wrench.force.x", "wrench.force.y"], ["motor1", "motor2"]]
)
def test_forces_that_fall_to_zero_are_no_lost_marker(tmp_path, names):
    frame = POINT.assign(**{name: POINT.x.mask(LOST, 0.0) for name in names})
    assert missing(read(tmp_path, frame, sensors=names)) == ""


def test_one_axis_of_a_lost_marker(tmp_path):
    frame = POINT.assign(**{axis: POINT[axis].mask(LOST, 0.0) for axis in "xyz"})
    assert missing(read(tmp_path, frame, sensors=["p", "z"])) == "z"


def test_a_lost_marker(tmp_path):
    corpus = read(tmp_path, POINT.assign(**{axis: POINT[axis].mask(LOST, 0.0) for axis in "xyz"}))
    assert (missing(corpus), corpus.sentinels) == ("xyz", ((), (0,), (0,), (0,)))


@pytest.mark.parametrize(
    "path", [np.maximum(np.sin(K / 20), 0), (K // 50 % 2) * 7.0], ids=["rests at home", "steps"]
)
def test_a_point_that_goes_to_the_origin_is_not_lost(tmp_path, path):
    assert missing(read(tmp_path, POINT.assign(x=path, y=2 * path, z=-path))) == ""


@pytest.mark.parametrize(
    ("flag", "good", "bad", "blank"),
    [
        ("Residual", 0.3, -1, "xyz"),
        ("tracked", True, False, "xyz"),
        ("is_occluded", 0, 1, "xyz"),
        ("p_valid", 1, 0, "p"),
        ("p.Quality", 192, 24, "p"),
        ("x status", "Good", "Bad_NoCommunication", "x"),
        ("state", "running", "fault", ""),
        ("residual", -0.3, -1, ""),
        ("status", 1, 0, ""),
        ("Valid", "Y", "N", "pxyz"),
        ("p_detected", 1, 0, ""),
    ],
)
def test_flags(tmp_path, flag, good, bad, blank):
    assert missing(read(tmp_path, POINT.assign(**{flag: np.where(LOST, bad, good)}))) == blank


@pytest.mark.parametrize("time", ["zeros", "goes on", "none"])
def test_unused_rows_at_the_end(tmp_path, time):
    frame = POINT.mask(np.broadcast_to(K[:, None] >= 400, POINT.shape), 0.0)
    frame = {"zeros": frame, "goes on": frame.assign(time=POINT.time), "none": frame.drop(columns="time")}[
        time
    ]
    corpus = read(tmp_path, frame, rate_hz=50)
    np.testing.assert_array_equal(corpus.episodes[0].sensors, POINT.iloc[:400, 1:])
    assert corpus.notes == ("log.csv: unused rows of zeros at the end that are left out: 100",)


def test_a_robot_that_comes_to_rest_at_zero_keeps_its_rows(tmp_path):
    frame = rig(10)[["time", "u1"]].assign(p1=np.maximum(300 - K, 0) / 100, u1=lambda f: f.u1 * (K < 250))
    assert ingest_frame(tmp_path, frame, sensors=["p1"]).ticks == 500


def test_units_in_cells_are_brought_to_one(tmp_path):
    cells = [f"{value} Pa" if value < 1000 else f"{value / 1000} kPa" for value in 900 + K]
    np.testing.assert_allclose(
        read(tmp_path, POINT.assign(p=cells)).episodes[0].sensors[:, 0], 0.9 + K / 1000
    )
    with pytest.raises(InputError, match="line 3, column 'p': it is in psi, and most cells are in kPa"):
        read(tmp_path, POINT.assign(p=np.where(K == 1, "2 psi", "3 kPa")))


@pytest.mark.parametrize(
    "shape",
    [
        '"[{}, {}]"',
        "[{}, {}]",
        "({}, {})",
        "[{} {}]",
        "{{{};{}}}",
        '"array([{}, {}], dtype=float32)"',
        "\"array('d', [{}, {}])\"",
        '"[np.float64({}), np.float64({})]"',
    ],
)
def test_lists_in_cells(tmp_path, shape):
    (tmp_path / "log.csv").write_text(
        "time,q,u\n" + "".join(f"{k / 50},{shape.format(k + 0.5, -k)},7\n" for k in K)
    )
    corpus = ingest(tmp_path, sensors=["q*"])
    assert (corpus.sensors, corpus.episodes[0].sensors.T.tolist()) == (
        ("q[0]", "q[1]"),
        [(K + 0.5).tolist(), (-K).tolist()],
    )
