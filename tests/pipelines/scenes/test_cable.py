"""From a cable in MuJoCo, as a lab's motion capture might give it, to a table that is filled in."""

import importlib
import json
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from softgate.components.scenes.marker_baselines import RIDGE
from softgate.components.scenes.markers import SceneModel, simulate_markers
from softgate.components.scenes.rods.demo import Cable, record
from softgate.edge.errors import InputError
from softgate.pipelines.scenes import seal
from softgate.pipelines.scenes.create import create_scene
from softgate.pipelines.scenes.workspace import SceneWorkspace

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("rods")]

CABLE, FRAMES = Cable(bending=3e-3, roll=0.05), 250
NAMES = list("KCHEFMADGJLIB")
COLUMNS = [f"{name}_{axis}" for name in NAMES for axis in "XYZ"]
FREE = COLUMNS[6:-6]


def table_of(tracks):
    """In millimetres, with y up, far from the origin, and with the columns out of order."""
    values = 1000 * (tracks[..., [0, 2, 1]] * (1, 1, -1) + (1, -2, 3)).reshape(len(tracks), -1)
    table = pd.DataFrame(values.round(2), columns=COLUMNS)[sorted(COLUMNS)]
    table.insert(0, "time", [f"{k / 100:.3f}" for k in range(len(table))])
    return table.assign(note="a, b")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cable")
    *recordings, unseen = record(CABLE, 8 * FRAMES, 7).reshape(8, FRAMES, -1, 3)
    for number, own in enumerate(recordings):
        table = table_of(own)
        table.loc[:4, COLUMNS[15:18]], table.loc[60:70, COLUMNS[3 * number :][:3]] = np.nan, 0.0
        (sequence := folder / f"lab/sequences/{number}").mkdir(parents=True)
        table.to_csv(sequence / "markers.csv", index=False)
    markers = {"held": ["B", "K", "C", "I"], "metres": 0.001}
    (folder / "lab/scene.json").write_text(json.dumps({"format": 1, "rate_hz": 100, "markers": markers}))
    create_scene(folder / "work", folder / "lab")
    workspace = SceneWorkspace(folder / "work")
    for stage in ("map", "reconstruct", "track", "baselines", "train", "bundle", "benchmark"):
        importlib.import_module(f"{workspace.stages_package}.{stage}").run(workspace)
    truth = table_of(unseen)
    given = truth.copy()
    given.loc[2:, FREE] = np.nan
    return SimpleNamespace(
        workspace=workspace, model=SceneModel.load(workspace.bundle), truth=truth, given=given
    )


def test_the_cable_is_identified_from_its_markers_alone(built):
    rod = built.model.rod
    assert [built.model.rig.marker_names[k] for k in rod.chain] == NAMES[::-1]
    assert rod.layout.upright[2].tolist() == [0, 1, 0]
    assert np.isnan(rod.layout.floor)
    assert np.exp(rod.values["bending"]) == pytest.approx(CABLE.bending / 0.1, rel=0.25)


def test_it_beats_the_baselines_and_is_not_refused(built):
    unseen = json.loads(built.workspace.metrics.read_text())["Unseen actions"]
    assert unseen["simulator"]["coordinate_mm"] < 0.7 * min(
        unseen[n]["coordinate_mm"] for n in (RIDGE, "spring-mass")
    )
    assert seal.look(built.workspace, datetime.now(UTC))[0].verdict != "refused"


def test_simulate_fills_in_the_blanks_and_nothing_else(built, softgate, tmp_path):
    built.given.to_csv(tmp_path / "in.csv", index=False)
    softgate("scene", "simulate", "in.csv", "--out", "out.csv", "--model", built.workspace.bundle)
    filled = pd.read_csv(tmp_path / "out.csv", dtype={"time": str})
    pd.testing.assert_frame_equal(filled.where(built.given.notna()), built.given)
    assert (filled[FREE] - built.truth[FREE]).abs().to_numpy().mean() < 3.0
    pd.testing.assert_frame_equal(simulate_markers(built.model, built.given), filled)
    pd.testing.assert_frame_equal(simulate_markers(built.model, built.truth), filled)


def test_row_numbers_with_no_heading_come_back(built, softgate, tmp_path):
    built.given[:3].set_axis([7, 8, 9]).to_csv(tmp_path / "in.csv")
    softgate("scene", "simulate", "in.csv", "--model", built.workspace.bundle)
    filled = pd.read_csv(tmp_path / "rollout.csv", index_col=0)
    assert (list(filled.index), list(filled)) == ([7, 8, 9], list(built.given))


def test_mlflows_model_fills_in_the_same(built):
    from softgate.pipelines.scenes.scene_model import Rollout

    context = SimpleNamespace(artifacts={"bundle": built.workspace.bundle})
    pd.testing.assert_frame_equal(
        Rollout().predict(context, built.given), simulate_markers(built.model, built.given)
    )


def test_the_gate_sees_the_cable_come_loose(built, softgate, tmp_path):
    def left_trust_s(table):
        table.to_csv(tmp_path / "markers.csv", index=False)
        said = softgate("scene", "replay", tmp_path, "--model", built.workspace.bundle, "--json")
        return json.loads(said.out)["left_trust_s"]

    fallen = built.truth.copy()
    fallen.loc[100:, FREE[1::3]] -= 80
    assert left_trust_s(built.truth) is None
    assert 1.0 <= left_trust_s(fallen) < 1.5


def mapped(table, change):
    """`change` takes and gives (frames, markers, 3)."""
    table = table.copy()
    table[COLUMNS] = change(table[COLUMNS].to_numpy().reshape(len(table), -1, 3)).reshape(len(table), -1)
    return table


def miss_mm(filled, truth):
    return (filled[FREE] - truth[FREE])[2:].abs().to_numpy().mean()


def test_the_default_name_does_not_replace_the_input(built, softgate, tmp_path):
    (tmp_path / "rollout.csv").write_text(text := built.given.to_csv(index=False))
    said = softgate("scene", "simulate", "rollout.csv", "--model", built.workspace.bundle, status=2)
    assert "is the input" in said.err
    assert (tmp_path / "rollout.csv").read_text() == text


def test_other_columns_come_back_as_written(built, softgate, tmp_path):
    others = {"force_x": "1", "force_y": "2", "force_z": "3", "note": ["NA", "", "null", "a"]}
    (table := built.given[:4].assign(**others)).to_csv(tmp_path / "in.csv", index=False)
    assert not softgate("scene", "simulate", "in.csv", "--model", built.workspace.bundle).err
    filled = pd.read_csv(tmp_path / "rollout.csv", dtype=str, keep_default_na=False)
    assert filled[list(others)].to_numpy().tolist() == table[list(others)].to_numpy().tolist()


def test_a_clock_in_the_index_is_checked(built):
    slow = built.given.drop(columns="time").set_axis(pd.Index(np.arange(FRAMES) / 25, name="time"))
    with pytest.raises(InputError, match="the scene has 100 frames a second"):
        simulate_markers(built.model, slow)


@pytest.mark.parametrize("turn", [lambda x: x * (-1, 1, -1), lambda x: x[..., ::-1] * (1, 1, -1)])
def test_a_motion_at_another_heading_is_predicted_as_well(built, turn):
    with pytest.warns(UserWarning, match="turned to theirs"):
        filled = simulate_markers(built.model, mapped(built.given, turn))
    assert miss_mm(filled, mapped(built.truth, turn)) < 3.0


@pytest.mark.parametrize("rows", [2, FRAMES])
def test_a_grips_swapped_markers_are_put_back(built, rows):
    swapped = mapped(built.given, lambda x: np.r_[x[:rows, [1, 0, *range(2, 13)]], x[rows:]])
    with pytest.warns(UserWarning, match="each other's places"):
        filled = simulate_markers(built.model, swapped)
    pd.testing.assert_frame_equal(filled[FREE], simulate_markers(built.model, built.given)[FREE])


@pytest.mark.parametrize(
    ("rows", "column"), [(1, "A_Y"), (0, "K_Y"), (slice(50, 80), "K_Y"), (slice(1), ["A_Y", "H_Y"])]
)
def test_a_glitch_is_named_and_simulated(built, softgate, tmp_path, rows, column):
    table = built.given.copy()
    table.loc[rows, column] += 200
    table.to_csv(tmp_path / "in.csv", index=False)
    said = softgate("scene", "simulate", "in.csv", "--model", built.workspace.bundle)
    assert said.err.startswith("Warning: in.csv, line")
    assert miss_mm(pd.read_csv(tmp_path / "rollout.csv"), built.truth) < 5.0


def test_a_rope_that_is_swung_out_sideways_is_not_refused(built):
    def swung(x):
        middle = x[0, [0, -1]].mean(axis=0)
        return (x - middle)[..., [0, 2, 1]] * (1, -1, 1) + middle

    with pytest.warns(UserWarning, match="only swinging"):
        assert simulate_markers(built.model, mapped(built.given, swung)).notna().to_numpy().all()


def changed(table, rows, columns, value):
    table = table.astype(object)
    table.loc[rows, columns] = value
    return table


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda t: t.drop(columns="F_Y"), "lacks the markers F"),
        (lambda t: t.assign(Q_X=t.F_X, Q_Y=t.F_Y, Q_Z=t.F_Z), "the markers Q, which the scene has not"),
        (lambda t: changed(t, 1, "F_Y", np.nan), "F is blank. The first two rows"),
        (lambda t: changed(t, slice(50, None), "K_X", np.nan), "K is held, and is blank for 200 rows"),
        (lambda t: changed(t, 9, "K_X", "far"), "column 'K_X'"),
        (lambda t: t.assign(**{name: t[name] / 1000 for name in COLUMNS}), "Check the units"),
        (lambda t: changed(t, slice(50, None), ["K_X", "C_X"], -900), "Keep them within its reach"),
        (lambda t: t.assign(time=np.arange(len(t)) / 20), "the scene has 100 frames a second"),
        (lambda t: t[:1], "row"),
        (
            lambda t: mapped(t, lambda x: x[..., [0, 2, 1]] * (1, -1, 1)),
            "as if z were up, and in the scene y is",
        ),
        (lambda t: mapped(t, lambda x: 1.3 * x), "Another rope needs a scene of its own"),
        (lambda t: mapped(t, lambda x: np.r_[x[:2], x[2:] + np.array([300, 0, 0])]), "So do the others"),
        (lambda t: mapped(t, lambda x: np.r_[x[:2], x[2:] / 1000]), "Check the held markers' units"),
    ],
)
def test_a_bad_table_gets_one_message_and_no_output(built, softgate, tmp_path, spoil, words):
    (table := spoil(built.given)).to_csv(tmp_path / "in.csv", index=False)
    assert words in softgate("scene", "simulate", "in.csv", "--model", built.workspace.bundle, status=2).err
    assert not (tmp_path / "rollout.csv").exists()
    with pytest.raises(InputError, match=words):
        simulate_markers(built.model, table)
