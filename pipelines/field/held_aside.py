"""Asking a person about the logs that are held aside, and recording the answer."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from softgate.components.logs.split.ledger import DoubtedLog, Ledger, read_ledger, write_ledger
from softgate.edge.errors import InputError
from softgate.pipelines.workspace.paths import Workspace

Answer = Literal["healthy", "worn", "changed"]


def unanswered(workspace: Workspace) -> list[DoubtedLog]:
    with suppress(InputError):  # whatever else reads a damaged ledger says so
        if ledger := read_ledger(workspace.ledger):
            return ledger.unanswered
    return []


def question(logs: Sequence[DoubtedLog]) -> str:
    """What to ask the user about these held logs. Empty if there are none."""
    if not logs:
        return ""
    lines = [f"{log.name} is held aside. {log.finding}" for log in logs]
    ask = "Was the robot healthy, worn, or changed for good? Say which: `softgate maintenance answer ANSWER LOG...`."
    return "\n".join([*lines, ask])


def _named(workspace: Workspace, ledger: Ledger, path: Path) -> list[DoubtedLog]:
    """The held logs that `path` names: a path in the workspace, a folder there, or a bare file name."""
    there = path.resolve()
    found = [log for log in ledger.doubted if (workspace.root / log.name).resolve().is_relative_to(there)]
    found = found or [log for log in ledger.doubted if str(path) == log.name]
    alike = [log for log in ledger.doubted if Path(log.name).name == path.name]
    if not found and len(alike) != 1:
        held = ", ".join(log.name for log in ledger.doubted)
        raise InputError(
            f"{path} is not one of the logs that were held aside. "
            + (f"Name one of {held}." if held else "There is none.")
        )
    return found or alike


def record_answer(workspace: Workspace, paths: Sequence[Path], answer: Answer) -> list[DoubtedLog]:
    """The caller holds the run's lock."""
    ledger = read_ledger(workspace.ledger) or Ledger(method="blocks", logs=())
    chosen = {log.digest: log for path in paths for log in _named(workspace, ledger, path)}
    doubted = tuple(
        log.model_copy(update={"answer": answer}) if log.digest in chosen else log for log in ledger.doubted
    )
    write_ledger(ledger.model_copy(update={"doubted": doubted}), workspace.ledger)
    return list(chosen.values())
