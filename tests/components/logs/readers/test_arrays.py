"""What HDF5, MATLAB, NumPy and Parquet files say of their arrays: trials, names, units and rates."""

import pickle
import tracemalloc

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import savemat

from softgate.components.logs.readers import files
from softgate.edge.errors import InputError
from tests.components.logs.readers.reading import K, P, T, U, assert_reads, contents, rate_of
from tests.components.logs.writers import mat73

LOG = {"time": T, "u": U, "p": P}
MATRIX = np.c_[T, U, P]


def hdf5(folder, stored):
    """A key with an @ is an attribute of what comes before it."""
    with h5py.File(folder / "log", "w") as root:
        for key, value in stored.items():
            path, _, attribute = key.partition("@")
            if attribute:
                root[path or "/"].attrs[attribute] = value
            else:
                root[path] = value
    return folder / "log"


def npz(folder, stored):
    with (folder / "log").open("wb") as file:
        np.savez_compressed(file, **stored)
    return folder / "log"


def npy(folder, values):
    with (folder / "log").open("wb") as file:
        np.save(file, values)
    return folder / "log"


def mat5(folder, stored):
    def converted(value):
        if isinstance(value, tuple):
            return np.array([tuple(each.values()) for each in value], [(key, object) for key in value[0]])
        return {key: converted(each) for key, each in value.items()} if isinstance(value, dict) else value

    savemat(folder / "log", converted(stored), appendmat=False, do_compression=True)
    return folder / "log"


def mat7(folder, stored):
    return mat73(folder / "log", stored)


def test_numbered_demonstrations_are_trials_in_natural_order(tmp_path):
    lengths = {0: 60, 2: 2, 10: 30}
    stored = {f"data/demo_{n}/obs/q": MATRIX[:rows] + n for n, rows in lengths.items()}
    stored |= {"data/demo_0/extra": K, "stats/mean": P[:3], "mask/train": [b"demo_0", b"demo_2"]}
    trials = ({f"q[{c}]": MATRIX[:rows, c] + n for c in range(3)} for n, rows in lengths.items())
    assert "extra" in assert_reads(hdf5(tmp_path, stored), *trials).notes[0]


@pytest.mark.parametrize(
    "groups",
    [("left_arm", "right_arm"), ("arm_1", "arm_2"), ("run1_left", "run1_right"), ("run1_arm1", "run1_arm2")],
)
def test_parts_of_a_robot_are_not_trials(tmp_path, groups):
    path = hdf5(tmp_path, {f"{groups[0]}/p": P, f"{groups[1]}/p": U})
    assert_reads(path, {f"{groups[0]}.p": P, f"{groups[1]}.p": U})


def test_the_trials_of_two_arms_stay_side_by_side(tmp_path):
    path = hdf5(
        tmp_path, {f"{arm}/trial_{n}/p": P + n + len(arm) for arm in ("left", "right") for n in (0, 1)}
    )
    assert_reads(path, *({"left.p": P + n + 4, "right.p": P + n + 5} for n in (0, 1)))


def test_settings_that_name_a_trial_or_number_a_column_go_on_working(tmp_path):
    path = hdf5(tmp_path, {"run1/p": P, "run2/p": U})
    assert_reads(path, {"run1.p": P, "run2.p": U}, patterns=["run1.p"])
    path = hdf5(tmp_path, {"q": np.c_[P, U], "q@names": ["a", "b"]})
    assert_reads(path, {"q[0]": P, "q[1]": U}, patterns=["q[0]"])


@pytest.mark.parametrize(
    ("write", "stored"),
    [
        (hdf5, {"data": MATRIX, "data@columns": list(LOG)}),
        (hdf5, {"rig/data": MATRIX.T, "@column_names": "time, u, p"}),
        (hdf5, {"data": MATRIX, "header": [name.encode() for name in LOG]}),
        (npz, {"data": MATRIX, "names": list(LOG)}),
        (mat5, {"data": MATRIX, "colheaders": np.array(list(LOG), object)}),
        (mat7, {"data": MATRIX, "labels": list(LOG)}),
        (npy, np.rec.fromarrays(LOG.values(), names=list(LOG))),
    ],
)
def test_columns_take_the_names_that_the_file_gives(tmp_path, write, stored):
    assert assert_reads(write(tmp_path, stored), LOG).tables[0].title == ""


def test_names_and_units_go_to_the_array_that_they_are_of(tmp_path):
    stored = {
        "acc": np.c_[P, U],
        "q": np.c_[U, P],
        "q_names": ["a", "b"],
        "q@units": ["rad", "m"],
        "acc@unit": "g",
    }
    (table,) = assert_reads(hdf5(tmp_path, stored), {"acc[0]": P, "acc[1]": U, "q.a": U, "q.b": P}).tables
    assert list(table.units.values()) == ["g", "g", "rad", "m"]


@pytest.mark.parametrize(
    ("write", "said", "rate_hz"),
    [
        (hdf5, {"@sample_rate": 50}, 50),
        (hdf5, {"p@fs": 50.0}, 50),
        (hdf5, {"meta/dt": 0.02}, 50),
        (npz, {"fps": 50}, 50),
        (mat5, {"Ts": 0.02}, 50),
        (mat7, {"Fs": np.array([50.0])}, 50),
        (npz, {"frequency": 2}, None),
        (npz, {"fs": 50, "dt": 0.001}, None),
        (npz, {"fs": 50, "time": T}, None),
    ],
)
def test_a_stated_rate_times_the_rows_unless_a_column_does(tmp_path, write, said, rate_hz):
    (table,) = contents(write(tmp_path, {"p": P} | said)).tables
    assert (table.stamps and rate_of(table)) == rate_hz


def test_pandas_layouts_are_read_without_unpickling(tmp_path):
    dates = 1_700_000_000 * 10**6 + 100_000 * K
    fixed = {"axis0": [b"u", b"k", b"p"], "axis1": dates, "axis1@kind": "datetime64[us]", "axis1@name": "N."}
    fixed |= {"block0_items": [b"u", b"p"], "block0_values": np.c_[U, P]}
    fixed |= {"block1_items": [b"k"], "@pandas_type": "frame"}
    with h5py.File(path := hdf5(tmp_path, {f"df/{k}": v for k, v in fixed.items()}), "r+") as root:
        flags = h5py.h5d.create(
            root["df"].id, b"block1_values", h5py.h5t.STD_B8BE, h5py.h5s.create_simple((60, 1))
        )
        flags.write(h5py.h5s.ALL, h5py.h5s.ALL, (K % 2).astype("u1"), h5py.h5t.STD_B8BE)
    (table,) = assert_reads(path, {"u": U, "k": K % 2, "p": P}).tables
    assert table.column("time")[1].value == dates[1]
    rows = np.rec.fromarrays([T, np.c_[U, P]], dtype=[("index", "f8"), ("values_block_0", "f8", (2,))])
    pickled = {"df@info": {"index": {"index_name": "time"}}, "df/table@values_block_0_kind": ["u", "p"]}
    stored = {"df/table": rows, "df@pandas_type": "frame_table"}
    assert_reads(hdf5(tmp_path, stored | {k: np.bytes_(pickle.dumps(v, 0)) for k, v in pickled.items()}), LOG)


@pytest.mark.parametrize("write", [mat5, mat7])
def test_signals_in_a_struct_array_are_never_trials(tmp_path, write):
    signals = {"values": U, "label": "<u>"}, {"values": np.c_[P, U], "label": "q"}
    assert_reads(
        write(tmp_path, {"s": {"time": T, "signals": signals}}), {"time": T, "u": U, "q[0]": P, "q[1]": U}
    )
    listed = {"name": "u", "data": U}, {"name": "p", "data": P}
    assert_reads(write(tmp_path, {"channels": listed}), {"u": U, "p": P})

    def signal(name, block, data, raster):
        return {
            "Name": name,
            "Path": f"Model Root/{block}",
            "Data": data,
            "Unit": "V",
            "XIndex": np.array([raster]),
        }

    axes = {"Name": "fast", "Data": T}, {"Name": "slow", "Data": T[::2]}
    signals = signal("Out1", "Valve", U, 1), signal("x", "Tip", P[::2], 2), signal("Out1", "Gauge", P, 1)
    expected = {"time": T, "Valve/Out1": U, "Gauge/Out1": P}, {"time": T[::2], "x": P[::2]}
    assert assert_reads(write(tmp_path, {"rec": {"X": axes, "Y": signals}}), *expected).tables[1].units == {
        "x": "V"
    }


def test_plain_numpy_arrays(tmp_path):
    assert_reads(npy(tmp_path, P), {"column1": P})
    assert (
        not assert_reads(npy(tmp_path, MATRIX.T), {"column1": T, "column2": U, "column3": P}).tables[0].named
    )
    markers = {f"data[{m}][{c}]": MATRIX[:, c] + m for m in range(2) for c in range(3)}
    assert_reads(npy(tmp_path, np.stack([MATRIX, MATRIX + 1], axis=1)), markers)
    offsets = np.random.default_rng(0).normal(0, 50, 70)
    stored = {"t": T, "x": P[None, :, None] + offsets[:, None, None] * [1, 2], "u": U + offsets[:, None]}
    trials = ({"x[0]": P + each, "x[1]": P + 2 * each, "u": U + each, "t": T} for each in offsets)
    assert "70 trials" in assert_reads(npz(tmp_path, stored), *trials).notes[0]


def test_numpys_pickles_are_never_opened(tmp_path):
    assert "pickled" in assert_reads(npz(tmp_path, {"p": P, "about": {"rig": 1}}), {"p": P}).notes[0]
    with pytest.raises(InputError, match=r"pickle.*numpy\.savez"):
        contents(npy(tmp_path, {"p": P}))


def parquet(folder, stored):
    frames = [{"bytes": each.tobytes(), "path": "a.png"} for each in stored["camera"]]
    schema = pa.schema(
        [pa.field("p", "f8", metadata={"unit": "kPa"}), ("camera", pa.array(frames).type)], {"fs": "50"}
    )
    pq.write_table(pa.table({"p": stored["p"], "camera": frames}, schema), folder / "log")
    return folder / "log"


@pytest.mark.parametrize("write", [hdf5, npz, mat5, parquet])
def test_images_cost_no_memory(tmp_path, monkeypatch, write):
    path = write(tmp_path, {"p": P, "camera": np.zeros((60, 300, 300, 3), np.uint8)})
    spent = []
    monkeypatch.setattr(files.Allowance, "spend", lambda _, count: spent.append(count))
    contents(path)  # its imports are not to count
    tracemalloc.start()
    read = assert_reads(path, {"p": P})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak < 8e6, sum(spent) < 1e5, read.notes[-1].endswith("left unread: camera")) == (
        True,
        True,
        True,
    )


def test_parquet_states_its_rate_and_units(tmp_path):
    (table,) = contents(parquet(tmp_path, {"p": P, "camera": np.zeros((60, 1))})).tables
    assert (rate_of(table), table.units) == (50, {"p": "kPa"})
