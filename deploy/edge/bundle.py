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
from softgate.edge.migration import bundle_from_format_1
from softgate.edge.model import Arrays, Model, load_arrays, save_arrays
from softgate.edge.thresholds import Thresholds

FORMAT = 2
MANIFEST, WEIGHTS, THRESHOLDS, ONNX = "manifest.json", "weights.npz", "thresholds.json", "model.onnx"
CERTIFICATE = "certificate.json"
_REMEDY = "Copy it again, or rebuild it with `softgate run`."


def _digest(form: int, description: Mapping[str, Any], thresholds: Mapping[str, Any], arrays: Arrays) -> str:
    layout = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([form, description, thresholds, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Bundle:
    model: Model
    thresholds: Thresholds

    def __post_init__(self) -> None:
        self.thresholds.check(len(self.sensors), len(self.commands), len(self.model.faults))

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
        return _digest(FORMAT, self.model.describe(), self.thresholds.to_json(), self._arrays())

    def _arrays(self) -> Arrays:
        return {**self.model.arrays(), **self.thresholds.charts.arrays()}

    def save(self, folder: Path, onnx: bytes | None = None, lineage: Mapping[str, Any] | None = None) -> None:
        description, thresholds, arrays = self.model.describe(), self.thresholds.to_json(), self._arrays()
        digest = _digest(FORMAT, description, thresholds, arrays)
        with atomic_folder(folder) as scratch:
            write_json(
                scratch / MANIFEST,
                {"format": FORMAT, "digest": digest, **description, "lineage": lineage or {}},
            )
            write_json(scratch / THRESHOLDS, thresholds)
            save_arrays(scratch / WEIGHTS, arrays)
            if onnx is not None:
                (scratch / ONNX).write_bytes(onnx)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Bundle":
        """Read and verify a bundle. Nothing is compiled. What a certificate beside it withdraws is not claimed."""
        folder = Path(folder)
        root = folder.resolve()  # once, so that a link that moves meanwhile cannot mix two bundles
        if not (root / MANIFEST).is_file():
            raise BundleError(
                f"{folder} is not a bundle: it has no {MANIFEST}. `softgate run` builds one in artifacts/bundle."
            )
        reading = MANIFEST
        try:
            manifest = json.loads((root / reading).read_text(encoding="utf-8"))
            stated, form = manifest["digest"], manifest["format"]
            if form not in (1, FORMAT):
                raise BundleError(
                    f"{folder} has bundle format {form!r}, and this release reads up to format {FORMAT}. "
                    "Upgrade Softgate."
                )
            reading = THRESHOLDS
            stored = thresholds = json.loads((root / reading).read_text(encoding="utf-8"))
            reading = WEIGHTS
            kept = arrays = load_arrays(root / reading)
            reading = CERTIFICATE
            withdrawn = _withdrawn_by(root / reading, stated)
            reading = "the files do not fit together"
            if form == 1:
                thresholds, arrays = bundle_from_format_1(manifest, stored, kept)
            thresholds = thresholds | {"withdrawn": sorted({*thresholds["withdrawn"], *withdrawn})}
            bundle = cls(Model.assemble(manifest, arrays), Thresholds.assemble(thresholds, arrays))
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
        if _digest(form, bundle.model.describe(), stored, kept) != stated:
            raise BundleError(
                f"The bundle {folder} has been altered: it does not match its digest. {_REMEDY}"
            )
        vars(bundle)["digest"] = stated  # of what is stored, and not of its migrated form
        return bundle


def _withdrawn_by(certificate: Path, digest: str) -> list[str]:
    """The seal scores a finished bundle, and may change nothing in it. So what fails there is withdrawn here."""
    if not certificate.exists():
        return []
    stored = json.loads(certificate.read_text(encoding="utf-8"))
    checks = stored["checks"] if stored["digest"] == digest else []
    return [check["capability"] for check in checks if check["outcome"] == "withdrawn"]
