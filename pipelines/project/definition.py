"""A workspace's `dvc.yaml`, derived from the one that is installed with Softgate."""

import hashlib
import re
from importlib.resources import files
from pathlib import Path

from softgate.edge.atomic import write_text
from softgate.pipelines.project.links import CODE, MARKER
from softgate.pipelines.workspace import Workspace

_HEADER = """\
# Derived from Softgate's own dvc.yaml, and replaced when an upgrade changes that. Put stages of your own in a
# dvc.yaml in a subfolder.
# source: {stamp}
"""
_STAMP = re.compile(r"^# source: ([0-9a-f]{16})\n", re.MULTILINE)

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


def template(name: str) -> str:
    """A file of the repository's root. The checkout links to each, and a wheel holds a copy."""
    return (files("softgate.pipelines") / "template" / name).read_text(encoding="utf-8")


def derive_definition(source: str) -> str:
    """The same stages, depending on the installed code where the source depends on the checkout's."""
    stages = source.partition("\nstages:\n")[2]
    # The first stage waits for the links, and every other stage waits for the first.
    body = _OPENING + stages.replace("    deps:\n", f"    deps:\n      - {MARKER}\n", 1)
    return _HEADER.format(stamp=_stamp(body)) + body


def write_definition(workspace: Workspace) -> None:
    write_text(workspace.definition, derive_definition(template(workspace.stages_template)))
    write_text(workspace.launcher, template("stage.sh"))


def is_outdated(workspace: Workspace) -> bool:
    """Whether `dvc.yaml` is lost or came from another release. One without a stamp is its owner's."""
    if not workspace.definition.exists():
        return True
    theirs = _STAMP.search(_read(workspace))
    return theirs is not None and theirs[0] not in derive_definition(template(workspace.stages_template))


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
