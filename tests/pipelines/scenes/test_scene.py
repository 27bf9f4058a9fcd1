"""`softgate scene`"""

import importlib
import json
from datetime import UTC, datetime

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from dvc.utils.serialize import load_yaml, modify_yaml
from PIL import Image

from softgate.components.benchmark.certificate import Certificate
from softgate.components.scenes.capture.cameras import save_cameras
from softgate.components.scenes.demo.film import film
from softgate.components.scenes.demo.write import write_scene, write_sequence
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.splatting import kernels, rendering
from softgate.components.scenes.splatting.ply import write_ply
from softgate.edge.errors import InputError
from softgate.pipelines.project.dvc_yaml import derive_definition, template
from softgate.pipelines.scenes import flow, seal
from softgate.pipelines.scenes.scores import load_card
from softgate.pipelines.scenes.settings import SceneSettings
from softgate.pipelines.scenes.workspace import SceneWorkspace
from tests.components.logs.rigs import shared
from tests.components.scenes.stage import CAMERAS, cord
from tests.components.scenes.stand_in_gpu import stand_in_gpu
from tests.pipelines.terminal import call
from tests.sources import ROOT

STAGES = load_yaml(ROOT / "pipelines/template/scene_stages.yaml")["stages"]


def run_small(folder, scene):
    call(folder, "softgate", "scene", "init", "work", "--data", scene)
    workspace = SceneWorkspace(folder / "work")
    with modify_yaml(workspace.params) as params:
        params["splats"] |= {"count": 200, "steps": 30}
        params["hierarchy"] |= {"fine": 12, "coarse": 3, "neighbours": 4}
        params["training"] |= {"coarse_steps": 24, "steps": 6, "pictures": 1}
    return workspace, call(workspace.root, "softgate", "scene", "run")


def test_render_draws_the_real_rope(softgate, tmp_path):
    rope = shared("rope")
    softgate("scene", "render", rope / "splats.ply", "--cameras", rope / "cameras.json", "--out", "pictures")
    for view in range(4):
        drawn, mask = (
            Image.open(tmp_path / f"pictures/{view}.png"),
            np.array(Image.open(rope / f"mask_{view}.png").convert("L")) > 0,
        )
        covered = np.array(drawn)[..., 3] > 127
        assert drawn.mode == "RGBA"
        assert (covered & mask).sum() / (covered | mask).sum() > 0.97
    said = softgate(
        "scene", "render", rope / "pcd.ply", "--cameras", rope / "cameras.json", "--out", "b", status=2
    )
    assert "not Gaussian splats" in said.err
    assert not (tmp_path / "b").exists()


def test_render_draws_the_same_on_a_gpu(softgate, tmp_path, monkeypatch):
    write_ply(cord(), tmp_path / "cord.ply")
    save_cameras(CAMERAS[:1], tmp_path / "cameras.json")
    command = ("scene", "render", "cord.ply", "--cameras", "cameras.json", "--out")
    softgate(*command, "cpu")
    with stand_in_gpu() as done:
        softgate(*command, "gpu", "--accelerator", "gpu")
    cpu, gpu = (np.array(Image.open(*(tmp_path / each).iterdir()), int) for each in ("cpu", "gpu"))
    assert done["index_add"] == 1
    assert cpu.any()
    assert np.abs(cpu - gpu).max() <= 1
    monkeypatch.setattr(rendering, "_find_gpu", lambda: None)
    assert "no CUDA device" in softgate(*command, "none", "--accelerator", "gpu", status=2).err
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("init", "a"), "either --data DIR, or --demo"),
        (("init", "a", "--demo", "sock"), "rope, cloth, doll, tshirt"),
        (("init", "a", "--data", "absent"), "scene.json cannot be read"),
        (("run",), "not in a scene's workspace"),
        (("simulate", "j.csv", "--out", "j.csv"), "not the name of a video"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(softgate, tmp_path, arguments, words):
    assert words in softgate("scene", *arguments, status=2).err
    assert not list(tmp_path.iterdir())


def test_each_stage_depends_on_its_own_code(tmp_path):
    stages = yaml.safe_load(derive_definition(SceneWorkspace(tmp_path)))["stages"]
    for stage in STAGES:
        assert f"${{code}}/pipelines/scenes/stages/{stage}.py" in stages[stage]["deps"]
    assert "${code}/components/scenes/training.py" in stages["train"]["deps"]
    assert "${code}/components/scenes/training.py" not in stages["map"]["deps"]


def test_every_setting_is_tracked_and_a_robot_pays_for_none():
    tracked = {key.split(".")[0] for stage in STAGES.values() for key in stage.get("params", [])}
    assert tracked == set(SceneSettings.model_fields) - {"format", "seal", "registry"}
    assert "scenes" not in template("stages.yaml")


@pytest.mark.slow
@pytest.mark.xdist_group("scene flow")
def test_from_film_to_a_registered_model_that_sees_a_slip(softgate, tmp_path, monkeypatch):
    write_scene(tmp_path / "film", "rope", sequences=8, frames=30, width=80)
    workspace, _ = run_small(tmp_path, "film")
    certificate, figures = (
        Certificate.load(workspace.final_certificate),
        json.loads(workspace.metrics.read_text()),
    )
    unseen = figures["Unseen actions"]
    assert unseen["simulator"]["error_mm"] < 0.5 * unseen["standing still"]["error_mm"]
    assert unseen["simulator"]["psnr_in_mask"] > unseen["standing still"]["psnr_in_mask"]
    assert certificate.seal.look == 1
    assert (workspace.releases / "champion").exists() == (certificate.verdict != "refused")
    sealed = json.loads((workspace.mapped / "parts.json").read_text())["sealed"]
    assert [name for name in sealed if list(workspace.artifacts.glob(f"*/{name}*"))] == []

    again = call(workspace.root, "softgate", "scene", "run").stdout
    assert again.count("up to date") == len(STAGES) + 1
    assert "version 1" in again
    assert Certificate.load(workspace.final_certificate).seal.look == 1

    scored = []
    monkeypatch.setattr(seal, "score", lambda *_: scored.append(1) or load_card(workspace.benchmark))
    for times in (0, 1):
        certificate, _ = seal.look(workspace, datetime.now(UTC))
        assert (len(scored), certificate.seal.look) == (times, 1 + times)
        (workspace.data / "sequences" / sealed[0] / "notes.txt").write_text("mended")

    monkeypatch.chdir(workspace.root)
    joints = workspace.data / "sequences/000/joints.csv"
    softgate("scene", "simulate", joints, "--out", "out.gif")
    assert Image.open("out.gif").size == (240, 60)
    assert Image.open("out.gif").n_frames > 20
    write_sequence(tmp_path / "slip", "rope", 7, 0, 30, 80, slip_at=0.3)
    assert (
        json.loads(softgate("scene", "replay", tmp_path / "slip", "--json").out)["left_trust_s"]
        > 0.3 * 30 / 20
    )
    assert "is a scene's workspace" in softgate("run", status=2).err

    (logged,) = (workspace.state / "mlflow").rglob("MLmodel")
    rollout = mlflow.pyfunc.load_model(str(logged.parent))
    assert rollout.predict(pd.read_csv(joints)).shape == (30, 36)
    example = rollout.predict(rollout.input_example)
    assert mlflow.models.infer_signature(None, example).outputs == rollout.metadata.signature.outputs
    with (workspace.bundle / "weights.npz").open("ab") as weights:
        weights.write(b" ")
    with pytest.raises(InputError, match="does not match its digest"):
        SceneModel.load(workspace.bundle)


@pytest.mark.extended
@pytest.mark.xdist_group("scene flow on a GPU")
def test_with_a_gpu_nothing_is_drawn_on_the_cpu(softgate, tmp_path, monkeypatch):
    write_scene(tmp_path / "film", "rope", sequences=6, frames=12, width=64)
    workspace, _ = run_small(tmp_path, "film")
    before = json.loads(workspace.metrics.read_text())["Resimulation"]["standing still"]
    with modify_yaml(workspace.params) as params:
        params["accelerator"] = "gpu"
        params["training"] |= {"coarse_steps": 2, "steps": 2}
    workspace, sequence = SceneWorkspace(workspace.root), workspace.data / "sequences/000"
    monkeypatch.delattr(kernels, "project")
    monkeypatch.chdir(workspace.root)
    on_gpu = ("--model", workspace.bundle, "--accelerator", "gpu")
    with stand_in_gpu():
        for stage in STAGES:
            importlib.import_module(f"{workspace.stages_package}.{stage}").run(workspace)
        certificate, _ = flow._look.fn(workspace, datetime.now(UTC))
        softgate("scene", "simulate", sequence / "joints.csv", "--start", sequence, *on_gpu)
        assert json.loads(softgate("scene", "replay", sequence, "--json", *on_gpu).out)["frames"] == 12
    after = json.loads(workspace.metrics.read_text())["Resimulation"]["standing still"]
    assert after["psnr_in_mask"] == pytest.approx(before["psnr_in_mask"], abs=0.2)
    assert certificate.seal.look == 2


@pytest.mark.extended
@pytest.mark.xdist_group("marker flow")
@pytest.mark.parametrize("rope", [None, False])
def test_marker_tracks_serve_in_place_of_film(softgate, tmp_path, rope):
    for number in range(7):
        tracks = 1000 * film("rope", (number,), 30, 16).truth[:, ::2]
        tracks[10:13, 5] = np.nan
        (folder := tmp_path / f"mocap/sequences/{number}").mkdir(parents=True)
        names = [f"m{k}.{axis}" for k in range(10) for axis in "XYZ"]
        pd.DataFrame(tracks.reshape(30, -1), columns=names).to_csv(folder / "markers.csv", index=False)
    description = {"format": 1, "rate_hz": 20, "markers": {"held": ["m0"], "metres": 0.001, "rope": rope}}
    (tmp_path / "mocap/scene.json").write_text(json.dumps(description))
    workspace, _ = run_small(tmp_path, "mocap")
    unseen = json.loads(workspace.metrics.read_text())["Unseen actions"]
    assert (SceneModel.load(workspace.bundle).rod is None) == (rope is False)
    assert unseen["simulator"]["track_mm"] < 0.5 * unseen["standing still"]["track_mm"]
    assert (
        json.loads(softgate("scene", "replay", folder, "--model", workspace.bundle, "--json").out)["frames"]
        == 30
    )
