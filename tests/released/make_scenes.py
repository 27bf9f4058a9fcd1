"""Makes `scenes.tar.xz`: a filmed scene and one of markers, each after its first run.

It must run on commit 4f6084a, as `python -m tests.released.make_scenes`. See `make.py`. A model's folder is kept
only within its MLflow version.

    rope/, markers/    of each workspace: the scene, its settings, split and looks, and its MLflow version
    predicted.csv      the rope's first sequence, as its MLflow version rolled it out
    record.json        each scene's description, its model's digest, and what that decided on the first sequence
    pictures.npz       the arrays of the one film that is stored as numbered pictures
"""

import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from dvc.utils.serialize import modify_yaml
from PIL import Image

from softgate.components.scenes.demo.filming import film
from softgate.components.scenes.demo.writing import write_scene
from softgate.components.scenes.gate import SceneModel, replay
from softgate.components.scenes.scene import Scene
from tests.pipelines.terminal import call
from tests.released.archives import forget_installation, pack
from tests.released.watching import SEQUENCE, model_of, rolled_out, version_of, watched

SEQUENCES, FRAMES, WIDTH = 5, 10, 32
KEPT = ("data", "params.yaml", "splits.json", "seal/looks.json", ".dvc/scene")


def write_rope(folder):
    """One camera of the second sequence is stored as numbered pictures too. Returns the path of its arrays."""
    write_scene(folder, "rope", sequences=SEQUENCES, frames=FRAMES, width=WIDTH)
    packed = folder / "sequences/001/front.npz"
    with np.load(packed) as stored:
        arrays = dict(stored)
    for kind, frames in arrays.items():
        (pictures := packed.with_suffix("") / kind).mkdir(parents=True)
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(pictures / f"{number}.png")
    return packed


def write_markers(folder):
    names = [f"m{k}.{axis}" for k in range(10) for axis in "xyz"]
    for number in range(SEQUENCES):
        tracks = 1000 * film("rope", (number,), FRAMES, 16).truth[:, ::2]
        tracks[3, 5] = np.nan
        (sequence := folder / f"sequences/{number:03}").mkdir(parents=True)
        table = pd.DataFrame(tracks.reshape(FRAMES, -1), columns=names)
        table.to_csv(sequence / "markers.csv", index=False, float_format="%.1f")
    description = {"format": 1, "rate_hz": 20, "markers": {"held": ["m0"], "metres": 0.001}}
    (folder / "scene.json").write_text(json.dumps(description))


def build(root, data):
    call(root.parent, "softgate", "scene", "init", root.name, "--data", data)
    with modify_yaml(root / "params.yaml") as params:
        params["splats"].update(count=60, steps=10)
        params["hierarchy"].update(fine=8, coarse=2, neighbours=3)
        params["network"].update(width=4, layers=1)
        params["training"].update(coarse_steps=4, steps=4, pictures=1, window=4, stride=2)
    print(call(root, "softgate", "scene", "run").stdout)


def describe(root):
    model = SceneModel.load(model_of(root))
    decisions = watched(root) if model.rig.filmed else replay(model, root / SEQUENCE)
    said = call(root, "softgate", "scene", "replay", SEQUENCE, "--model", model_of(root), "--json").stdout
    return {
        "replayed": json.loads(said),
        "digest": model.digest,
        "description": Scene.open(root / "data").description.model_dump(mode="json"),
        "modes": [each.mode for each in decisions],
        "confidence": [each.confidence for each in decisions],
    }


def main(scratch):
    write_rope(scratch / "film").rename(scratch / "pictures.npz")
    write_markers(scratch / "mocap")
    build(scratch / "rope", "film")
    build(scratch / "markers", "mocap")
    keep(scratch)


def keep(scratch):
    roots = scratch / "rope", scratch / "markers"
    for root in roots:
        forget_installation(root)
    record = {root.name: describe(root) for root in roots}
    (scratch / "record.json").write_text(json.dumps(record, indent=1))
    rolled_out(scratch / "rope").to_csv(scratch / "predicted.csv", index=False)
    paths = [path for root in roots for path in (*(root / each for each in KEPT), version_of(root))]
    members = [str(path.relative_to(scratch)) for path in paths]
    pack("scenes", scratch, [*members, "pictures.npz", "predicted.csv", "record.json"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="released-", dir="/tmp") as folder:
        main(Path(folder))
