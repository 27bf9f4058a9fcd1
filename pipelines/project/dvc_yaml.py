"""A workspace's `dvc.yaml`, derived from Softgate's list of stages and from what each imports."""

import hashlib
import json
import os
import re
from functools import cache
from importlib.resources import files
from pathlib import Path

from softgate.components.twin.loading.sources import files_of
from softgate.edge.atomic import write_text
from softgate.edge.imports import imported_names
from softgate.pipelines.workspace.code_links import CODE, MARKER, PACKAGES, package_folder
from softgate.pipelines.workspace.paths import Workspace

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
_HEADER = """\
# Derived from Softgate's own stages, and replaced when an upgrade changes them. Put stages of your own in a
# dvc.yaml in a subfolder.
# source: {stamp}
"""
_STAMP = re.compile(r"^# source: ([0-9a-f]{16})\n", re.MULTILINE)
_STAGE_DEPS = re.compile(r"^    cmd: sh \.dvc/stage\.sh (\w+)\n    deps:\n(?:      - .*\n)*", re.MULTILINE)
_TWIN_DEPS = "    cmd: sh .dvc/stage.sh twin\n    deps:\n"
_OUTPUTS = re.compile(r"^    outs:\n(?:      - .*\n)*", re.MULTILINE)
_CACHED = re.compile(r"^      - [^:\n]+$", re.MULTILINE)

_CHECKOUT_HEADER = """\
# Written by `make stages` from pipelines/template/stages.yaml, with the code that each stage imports.
# No output is cached here, since the demo's remote holds only the logs, and `dvc pull` would fail on the rest.
vars:
  - code: .

stages:
"""

_OPENING = f"""\
vars:
  - code: {CODE}

stages:
  link:
    desc: Find the installed code
    cmd: sh .dvc/stage.sh link
    outs:
      - {MARKER}: {{cache: false}}

"""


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


def template(name: str) -> str:
    """One of the files from which a workspace is made."""
    return (files("softgate.pipelines") / "template" / name).read_text(encoding="utf-8")


def _stages(source: str, package: str) -> str:
    """The stages of a template, each with the code that it runs among its dependencies."""

    def with_code(stage: re.Match[str]) -> str:
        return stage[0] + "".join(
            f"      - ${{code}}/{path}\n" for path in code_run_by(f"{package}.{stage[1]}")
        )

    stages, count = _STAGE_DEPS.subn(with_code, source.partition("\nstages:\n")[2])
    if count != stages.count(" cmd: "):
        raise ValueError(
            "in the list of stages, each `cmd:` must be followed by `deps:`, with one on each line"
        )
    return stages


def checkout_definition() -> str:
    """The `dvc.yaml` of Softgate's own repository, whose stages depend on the checkout's files."""
    stages = _stages(template(Workspace.stages_template), Workspace.stages_package)
    return _CHECKOUT_HEADER + _OUTPUTS.sub(
        lambda outs: _CACHED.sub(r"\g<0>: {cache: false}", outs[0]), stages
    )


def _twin_files(workspace: Workspace) -> str:
    """As lines of dependencies."""
    twin = workspace.settings.twin_named
    paths = {os.path.relpath(each, workspace.root) for each in files_of(twin, workspace.root)} if twin else ()
    return "".join(f"      - {json.dumps(path, ensure_ascii=False)}\n" for path in sorted(paths))


def derive_definition(workspace: Workspace) -> str:
    """A workspace's `dvc.yaml`, whose stages depend on the installed code and on the twin's files."""
    stages = _stages(template(workspace.stages_template), workspace.stages_package)
    if _TWIN_DEPS in stages:
        stages = stages.replace(_TWIN_DEPS, _TWIN_DEPS + _twin_files(workspace))
    # The first stage waits for the links, and every other stage waits for the first.
    body = _OPENING + stages.replace("    deps:\n", f"    deps:\n      - {MARKER}\n", 1)
    return _HEADER.format(stamp=_stamp(body)) + body


def write_definition(workspace: Workspace) -> None:
    write_text(workspace.definition, derive_definition(workspace))
    write_text(workspace.launcher, template("stage.sh"))


def is_outdated(workspace: Workspace) -> bool:
    """Whether `dvc.yaml` is lost, or is for another release or twin. One without a stamp is the user's, and stays."""
    if not workspace.definition.exists():
        return True
    theirs = _STAMP.search(_read(workspace))
    return theirs is not None and theirs[0] not in derive_definition(workspace)


def keep_if_edited(workspace: Workspace) -> Path | None:
    """Copy a derived `dvc.yaml` aside if someone has changed it, and say where."""
    text = _read(workspace) if workspace.definition.exists() else ""
    stamp = _STAMP.search(text)
    if stamp is None or stamp[1] == _stamp(text[stamp.end() :]):
        return None
    copy = workspace.root / f"dvc.yaml.{_stamp(text)[:8]}.edited"
    write_text(copy, text)
    return copy


def _read(workspace: Workspace) -> str:
    return workspace.definition.read_text(encoding="utf-8", errors="replace")


def _stamp(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:16]
