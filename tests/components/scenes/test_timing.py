"""A table's clock against the scene's rate. Real clocks jitter and are rounded, and must not be refused."""

import numpy as np
import pandas as pd
import pytest

from softgate.components.scenes.capture.description import Markers
from softgate.components.scenes.capture.timing import check_clock
from softgate.components.scenes.kinematics import read_rows
from softgate.components.scenes.rig import read_markers
from softgate.edge.errors import InputError

ROWS = np.arange(300)
SECONDS = ROWS / 100
JITTER = np.random.default_rng(0).normal(0, 0.004, len(ROWS))


def doubts(tmp_path, columns, rate_hz=100):
    pd.DataFrame({"a": ROWS % 7} | columns).to_csv(tmp_path / "t.csv", index=False)
    return check_clock(read_rows(tmp_path / "t.csv"), rate_hz)


@pytest.mark.parametrize(
    ("columns", "rate_hz"),
    [
        ({}, 100),
        ({"Frame": ROWS + 70}, 100),
        ({"time": SECONDS + JITTER}, 100),
        ({"time": 10 * ROWS}, 100),
        ({"time_ms": SECONDS}, 100),
        ({"timestamp": 1_700_000_000_000_000_000 + 10_000_000 * ROWS}, 100),
        ({"time": (1.7e9 + SECONDS).astype(np.float32)}, 100),
        ({"time": SECONDS.round(1)}, 100),
        ({"time": SECONDS.round()}, 100),
        ({"time": (ROWS / 120).round(2)}, 120),
        ({"time": np.where(ROWS < 2, SECONDS, np.nan)}, 100),
        ({"time": np.full(len(ROWS), np.nan)}, 100),
        ({"time": SECONDS, "timestamp": 4 * SECONDS}, 100),
    ],
)
def test_a_fair_clock_passes(tmp_path, columns, rate_hz):
    assert doubts(tmp_path, columns, rate_hz) == []


@pytest.mark.parametrize(
    ("time", "words"),
    [
        (ROWS, "taken to count frames"),
        (2 * ROWS, "taken to count frames"),
        (SECONDS + 5 * (ROWS >= 100), "line 102: time moves by 501 frames"),
        (np.r_[0, SECONDS[:-1]], "line 3: time moves by 0 frames"),
        (SECONDS % 2, "line 202: time moves by -199 frames"),
    ],
)
def test_a_doubtful_clock_is_named(tmp_path, time, words):
    assert words in doubts(tmp_path, {"time": time})[0]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"time": 4 * SECONDS + JITTER}, "the scene has 100 frames"),
        ({"time": pd.Timestamp("2026-01-01") + pd.to_timedelta(4 * SECONDS, unit="s")}, "0.04 s apart"),
        ({"time": pd.to_timedelta(4 * SECONDS, unit="s")}, "0.04 s apart"),
        ({"time_ms": ROWS}, "0.001 s apart"),
        ({"time": SECONDS[::-1]}, "runs backwards"),
    ],
)
def test_a_plainly_wrong_clock_is_refused(tmp_path, columns, words):
    with pytest.raises(InputError, match=words):
        doubts(tmp_path, columns)


def test_a_recording_at_another_rate_is_not_trained_on(tmp_path):
    columns = {f"m{k}.{axis}": 0.1 * (k + 1) for k in range(4) for axis in "xyz"}
    pd.DataFrame({"time": 2 * SECONDS} | columns).to_csv(path := tmp_path / "markers.csv", index=False)
    assert read_markers(path, Markers(held=["m0"]), 50).shape == (300, 4, 3)
    with pytest.raises(InputError, match="correct rate_hz in scene") as refusal:
        read_markers(path, Markers(held=["m0"]), 100)
    assert str(path) in str(refusal.value)
