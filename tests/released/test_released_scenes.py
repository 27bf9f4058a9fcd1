"""The scenes that commit 4f6084a made are read whole, and their models predict and decide as they did."""

import json

import numpy as np
import pandas as pd
import pytest

from softgate.components.scenes.capture.description import Scene
from softgate.components.scenes.capture.split import Places, by_digest
from softgate.components.scenes.evaluate import rollouts
from softgate.components.scenes.gate import SceneModel, replay
from softgate.components.scenes.markers import simulate_markers
from softgate.components.scenes.rig import Rig
from softgate.components.scenes.sequences import PreparedSequence
from softgate.components.seal.looks import LookLedger
from tests.released.archives import unpack
from tests.released.comparing import assert_whole, stored
from tests.released.watching import SEQUENCE, model_of, rolled_out, watched

BOTH = pytest.mark.parametrize("name", ["rope", "markers"])


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    unpack(folder := tmp_path_factory.mktemp("scenes"), "scenes")
    return folder


@BOTH
def test_a_scene_maps_onto_the_table_as_it_did(scenes, name):
    scene, was = Scene.open(scenes / name / "data"), stored(model_of(scenes / name) / "rig.json")
    assert_whole(scene.description, stored(scenes / "record.json")[name]["description"])
    first = Places.load(scenes / name / "splits.json").folders(by_digest(scene), "train")[0]

    rig = Rig.of(scene, first, was["width"])

    np.testing.assert_allclose(rig.from_robot, was["from_robot"], atol=1e-6)
    assert list(rig.marker_names) == was["markers"]
    for camera, then in zip(rig.recorded, was["cameras"], strict=True):
        for key in ("intrinsics", "camera_to_world"):
            np.testing.assert_allclose(camera.to_json()[key], then[key], atol=1e-6)


def test_numbered_pictures_give_the_arrays_that_they_were_made_from(scenes):
    rig = SceneModel.load(model_of(scenes / "rope")).rig
    films = dict(
        zip((each.name for each in rig.cameras), rig.footage(scenes / "rope/data/sequences/001"), strict=True)
    )
    with np.load(scenes / "pictures.npz") as was:
        for kind in ("rgb", "object", "robot", "depth"):
            np.testing.assert_array_equal(getattr(films["front"], kind), was[kind])


@BOTH
def test_each_sequence_keeps_its_place_and_the_seal_its_look(scenes, name):
    root = scenes / name
    was = stored(root / "splits.json")
    assert_whole(Places.load(root / "splits.json"), was)
    present = {digest: path.name for digest, path in by_digest(Scene.open(root / "data")).items()}
    assert present == {digest: place["name"] for digest, place in was["sequences"].items()}
    (seal,) = stored(root / "seal/looks.json")["seals"]
    assert_whole(LookLedger(root / "seal", root / "seal.lock").seal(1), seal)


@BOTH
def test_a_model_is_saved_again_as_it_was(scenes, name, tmp_path):
    folder = model_of(scenes / name)
    model = SceneModel.load(folder)
    assert model.digest == stored(scenes / "record.json")[name]["digest"]

    model.save(again := tmp_path / "model")

    assert_whole(stored(again / "manifest.json"), stored(folder / "manifest.json", "format", "digest"))
    with np.load(again / "weights.npz") as now, np.load(folder / "weights.npz") as was:
        np.testing.assert_equal(dict(now), dict(was))


@BOTH
def test_a_model_decides_as_it_did(scenes, name, command):
    root, was = scenes / name, stored(scenes / "record.json")[name]
    decisions = watched(root) if name == "rope" else replay(SceneModel.load(model_of(root)), root / SEQUENCE)
    assert min(was["confidence"]) < 0.95  # or any model would pass
    assert [each.mode for each in decisions] == was["modes"]
    assert [each.confidence for each in decisions] == pytest.approx(was["confidence"], abs=0.02)

    said = command(root, "softgate", "scene", "replay", SEQUENCE, "--model", model_of(root), "--json")

    assert_whole(json.loads(said), was["replayed"])


def test_a_model_of_markers_fills_in_a_table(scenes):
    model = SceneModel.load(model_of(scenes / "markers"))
    recorded = pd.read_csv(scenes / "markers" / SEQUENCE / "markers.csv")
    given = recorded.copy()
    given.iloc[2:, 3:] = np.nan
    take = PreparedSequence(model.rig, scenes / "markers" / SEQUENCE, None, model.hierarchy)
    expected = 1000 * rollouts(model, [take])[0].positions.flatten(1).numpy()

    filled = simulate_markers(model, given)

    np.testing.assert_allclose(filled[2:], expected[2:], atol=0.01)
    pd.testing.assert_frame_equal(filled[:2], recorded[:2])


def test_the_version_in_mlflow_predicts_as_it_did(scenes):
    now, was = rolled_out(scenes / "rope"), pd.read_csv(scenes / "predicted.csv")
    assert list(now) == list(was)
    assert (was.iloc[-1] - was.iloc[0]).abs().max() > 0.01  # the rope moves, by metres
    np.testing.assert_allclose(now, was, atol=2e-4)
