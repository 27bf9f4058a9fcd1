"""Where a training stage keeps its checkpoints, from its start until its outputs are written."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from importlib.metadata import version
from importlib.resources import files
from operator import getitem
from pathlib import Path

from ruamel.yaml import YAML

from softgate.pipelines.workspace.code_links import PACKAGES, package_folder
from softgate.pipelines.workspace.paths import Workspace

_LIBRARIES = ("lightning", "numba", "numpy", "scipy", "torch")


@contextmanager
def checkpoints_of(workspace: Workspace, stage: str) -> Iterator[Path]:
    """Yield the stage's folder. It holds only what the same inputs, settings and code have left there."""
    home = workspace.state / "checkpoints" / stage
    folder = home / _key(workspace, stage)
    for stale in set(home.glob("*")) - {folder}:
        shutil.rmtree(stale, ignore_errors=True)
    if any(folder.rglob("*.pt")):
        print("going on from the checkpoints of a training that was stopped", flush=True)
    yield folder
    shutil.rmtree(home, ignore_errors=True)


def _key(workspace: Workspace, stage: str) -> str:
    """A hash of the inputs and settings that the list of stages gives for this one, and of all the code."""
    template = files("softgate.pipelines") / "template" / workspace.stages_template
    listed = YAML(typ="safe").load(template.read_text(encoding="utf-8"))["stages"][stage]
    settings = workspace.settings.model_dump(mode="json", by_alias=True)
    facts = {
        "inputs": {name: _hashes(workspace.root / name, "*") for name in listed["deps"]},
        "settings": {name: reduce(getitem, name.split("."), settings) for name in listed["params"]},
        "code": {place: _hashes(package_folder(place), "*.py") for place in PACKAGES},
        "libraries": {name: version(name) for name in _LIBRARIES},
    }
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def _hashes(top: Path, pattern: str) -> dict[str, str]:
    """Of a file, or of those in a folder. Paths are relative, so that a workspace may move."""
    hashes = {}
    for path in filter(Path.is_file, (top, *top.rglob(pattern))):
        with path.open("rb") as file:
            hashes[path.relative_to(top).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes
