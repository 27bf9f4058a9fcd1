"""Each run's summaries, kept by the gate's digest and the run's content, so that a run is replayed only once."""

import hashlib
import json
import os
import shutil
import stat
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from softgate.edge.atomic import write_text
from softgate.pipelines.workspace.releases import short

_METHOD = 1
"""Raise it when a summary comes to mean something else."""
_GATES_KEPT = 3
_INDEX = "contents.json"


class Store:
    """With no folder, or one that cannot be written, nothing is kept. A damaged entry is made again."""

    def __init__(self, folder: Path | None, digest: str, settings: object) -> None:
        self._root, self._folder = folder, folder and folder / short(digest)
        self._salt = repr((_METHOD, version("softgate"), digest, settings))
        index = self._load(folder and folder / _INDEX)
        self._index: dict[str, Any] = index if isinstance(index, dict) else {}

    def content(self, path: Path) -> str:
        """The file's SHA-256. It is read only if it has changed since the last time."""
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise OSError("it is not an ordinary file")
        sign, known = [status.st_size, status.st_mtime_ns, status.st_ctime_ns], self._index.get(str(path))
        if isinstance(known, list) and known[1:] == sign:
            return str(known[0])
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self._index[str(path)] = [digest, *sign]
        return digest

    def get(self, key: object) -> Any:
        return self._load(self._path(key))

    def put(self, key: object, value: object) -> None:
        self._save(self._path(key), value)

    def close(self) -> None:
        """Keep the files' digests, and drop the summaries of gates that have not been asked about for longest."""
        if self._root is None or self._folder is None:
            return
        self._save(
            self._root / _INDEX, {path: own for path, own in self._index.items() if Path(path).exists()}
        )
        with suppress(OSError):
            os.utime(self._folder)
            gates = sorted(
                filter(Path.is_dir, self._root.iterdir()), key=lambda each: -each.stat().st_mtime_ns
            )
            for folder in gates[_GATES_KEPT:]:
                shutil.rmtree(folder)

    def _path(self, key: object) -> Path | None:
        name = hashlib.sha256(f"{self._salt}{key!r}".encode()).hexdigest()[:32]
        return self._folder and self._folder / f"{name}.json"

    @staticmethod
    def _load(path: Path | None) -> Any:
        with suppress(OSError, ValueError):
            return path and json.loads(path.read_bytes())
        return None

    @staticmethod
    def _save(path: Path | None, value: object) -> None:
        if path:
            with suppress(OSError):
                write_text(path, json.dumps(value, separators=(",", ":")))
