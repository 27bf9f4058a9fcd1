"""The user's own code: a Python function, or a simulator that is a program."""

import ast
import hashlib
import importlib
import importlib.util
import runpy
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from softgate.components.twin.interface import Floats
from softgate.edge.errors import InputError

_TIMEOUT_S = 3600
_added_to_path: list[str] = []


def load_function(name: str, root: Path, key: str, noun: str = "function") -> Callable[..., Any]:
    """`name` is "file.py:function" or "module:function", and `key` is where params.yaml has it."""
    source, _, attribute = name.rpartition(":")
    where = f"params.yaml: {key} is {name}"
    if not source or not attribute:
        raise InputError(f'{where}. Name a {noun} as "file.py:name" or "module:name".')
    is_file = source.endswith(".py")
    if (folder := str((root / source).parent if is_file else root)) not in sys.path:
        sys.path.append(folder)  # last, so that no file of the user's hides a library
        _added_to_path.append(folder)
    try:
        found = runpy.run_path(str(root / source)) if is_file else vars(importlib.import_module(source))
    except Exception as error:  # the user's code may fail in any way
        raise InputError(f"{where}, but {source} does not load ({type(error).__name__}: {error}).") from error
    if not callable(found.get(attribute)):
        raise InputError(f"{where}, but {source} has no {noun} {attribute}.")
    return found[attribute]


def _imported(path: Path, top: Path) -> Iterator[Path]:
    """The files that a Python file's imports would name, if they were under `top`."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            for alias in node.names:
                place = path.parents[level - 1] if level else top
                for part in f"{module}.{alias.name}".strip(".").split("."):
                    place /= part
                    yield from (place.with_suffix(".py"), place / "__init__.py")


def files_of_code(name: str | Sequence[str], root: Path) -> list[Path]:
    """Those that a function's or a program's name points at, and the user's own modules that they import."""
    source = name.rpartition(":")[0] if isinstance(name, str) else ""
    module = source.replace(".", "/")
    words = (source, f"{module}.py", f"{module}/__init__.py") if isinstance(name, str) else name
    by_module = source and not source.endswith(".py")
    files = [(root / word, root if by_module else (root / word).parent) for word in words]
    found = []
    for path, top in files:  # the list grows
        with suppress(OSError, SyntaxError):  # most words of a command are no file
            found += [path] if path.is_file() else []
            if path.suffix == ".py":
                files += [
                    (each, top) for each in dict.fromkeys(_imported(path, top)) if (each, top) not in files
                ]
    return found


def _home(package: str, root: Path) -> Path:
    """The folder that holds a top-level module, if the user keeps it outside the workspace; and else `root`."""
    with suppress(ImportError, ValueError):
        spec = None if package == "softgate" else importlib.util.find_spec(package)
        places = spec and (spec.submodule_search_locations or [str(spec.origin)] * spec.has_location)
        for home in (Path(each).parent for each in places or ()):
            installed = {"site-packages", "dist-packages"} & set(home.parts)
            if not installed and str(home) not in _added_to_path and package not in sys.stdlib_module_names:
                return home
    return root


def _imported_names(path: Path) -> Iterator[str]:
    with suppress(OSError, SyntaxError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def files_of_twin(name: str, root: Path) -> list[Path]:
    """`files_of_code`, with the packages around them, and the modules on `PYTHONPATH` or in an editable install."""
    source, found = name.rpartition(":")[0], files_of_code(name, root)
    modules = [
        *[source] * (not source.endswith(".py")),
        *(each for path in found for each in _imported_names(path)),
    ]
    for module in modules:  # the list grows
        parts = module.split(".")
        home = _home(parts[0], root)
        for depth in range(len(parts)):
            for path in files_of_code(".".join(parts[: depth + 1]) + ":", home):
                if path.resolve() not in map(Path.resolve, found):
                    found.append(path)
                    modules += _imported_names(path)
    return found


def digest_of_code(name: str | Sequence[str], root: Path) -> str:
    digest = hashlib.sha256()
    for path in files_of_code(name, root):
        with suppress(OSError):  # a program may be run without being read
            digest.update(path.read_bytes())
    return digest.hexdigest()


class Function:
    """What `load_function` finds. It is pickled by name, and a worker loads it again from the same files."""

    def __init__(self, name: str, root: Path, key: str) -> None:
        self._function = load_function(name, root, key)
        self._origin = name, root.absolute(), key, uuid.uuid4().hex

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_afresh, self._origin


def forget_user_modules() -> None:
    """A worker lives long: what it imported on another occasion may be another workspace's, or since edited."""
    while _added_to_path:
        folder = _added_to_path.pop()
        for module_name, module in list(sys.modules.items()):
            stem = str(Path(folder, module_name.partition(".")[0]))
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith((f"{stem}.py", f"{stem}/")):
                del sys.modules[module_name]
        if folder in sys.path:
            sys.path.remove(folder)
    importlib.invalidate_caches()


@lru_cache(maxsize=1)
def _load_afresh(name: str, root: Path, key: str, occasion: str) -> Callable[..., Any]:
    forget_user_modules()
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
        import pandas as pd  # here, so that listing a twin's files does not wait for it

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
