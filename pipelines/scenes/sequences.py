"""The sequences of one set of the split, with what the stages have made of them."""

import json
from pathlib import Path

import numpy as np
import torch

from softgate.components.scenes.baselines import Fitted
from softgate.components.scenes.capture.split import Subset
from softgate.components.scenes.marker_baselines import Baselines, MarkerBaselines
from softgate.components.scenes.rig import Rig
from softgate.components.scenes.sequences import PreparedSequence
from softgate.components.scenes.splatting.ply import read_ply
from softgate.components.scenes.tracking import Tracks
from softgate.pipelines.scenes.workspace import SceneWorkspace

OPEN_SUBSETS: tuple[Subset, ...] = ("train", "validation")


def folders_of(workspace: SceneWorkspace, *subsets: Subset) -> list[Path]:
    names = json.loads((workspace.mapped / "parts.json").read_text(encoding="utf-8"))
    return [workspace.data / "sequences" / name for subset in subsets for name in names[subset]]


def load_takes(workspace: SceneWorkspace, *subsets: Subset, tracked: bool = True) -> list[PreparedSequence]:
    rig, sequences = Rig.load(workspace.mapped), []
    for folder in folders_of(workspace, *subsets):
        splats = read_ply(workspace.splats / f"{folder.name}.ply") if rig.filmed else None
        tracks = Tracks(**load_arrays(workspace.tracks / folder.name)) if tracked else None
        sequences.append(PreparedSequence(rig, folder, splats, workspace.settings.hierarchy, tracks))
    return sequences


def load_baselines(workspace: SceneWorkspace) -> Baselines:
    arrays = load_arrays(workspace.baselines)
    return Fitted(**arrays) if arrays.keys() == set(Fitted._fields) else MarkerBaselines.of_arrays(arrays)


def save_arrays(folder: Path, arrays: dict[str, np.ndarray] | dict[str, torch.Tensor]) -> None:
    """A file for each, since an archive would hold the date."""
    folder.mkdir(exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", np.asarray(array))


def load_arrays(folder: Path) -> dict[str, np.ndarray]:
    return {path.stem: np.load(path) for path in folder.glob("*.npy")}
