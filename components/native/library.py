"""Building `libsoftgate.a`. It holds nothing of any bundle, so each target's is built once and then kept."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm
import numba
from filelock import FileLock
from platformdirs import user_cache_path

from softgate.components.native import lowering
from softgate.components.native.archive import Member, static_library
from softgate.components.native.objects import machine_for, modules_for
from softgate.components.native.targets import Target
from softgate.edge.atomic import atomic_file
from softgate.edge.jit import source_digest

LIBRARY = "libsoftgate.a"


def _place(name: str) -> Path:
    origin = f"{source_digest(__name__)} {numba.__version__} {llvmlite.__version__}"
    return (
        user_cache_path("softgate") / "native" / f"{hashlib.sha256(origin.encode()).hexdigest()[:16]}-{name}"
    )


def _kept(name: str, make: Callable[[], bytes]) -> bytes:
    """A kept file ends with its own SHA-256, since damaged machine code would still link."""
    place = _place(name)
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{place}.lock").acquire()
    except OSError:  # a home that cannot be written to
        return make()
    with lock:
        stored = place.read_bytes() if place.exists() else b""
        if hashlib.sha256(stored[:-32]).digest() == stored[-32:]:
            return stored[:-32]
        content = make()
        with atomic_file(place) as scratch:
            scratch.write_bytes(content + hashlib.sha256(content).digest())
        return content


def _lower(switches: Mapping[str, str]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="softgate-") as folder:
        out = Path(folder, "library.bc")
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment |= {"NUMBA_CACHE_DIR": folder, **switches}
        subprocess.run([sys.executable, "-P", "-m", lowering.__name__, out], env=environment, check=True)
        return out.read_bytes()


def lowered(check_bounds: bool = False) -> bytes:
    """The bitcode that all targets share. With `check_bounds`, an index that is out of range stops the program."""
    if check_bounds:
        return _kept("checked.bc", lambda: _lower({"NUMBA_BOUNDSCHECK": "1"}))
    return _kept("library.bc", lambda: _lower({}))


def _build(target: Target) -> bytes:
    members = []
    for name, level, module in modules_for(lowered(), target):
        defined = [each for each in module.functions if not each.is_declaration]
        symbols = [each.name for each in defined if each.linkage == llvm.Linkage.external]
        members.append(Member(f"{name}.o", machine_for(target, level).emit_object(module), symbols))
    return static_library(members)


def is_built(target: Target) -> bool:
    return _place(f"{target.triple}.a").exists()


def library_for(target: Target) -> bytes:
    return _kept(f"{target.triple}.a", lambda: _build(target))
