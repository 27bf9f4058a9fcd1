"""`softgate watch`"""

import io

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.ingest.corpus import read_episodes
from softgate.components.logs.ingest.tail import LogTail
from softgate.edge import Recorder
from tests.edge.recorder.test_recorder import breaking, record
from tests.pipelines.logs import troubled
from tests.rigs import COMMANDS, RATE_HZ, SENSORS


def as_csv(episode, times=None):
    frame = pd.DataFrame(np.c_[episode.sensors, episode.commands], columns=[*SENSORS, *COMMANDS])
    frame.insert(0, "time", frame.index / RATE_HZ if times is None else times)
    return frame.to_csv(index=False).encode()


def test_a_running_gate_is_seen_through_its_recorders_folder(softgate, gate, tmp_path):
    with Recorder(gate, tmp_path / "robot") as recorder:
        record(gate, recorder, breaking())
    said = softgate("watch", "robot", "--once").out
    for words in (
        "at 80.0 s",
        "FALLBACK (stale_sensor)",
        "SENSOR POSITION IS MISSING",
        "dropout in position (so far: dropout 1)",
        "1.5 ms",
        "change in force",
        "has stopped",
    ):
        assert words in said
    assert "status.json cannot be read" in softgate("watch", tmp_path, "--once", status=2).err


def test_a_growing_log_is_followed_until_ctrl_c(softgate, spring_bundle, tmp_path, monkeypatch):
    spring_bundle.save(tmp_path / "bundle", b"", {})
    content = io.BytesIO(as_csv(breaking()))
    (tmp_path / "log.csv").write_bytes(b"".join(content.readline() for _ in range(1001)))

    def write_more(_):
        if not (more := content.read()):
            raise KeyboardInterrupt
        with (tmp_path / "log.csv").open("ab") as log:
            log.write(more)

    monkeypatch.setattr("softgate.pipelines.commands.watch.time.sleep", write_more)
    early, late = softgate("watch", "log.csv", "--bundle", "bundle").out.split("log.csv, at ")[1:]
    assert early.startswith("20.0 s")
    assert "TRUST" in early
    assert late.startswith("80.0 s")
    assert "SENSOR POSITION IS MISSING" in late


@pytest.mark.parametrize(
    ("rows", "shown"),
    [
        (250, "none"),
        (1125, "dropout in position (so far: glitch 2, dropout 1)"),
        (1500, "none (so far: glitch 2, dropout 1)"),
    ],
)
def test_a_notice_is_shown_while_it_lasts_and_counted_after(softgate, spring_bundle, tmp_path, rows, shown):
    spring_bundle.save(tmp_path / "bundle", b"", {})
    (tmp_path / "log.csv").write_bytes(as_csv(troubled().cut(0, rows)))
    lines = softgate("watch", "log.csv", "--bundle", "bundle", "--once").out.splitlines()
    assert [line.split(maxsplit=1)[1] for line in lines if line.startswith("Notice")] == [shown]


@pytest.mark.parametrize("piece", [7001, 90_001])
def test_each_row_is_given_once_however_the_file_grows(tmp_path, piece):
    episode, path, sizes = breaking(), tmp_path / "log.csv", []
    content = b"Rig 3\n" + as_csv(episode, np.r_[np.arange(2500), np.arange(1500)] / RATE_HZ)

    def read(own):
        sizes.append(own.stat().st_size)
        return read_episodes(own, SENSORS, COMMANDS, RATE_HZ)

    follower, found = LogTail(path, read), []
    for end in range(piece, len(content) + piece, piece):
        path.write_bytes(content[:end])
        found += follower.news()
    np.testing.assert_array_equal(np.vstack([each.sensors for _, each in found]), episode.sensors)
    np.testing.assert_array_equal(np.vstack([each.commands for _, each in found]), episode.commands)
    assert sum(starts for starts, _ in found) == 2
    assert max(sizes) < len(content) / 2
