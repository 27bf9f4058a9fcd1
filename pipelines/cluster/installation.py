"""What a worker must share with this process, if it is to give the same results."""

import hashlib
import sys
from functools import cache
from importlib import metadata
from importlib.resources import files
from pathlib import Path

Installation = dict[str, str]

REMEDY = "Install the same Softgate there, with its `cluster` extra, and start it again."

_PACKAGES = ("softgate.edge", "softgate.components", "softgate.pipelines")
_LIBRARIES = ("softgate", "numpy", "scipy", "numba", "distributed", "prefect", "prefect-dask")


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
