"""The user's own code: a Python function, or a simulator that is a program."""

import hashlib
import importlib
import runpy
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from softgate.components.asbi.mixture import Floats
from softgate.edge.errors import InputError

_TIMEOUT_S = 3600
_added_to_path: list[str] = []


def load_function(name: str, root: Path, key: str) -> Callable[..., Any]:
    """`name` is "file.py:function" or "module:function", and `key` is where params.yaml has it."""
    source, _, attribute = name.rpartition(":")
    where = f"params.yaml: {key} is {name}"
    if not source or not attribute:
        raise InputError(f'{where}. Name a function as "file.py:function" or "module:function".')
    is_file = source.endswith(".py")
    if (folder := str((root / source).parent if is_file else root)) not in sys.path:
        sys.path.append(folder)  # last, so that no file of the user's hides a library
        _added_to_path.append(folder)
    try:
        found = runpy.run_path(str(root / source)) if is_file else vars(importlib.import_module(source))
    except Exception as error:  # the user's code may fail in any way
        raise InputError(f"{where}, but {source} does not load ({type(error).__name__}: {error}).") from error
    if not callable(found.get(attribute)):
        raise InputError(f"{where}, but {source} has no function {attribute}.")
    return found[attribute]


def digest_of_code(name: str | Sequence[str], root: Path) -> str:
    """Of the files that a function's or a program's name points at. What they load in turn is not seen."""
    source = name.rpartition(":")[0] if isinstance(name, str) else ""
    words = (source, f"{source.replace('.', '/')}.py") if isinstance(name, str) else name
    digest = hashlib.sha256()
    for path in (root / word for word in words):
        with suppress(OSError):  # most words of a command are no file
            digest.update(path.read_bytes() if path.is_file() else b"")
    return digest.hexdigest()


class Function:
    """What `load_function` finds. It travels by name, and is loaded again from the same files where it arrives."""

    def __init__(self, name: str, root: Path, key: str) -> None:
        self._function = load_function(name, root, key)
        self._origin = name, root.absolute(), key, uuid.uuid4().hex

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_afresh, self._origin


@lru_cache(maxsize=1)
def _load_afresh(name: str, root: Path, key: str, occasion: str) -> Callable[..., Any]:
    """A worker lives long: what it imported for another `occasion` may be another workspace's, or since edited."""
    while _added_to_path:
        folder = _added_to_path.pop()
        for module_name, module in list(sys.modules.items()):
            stem = str(Path(folder, module_name.partition(".")[0]))
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith((f"{stem}.py", f"{stem}/")):
                del sys.modules[module_name]
        if folder in sys.path:
            sys.path.remove(folder)
    importlib.invalidate_caches()
    return load_function(name, root, key)


@dataclass(frozen=True)
class Program:
    """It is run with a folder as its last argument, and leaves sensors.npy or sensors.csv there."""

    words: Sequence[str]
    root: Path
    parameters: Sequence[str]
    commands: Sequence[str]
    sensors: Sequence[str]

    def __call__(self, theta: Floats, commands: Floats, rng: np.random.Generator) -> Floats:
        with tempfile.TemporaryDirectory(prefix="softgate-simulation-") as scratch:
            folder = Path(scratch)
            pd.DataFrame(theta, columns=list(self.parameters)).to_csv(folder / "theta.csv", index=False)
            pd.DataFrame(commands, columns=list(self.commands)).to_csv(folder / "commands.csv", index=False)
            (folder / "seed.txt").write_text(f"{rng.integers(2**31)}\n")
            done = subprocess.run(
                [*self.words, scratch],
                cwd=self.root,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_TIMEOUT_S,
                check=False,
            )
            if done.returncode:
                last_line = done.stderr.strip().rpartition("\n")[2]
                raise RuntimeError(f"{self.words[0]} ended with status {done.returncode}: {last_line}")
            if (folder / "sensors.npy").exists():
                return np.load(folder / "sensors.npy", allow_pickle=False)
            if not (folder / "sensors.csv").exists():
                raise RuntimeError(f"{self.words[0]} left neither sensors.npy nor sensors.csv in its folder")
            table = pd.read_csv(folder / "sensors.csv", skip_blank_lines=False)[list(self.sensors)]
            return table.to_numpy(np.float64).reshape(len(theta), len(commands), len(self.sensors))
