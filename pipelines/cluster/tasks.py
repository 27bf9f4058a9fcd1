"""What runs on a worker, and what the worker must have installed."""

import hashlib
import pickle
import socket
import sys
import threading
from contextlib import chdir, nullcontext
from functools import cache
from importlib import metadata
from importlib.resources import files
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from softgate.edge.errors import InputError

Installation = dict[str, str]
"""The versions that a worker must share with this process to give the same results."""

REMEDY = "Install the same Softgate there, with its `cluster` extra, and start it again."

_PACKAGES = ("softgate.edge", "softgate.components", "softgate.pipelines")
_LIBRARIES = ("softgate", "numpy", "scipy", "numba", "distributed", "prefect", "prefect-dask")
# A user's simulator may not be thread-safe, and all threads share one working folder.
_one_at_a_time = threading.Lock()


@cache  # so a worker that was started before an upgrade goes on reporting the code that it has loaded
def installation() -> Installation:
    versions = {name: _version(name) for name in _LIBRARIES}
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"Python": python, **versions, "Softgate's source": _source_digest()}


def difference(theirs: Installation, ours: Installation) -> str | None:
    for name, own in ours.items():
        if theirs.get(name) != own:
            return f"has {name} {theirs.get(name, 'missing')}, and this machine has {own}"
    return None


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "missing"


def _source_digest() -> str:
    """Two commits can carry the same version number."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        folder = Path(str(files(package)))
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.relative_to(folder).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:12]


def require_same(wanted: Installation) -> None:
    """Check this worker's installation. Each task does, since a worker may join after the first check."""
    if found := difference(installation(), wanted):
        raise InputError(f"A Dask worker on {socket.gethostname()} {found}. {REMEDY}")


def do_piece(wanted: Installation, folder: Path | None, work: bytes, piece: bytes) -> Any:
    require_same(wanted)
    with _one_at_a_time, chdir(folder) if folder else nullcontext():
        function = pickle.loads(work)
        with threadpool_limits(1):  # which reaches only the libraries that are loaded by now
            return function(pickle.loads(piece))
