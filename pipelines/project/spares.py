"""DVC rewrites its own files in place, so a kill or a full disk can leave half of one, which it then cannot open."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dvc.schema import COMPILED_LOCKFILE_SCHEMA, COMPILED_SINGLE_STAGE_SCHEMA
from dvc.utils.serialize import load_yaml

from softgate.edge.atomic import atomic_file
from softgate.pipelines.workspace import Workspace


@contextmanager
def with_spare(workspace: Workspace, path: Path) -> Iterator[None]:
    """Keep a copy of `dvc.lock` or of a `.dvc` file for as long as DVC may write it."""
    spare = _spares(workspace) / path.name
    if path.exists():
        with atomic_file(spare) as scratch:
            shutil.copyfile(path, scratch)
    try:
        yield
    except BaseException:
        mend(workspace)  # a rename needs no room
        raise
    spare.unlink(missing_ok=True)


def mend(workspace: Workspace) -> None:
    """The caller holds the run's lock."""
    for spare in list(_spares(workspace).glob("*")):
        if spare.name.startswith(".") or _is_whole(path := workspace.root / spare.name):
            spare.unlink()
        else:
            shutil.move(spare, path)
    claims = workspace.root / ".dvc" / "tmp" / "rwlock"
    try:
        json.loads(claims.read_bytes())
    except (FileNotFoundError, ValueError):
        claims.unlink(missing_ok=True)


def _spares(workspace: Workspace) -> Path:
    return workspace.state / "spares"


def _is_whole(path: Path) -> bool:
    schema = COMPILED_LOCKFILE_SCHEMA if path.name == "dvc.lock" else COMPILED_SINGLE_STAGE_SCHEMA
    try:
        content = schema(load_yaml(path))
    except Exception:  # the parser and the schema each have errors of their own
        return False
    return path.read_bytes().endswith(b"\n") and bool(content.get("stages") or content.get("outs"))
