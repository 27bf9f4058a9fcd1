"""Using a scene's model through its public names. The same code made the record and checks it."""

import json

import mlflow
import numpy as np
import pandas as pd

from softgate.components.scenes.gate import Footage, SceneGate, SceneModel, drawing_on

SEQUENCE = "data/sequences/000"


def version_of(root):
    """The folder of the workspace's only MLflow version."""
    (logged,) = (root / ".softgate/mlflow").rglob("MLmodel")
    return logged.parent


def model_of(root):
    return version_of(root) / "artifacts/bundle"


def rolled_out(root):
    model = mlflow.pyfunc.load_model(str(version_of(root)))
    return model.predict(pd.read_csv(root / SEQUENCE / "joints.csv"))


def watched(root):
    """The decision on each frame after the first, while the object's mask drifts away from where it was filmed."""
    joints, films = pd.read_csv(root / SEQUENCE / "joints.csv").to_numpy(), []
    for camera in json.loads((root / "data/cameras.json").read_text()):
        with np.load(root / SEQUENCE / f"{camera['name']}.npz") as film:
            films.append(dict(film))
    for film in films:
        film["object"] = [np.roll(mask, 2 * max(k - 2, 0), axis=1) for k, mask in enumerate(film["object"])]
    shots = [
        [Footage(**{kind: frames[k] for kind, frames in film.items()}) for film in films]
        for k in range(len(joints))
    ]
    with drawing_on("cpu"):
        gate = SceneGate(SceneModel.load(model_of(root)), joints[0], shots[0])
        return [gate.step(*frame) for frame in zip(joints[1:], shots[1:], strict=True)]
