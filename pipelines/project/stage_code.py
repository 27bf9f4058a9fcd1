"""The code that each stage runs, found by following its imports."""

from functools import cache
from pathlib import Path

from softgate.edge.imports import imported_names
from softgate.pipelines.workspace.code_links import PACKAGES, package_folder

_NO_EFFECT = (
    "softgate.pipelines.workspace.paths",
    "softgate.pipelines.cluster",
    "softgate.components.compute",
    "softgate.edge.atomic",
    "softgate.edge.errors",
    "softgate.edge.imports",
)
"""These decide where files are, where work runs and how a failure is reported. None of them changes an output."""
_REGISTRY = 'import_module(f"{__package__}.'


def code_run_by(module: str) -> list[str]:
    """The files that a module needs, by their paths in a checkout. A folder stands for all that it holds."""
    reached: set[Path] = set()
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if (path := _modules().get(name)) and path not in reached and not name.startswith(_NO_EFFECT):
            reached.add(path)
            waiting += _imports(path)
    return [entry for place in PACKAGES for entry in _listed(package_folder(place), Path(place), reached)]


@cache
def _modules() -> dict[str, Path]:
    return {
        ".".join([package, *path.relative_to(folder).with_suffix("").parts]).removesuffix(".__init__"): path
        for place, package in PACKAGES.items()
        for folder in [package_folder(place)]
        for path in folder.rglob("*.py")
    }


@cache
def _imports(path: Path) -> set[str]:
    """A registry, such as that of the readers, loads the modules beside it by name."""
    source = path.read_text(encoding="utf-8")
    beside = {name for name, each in _modules().items() if each.parent == path.parent and _REGISTRY in source}
    return imported_names(source) | beside


def _listed(folder: Path, place: Path, reached: set[Path]) -> list[str]:
    """DVC is much quicker with one folder than with its files. A page's template counts with the code beside it."""
    held = {path for path in _modules().values() if str(path).startswith(f"{folder}/")}
    if not held & reached:
        return []
    if all(path in reached or path.name == "__init__.py" for path in held):
        return [place.as_posix()]
    own = [path for path in held & reached if path.parent == folder and path.name != "__init__.py"]
    files = sorted([*own, *folder.glob("*.html")] if own else [])
    folders = sorted({path.relative_to(folder).parts[0] for path in held if path.parent != folder})
    return [(place / path.name).as_posix() for path in files] + [
        entry for name in folders for entry in _listed(folder / name, place / name, reached)
    ]
