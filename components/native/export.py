"""Writing the folder that a C or C++ project needs."""

from importlib.resources import files
from pathlib import Path

from softgate.components.native.gate_file import GATE_FILE, pack_gate
from softgate.components.native.library import LIBRARY, library_for
from softgate.components.native.targets import Target
from softgate.edge.atomic import atomic_file
from softgate.edge.errors import InputError

_FIXED = ("softgate.h", "softgate-config.cmake", "example/main.c", "example/CMakeLists.txt")


def export_c(bundle: Path, out: Path, target: Target) -> None:
    """Whatever else the folder holds stays, and so does an example that the user may have edited.

    Raises:
        InputError: The bundle cannot be read, or the folder cannot be written.
    """
    contents = {GATE_FILE: pack_gate(bundle)}
    try:
        (out / "example").mkdir(parents=True, exist_ok=True)
        contents[LIBRARY] = library_for(target)
        for name in _FIXED:
            if not (name.startswith("example/") and (out / name).exists()):
                contents[name] = files(__package__).joinpath("files", name).read_bytes()
        for name, content in contents.items():
            with atomic_file(out / name) as scratch:
                scratch.write_bytes(content)
    except OSError as error:
        raise InputError(f"{error.filename or out} cannot be written ({error.strerror}).") from error
