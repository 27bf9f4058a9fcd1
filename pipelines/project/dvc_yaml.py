"""A workspace's `dvc.yaml`, derived from Softgate's list of stages and from what each imports."""

import hashlib
import re
from importlib.resources import files
from pathlib import Path

from softgate.edge.atomic import write_text
from softgate.pipelines.project.stage_code import code_run_by
from softgate.pipelines.workspace.code_links import CODE, MARKER
from softgate.pipelines.workspace.paths import Workspace

_HEADER = """\
# Derived from Softgate's own stages, and replaced when an upgrade changes them. Put stages of your own in a
# dvc.yaml in a subfolder.
# source: {stamp}
"""
_STAMP = re.compile(r"^# source: ([0-9a-f]{16})\n", re.MULTILINE)
_STAGE_DEPS = re.compile(r"^    cmd: sh \.dvc/stage\.sh (\w+)\n    deps:\n(?:      - .*\n)*", re.MULTILINE)

_CHECKOUT_HEADER = """\
# Written by `make stages` from pipelines/template/stages.yaml, with the code that each stage imports.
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


def template(name: str) -> str:
    """One of the files from which a workspace is made."""
    return (files("softgate.pipelines") / "template" / name).read_text(encoding="utf-8")


def _stages(source: str, package: str) -> str:
    """The stages of a template, each with the code that it runs among its dependencies."""

    def with_code(stage: re.Match[str]) -> str:
        return stage[0] + "".join(
            f"      - ${{code}}/{path}\n" for path in code_run_by(f"{package}.{stage[1]}")
        )

    return _STAGE_DEPS.sub(with_code, source.partition("\nstages:\n")[2])


def checkout_definition() -> str:
    """The `dvc.yaml` of Softgate's own repository, whose stages depend on the checkout's files."""
    return _CHECKOUT_HEADER + _stages(template(Workspace.stages_template), Workspace.stages_package)


def derive_definition(workspace: Workspace) -> str:
    """A workspace's `dvc.yaml`, whose stages depend on the installed code."""
    stages = _stages(template(workspace.stages_template), workspace.stages_package)
    # The first stage waits for the links, and every other stage waits for the first.
    body = _OPENING + stages.replace("    deps:\n", f"    deps:\n      - {MARKER}\n", 1)
    return _HEADER.format(stamp=_stamp(body)) + body


def write_definition(workspace: Workspace) -> None:
    write_text(workspace.definition, derive_definition(workspace))
    write_text(workspace.launcher, template("stage.sh"))


def is_outdated(workspace: Workspace) -> bool:
    """Whether `dvc.yaml` is lost or came from another release. One without a stamp is the user's, and stays."""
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
