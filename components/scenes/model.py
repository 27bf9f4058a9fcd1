"""A trained scene as a folder with no code and no pickles: all that is needed to simulate it and to watch it."""

import hashlib
import json
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.capture.settings import HierarchySettings, NetworkSettings, SplatSettings
from softgate.components.scenes.monitor import GapLimits
from softgate.components.scenes.rig import Rig
from softgate.components.scenes.rods.rod import Rod
from softgate.components.scenes.simulator.model import Simulator
from softgate.components.scenes.splatting.ply import read_ply, write_ply
from softgate.components.scenes.splatting.rendering import Picture
from softgate.components.scenes.splatting.splats import Splats
from softgate.edge.atomic import atomic_folder
from softgate.edge.errors import InputError
from softgate.edge.json_file import JsonFormat

_BACKDROP_FRAMES = 40
FORMAT = JsonFormat(1, "Copy it again, or rebuild it with `softgate scene run`.")
_FILES = ("rig.json", "robot.urdf", "weights.npz", "start.ply")


class Backdrop(NamedTuple):
    """The empty scene as one camera sees it."""

    rgb: Tensor
    depth: Tensor
    """In metres; 0 without depth."""

    @classmethod
    def of(cls, footage: Sequence[Footage]) -> "Backdrop":
        """From one camera's sequences: each pixel's median where it shows neither object nor robot."""
        shots = [
            own[k]
            for own in footage
            for k in np.linspace(0, len(own.rgb) - 1, -(-_BACKDROP_FRAMES // len(footage)) + 1, dtype=int)
        ]
        layers = np.array(
            [np.dstack([s.rgb / 255, 0 * s.object if s.depth is None else s.depth / 1000]) for s in shots]
        )
        layers[np.array([each.object | each.robot for each in shots])] = np.nan
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            median = np.nanmedian(layers, axis=0)
        nearest = ndimage.distance_transform_edt(
            np.isnan(median[..., 0]), return_distances=False, return_indices=True
        )
        filled = torch.tensor(np.nan_to_num(median[*nearest]), dtype=torch.float32)
        return cls(filled[..., :3], filled[..., 3])

    def behind(self, drawn: Picture) -> tuple[Tensor, Tensor]:
        return drawn.over(self.rgb).clamp(0, 1), drawn.depth + (1 - drawn.alpha) * self.depth


@dataclass(frozen=True, eq=False)
class SceneModel:
    """A trained simulator of one scene, with its cameras and its limits of trust."""

    rig: Rig
    splats: SplatSettings
    hierarchy: HierarchySettings
    network: NetworkSettings
    simulator: Simulator
    limits: GapLimits
    backdrops: Sequence[Backdrop]
    start: Splats | None
    """The object as it lay in one training sequence, for rollouts that bring no first frame."""
    digest: str = ""
    """Of a model that was loaded."""
    rod: Rod | None = None
    """For markers on a rope. It takes the place of `simulator`, which is then neither trained nor stored."""

    def save(self, folder: Path) -> None:
        weights = self.simulator.state_dict()
        arrays = self.rod.arrays() if self.rod else {name: value.numpy() for name, value in weights.items()}
        arrays |= {
            f"backdrop.{k}.{n}": v.numpy()
            for k, b in enumerate(self.backdrops)
            for n, v in b._asdict().items()
        }
        driven = self.simulator.driven
        manifest = {
            **{name: getattr(self, name).model_dump() for name in ("splats", "hierarchy", "network")},
            "limits": self.limits._asdict(),
            "driven": None if driven is None else driven.tolist(),
        }
        with atomic_folder(folder) as scratch:
            self.rig.save(scratch)
            with zipfile.ZipFile(scratch / "weights.npz", "w") as archive:  # no dates, for a stable digest
                for name, array in arrays.items():
                    with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                        np.save(member, array, allow_pickle=False)
            if self.start:
                write_ply(self.start, scratch / "start.ply")
            digest = _digest({"format": FORMAT.version, **manifest}, scratch)
            FORMAT.write(scratch / "manifest.json", manifest | {"digest": digest})

    @classmethod
    def load(cls, folder: Path) -> "SceneModel":
        """Load a trained model.

        Args:
            folder: one that `softgate scene run` wrote, such as `releases/champion`.

        Returns:
            The model, for a `SceneGate` or `simulate_markers`.

        Raises:
            InputError: the folder is not a scene's model, has another format, or does not match its digest.
        """
        if not (folder / "rig.json").is_file():
            raise InputError(f"{folder} is not a scene's model. `softgate scene run` makes one.")
        with FORMAT.reading(folder / "manifest.json", with_version=True) as manifest:
            if (digest := manifest.pop("digest", None)) != _digest(manifest, folder):
                raise InputError(
                    f"{folder} does not match its digest: a file is changed or missing. Copy it again."
                )
        rig, network = Rig.load(folder), NetworkSettings(**manifest["network"])
        with np.load(folder / "weights.npz", allow_pickle=False) as stored:
            rod = Rod.of_arrays(dict(stored)) if rig.chain else None
            arrays = {name: torch.from_numpy(stored[name]) for name in stored}
        backdrops = [
            Backdrop(*(arrays.pop(f"backdrop.{k}.{n}") for n in Backdrop._fields))
            for k in range(len(rig.cameras))
        ]
        driven = None if manifest["driven"] is None else torch.tensor(manifest["driven"])
        simulator = Simulator(network, rig.description.rate_hz, driven).requires_grad_(False)
        if rod is None:
            simulator.load_state_dict(arrays)
        settings = SplatSettings(**manifest["splats"]), HierarchySettings(**manifest["hierarchy"]), network
        start = read_ply(folder / "start.ply") if rig.filmed else None
        return cls(rig, *settings, simulator, GapLimits(**manifest["limits"]), backdrops, start, digest, rod)


def _digest(manifest: dict, folder: Path) -> str:
    whole = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode())
    for name in _FILES:
        whole.update(
            hashlib.sha256((folder / name).read_bytes() if (folder / name).is_file() else b"").digest()
        )
    return whole.hexdigest()
