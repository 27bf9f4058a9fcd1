"""A bundle: the folder that holds everything a gate needs, and no code."""

import hashlib
import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from softgate.edge.atomic import atomic_folder, write_json
from softgate.edge.errors import BundleError
from softgate.edge.model import Arrays, Model, load_arrays, save_arrays
from softgate.edge.thresholds import Thresholds

FORMAT = 1
MANIFEST, WEIGHTS, THRESHOLDS, ONNX = "manifest.json", "weights.npz", "thresholds.json", "model.onnx"
_REMEDY = "Copy it again, or rebuild it with `softgate run`."


def _digest(description: Mapping[str, Any], thresholds: Mapping[str, Any], arrays: Arrays) -> str:
    layout = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([FORMAT, description, thresholds, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Bundle:
    model: Model
    thresholds: Thresholds

    def __post_init__(self) -> None:
        self.thresholds.check(len(self.sensors), len(self.model.faults))

    @property
    def sensors(self) -> tuple[str, ...]:
        return self.model.sensors

    @property
    def commands(self) -> tuple[str, ...]:
        """With the context after them, as the columns of an episode's commands are."""
        return self.model.commands

    @property
    def rate_hz(self) -> float:
        return self.model.rate_hz

    @cached_property
    def digest(self) -> str:
        """SHA-256 of what decides behaviour: format, channels, rate, weights, scaling and thresholds."""
        return _digest(self.model.describe(), self.thresholds.to_json(), self.model.arrays())

    def save(self, folder: Path, onnx: bytes, lineage: Mapping[str, Any]) -> None:
        manifest = {"format": FORMAT, "digest": self.digest, **self.model.describe(), "lineage": lineage}
        with atomic_folder(folder) as scratch:
            write_json(scratch / MANIFEST, manifest)
            write_json(scratch / THRESHOLDS, self.thresholds.to_json())
            save_arrays(scratch / WEIGHTS, self.model.arrays())
            (scratch / ONNX).write_bytes(onnx)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Bundle":
        """Read and verify a bundle. Nothing is compiled."""
        folder = Path(folder)
        root = folder.resolve()  # once, so that a link that moves meanwhile cannot mix two bundles
        if not (root / MANIFEST).is_file():
            raise BundleError(
                f"{folder} is not a bundle: it has no {MANIFEST}. `softgate run` builds one in artifacts/bundle."
            )
        reading = MANIFEST
        try:
            manifest = json.loads((root / reading).read_text(encoding="utf-8"))
            stated = manifest["digest"]
            if manifest["format"] != FORMAT:
                raise BundleError(
                    f"{folder} has bundle format {manifest['format']!r}, and this release reads format "
                    f"{FORMAT}. Upgrade Softgate."
                )
            reading = THRESHOLDS
            thresholds = Thresholds.from_json(json.loads((root / reading).read_text(encoding="utf-8")))
            reading = WEIGHTS
            arrays = load_arrays(root / reading)
            reading = "the files do not fit together"
            bundle = cls(Model.assemble(manifest, arrays), thresholds)
        except (
            OSError,
            EOFError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            zipfile.BadZipFile,
        ) as error:
            raise BundleError(f"The bundle {folder} is damaged ({reading}: {error}). {_REMEDY}") from error
        if bundle.digest != stated:
            raise BundleError(
                f"The bundle {folder} has been altered: it does not match its digest. {_REMEDY}"
            )
        return bundle
