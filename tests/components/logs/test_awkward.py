"""Made-up logs in the shapes that labs save, each with its right values.

Most hold *the usual log*: 600 rows at 10 Hz of a command u and the sensors p and x.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.ingest.corpus import ingest_logs, read_episodes
from softgate.components.logs.ingest.inspect import inspect_log
from softgate.components.logs.settings import IngestSettings
from softgate.edge.errors import InputError

FOLDER = Path(__file__).with_name("awkward")
USUAL = pd.read_json(FOLDER / "log.jsonl", lines=True, precise_float=True)
U, P, X = (USUAL[name].to_numpy(float) for name in "upx")
K = np.arange(600)
TF = "field.transforms.w.{}.transform.translation.x"


def lost(values, start=200, stop=210):
    return np.where((start <= K) & (stop > K), np.nan, values)


def every(step, values, first=0):
    ticks = np.full(step * len(values), np.nan)
    ticks[first::step] = values
    return ticks


def case(columns=None, rate_hz=10, episodes=1, timed=True):
    return columns or {"u": U, "p": P, "x": X}, rate_hz, episodes, timed


PX = {"p": P, "x": X}
LEROBOT = {"action[0]": U, "observation.state[0]": P, "observation.state[1]": X}
READ = {
    "jitter_late_stamps.csv": case({"row": np.arange(1500.0)}, 100),
    "preallocated.h5": case({"u": U, "p": P}),
    "clock_in_four_columns.csv": case(PX),
    "wincc_one_tag.csv": case({"VarValue": P}, 1),
    "unpadded_fraction.csv": case(rate_hz=50),
    "joint_states_two_clocks.mcap": case({"/joint_states/position/a": P[:200]}, 100),
    "franka_repeated_names.csv": case({"q[0]": P, "q_d[0]": X, "q_d[0] #2": U}, 1000),
    "dspace.mat": case(),
    "long_by_series.csv": case(),
    "influx_annotated.csv": case({"p": P[:500], "x": X[:500]}),
    "long_uneven.csv": case({"p": P, "x": every(3, X[::3])}),
    "rostopic_tf_two_frames.csv": case({TF.format("tip"): P, TF.format("base"): every(4, X[::4], 1)}),
    "appended_swapped.csv": case(),
    "serial_same_labels.txt": case({"Accel X": P, "Accel Y": X, "Gyro X": U, "Gyro Y": X + 900}),
    "qualisys_6d_lost.tsv": case({"X": lost(P), "Y": lost(X + 300), "Z": lost(500 - X)}),
    "qualisys_zeros.tsv": case({"tip X": lost(P), "tip Y": lost(X + 300), "tip Z": lost(500 - X)}),
    "ndi_missing.csv": case({"Tx": lost(P), "Ty": lost(X), "Tz": lost(-200 - 2 * X)}),
    "demos_equal_length.h5": case({"actions": U, "obs.q[0]": P, "obs.q[1]": X}, episodes=2, timed=False),
    "names_in_attribute.h5": case(),
    "pandas_fixed.h5": case(),
    "simulink_scope.mat": case(),
    "markers.trc": case({"base.X": P, "base.Y": X, "tip.X": P + 9, "tip.Y": X + 300}),
    "qualisys_no_column_header.tsv": case({"base X": P, "base Y": X, "tip X": P + 9, "tip Y": X + 300}),
    "date_column.csv": case(rate_hz=1),
    "teleplot_one_with_unit.txt": case(timed=False),
    "log.jsonl": case(),
    "teleplot_stamped.txt": case(),
    "lerobot_v2": case(LEROBOT, episodes=2),
    "lerobot_v3": case(LEROBOT, episodes=2),
    "log.npz": case(),
    "structured.npy": case(),
    "grafana_units.csv": case(PX, 1),
    "multiarray_320.mcap": case({f"/skin/data[{c}]": K[:25] + c for c in (2, 319)}),
    "list_cells.csv": case({"u": U, "q[0]": P, "q[1]": X}),
    "csv_ovf.csv": case({"u": U, "p": lost(P, stop=201), "x": X}),
    "historian_words.csv": case({"u": U, "p": lost(P, stop=205), "x": X}),
    "clock_without_zeros.csv": case(PX, 1),
    "dashed_stamp.csv": case({"column2": P, "column3": X}, 1),
    "log.csv.zip": case(),
    "log.c3d": case({"tip.X": P, "tip.Y": X}),
    "log.mf4": case(PX),
    "log.ulg": case({"rig.p": P, "rig.x": X}),
}
# The first channel's rows 58 and 59, once they are continuous.
ROTATIONS = {
    "quaternion_flips.csv": (["qx", "qy", "qz", "qw"], [-0.59999, -0.6]),
    "angle_wraps.csv": (["yaw"], [-3.1291, -3.1441]),
    "ur_rotation_vector.csv": (["actual_TCP_pose_3", "actual_TCP_pose_4"], [-1.8775, -1.8865]),
}
REFUSED = {
    "float32_epoch.parquet": "too few digits.*float32.*--rate",
    "lfs_pointer.parquet": "Git LFS pointer.*git lfs pull",
    "custom_type.db3": "lab/msg/Chamber.*ros2 bag convert",
}


def test_every_file_is_a_case():
    assert {path.name for path in FOLDER.iterdir()} == {*READ, *ROTATIONS, *REFUSED}
    assert ((U[1], P[1], X[1]), (U[300], P[300], X[300])) == ((40, 102.24, 4.99), (70, 80.46, -2.74))


@pytest.mark.parametrize("name", READ)
def test_the_right_values(name):
    columns, rate_hz, episodes, timed = READ[name]
    settings = IngestSettings(sensors=list(columns), order=list(columns), rate_hz=None if timed else rate_hz)
    corpus = ingest_logs([FOLDER / name], settings)
    read = read_episodes(FOLDER / name, list(columns), [], rate_hz)
    values = np.vstack([each.sensors for each in read])
    assert (corpus.rate_hz, corpus.sensors, len(read)) == (rate_hz, tuple(columns), episodes)
    np.testing.assert_allclose(values.T, list(columns.values()), rtol=1e-6, atol=1e-9)
    assert inspect_log([FOLDER / name]).main.rate_hz == (rate_hz if timed else None)


def test_the_second_publisher_keeps_its_own_rate():
    grip = inspect_log([FOLDER / "joint_states_two_clocks.mcap"]).streams[1]
    assert (list(grip.channels), grip.rows, grip.rate_hz, grip.episodes) == (
        ["/joint_states/position/grip"],
        100,
        50,
        1,
    )


@pytest.mark.parametrize("name", ROTATIONS)
def test_rotations_are_continuous(name):
    sensors, rows = ROTATIONS[name]
    (episode,) = ingest_logs([FOLDER / name], IngestSettings(sensors=sensors)).episodes
    np.testing.assert_allclose(episode.sensors[58:60, 0], rows, atol=2e-4)
    assert np.abs(np.diff(episode.sensors, axis=0)).max() < 0.05


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause_and_spares_the_recording(name):
    with pytest.raises(InputError, match=REFUSED[name]) as refusal:
        inspect_log([FOLDER / name])
    assert not {"remove", "delete"} & set(str(refusal.value).lower().split())


@pytest.mark.parametrize("name", [*READ, *ROTATIONS])
def test_no_clock_counter_or_flag_is_offered(name):
    found = inspect_log([FOLDER / name])
    words = "time", "stamp", "frame", "row", "index", "hour", "minute", "second", "table", "valid", "residual"
    assert not [
        each for each in found.sensors + found.commands if any(word in each.lower() for word in words)
    ]
