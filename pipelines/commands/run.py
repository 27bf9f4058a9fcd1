"""`softgate run`"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from softgate.edge.errors import SoftgateError
from softgate.pipelines.commands.paths import current_workspace, shown
from softgate.pipelines.field.held_aside import question, unanswered
from softgate.pipelines.orchestration.launch import details_to_log, serving
from softgate.pipelines.workspace.interrupts import InterruptError, interruptibly
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import champion_folder
from softgate.pipelines.workspace.run_lock import LastRun, fingerprint, only_run

if TYPE_CHECKING:
    from softgate.pipelines.registry.promotion import Promotion
    from softgate.pipelines.sealing.status import Assessment


def run() -> None:
    workspace = current_workspace()
    _ = workspace.settings  # a mistake there is reported before anything is started or written
    with only_run(workspace):
        run_in(workspace)


def run_in(workspace: Workspace, rotate: bool = False) -> "Promotion":
    """The caller holds the run's lock."""
    record = LastRun.starting()
    record.save(workspace)
    try:
        with details_to_log(workspace, "run"):
            promotion, found = interruptibly(partial(_run_flow, workspace, rotate))
    except SoftgateError as error:
        stopped = isinstance(error, InterruptError)
        with suppress(OSError):  # a full disk must not hide what it caused
            replace(record, outcome="interrupted" if stopped else "failed", message=str(error)).save(
                workspace
            )
        raise
    replace(record, outcome="completed", message=promotion.headline, state=fingerprint(workspace)).save(
        workspace
    )
    _conclude(workspace, promotion, found)
    return promotion


def _conclude(workspace: Workspace, promotion: "Promotion", found: "Assessment") -> None:
    seal = found.seal
    print(f"\n{promotion.headline}")
    if promotion.outcome == "waiting":
        print(seal.finding)
    elif promotion.grounds and promotion.outcome != "refused":
        print("It is provisional because these need more data:")
    for sentence in promotion.grounds:
        print(f"  - {sentence}")
    for sentence in found.candidate.withdrawals:
        print(sentence)
    for sentence in seal.drift:
        print(f"Warning: {sentence}")
    if seal.remedy:
        print(seal.remedy)
    if promotion.outcome != "champion":
        print(
            f"The champion stays {promotion.champion}." if promotion.champion else "There is no champion yet."
        )
    if promotion.outcome == "challenger":
        print("To promote it, type `softgate promote`, or give it the alias `champion` in MLflow.")
    if promotion.champion:
        print(f"Robots load: {shown(champion_folder(workspace))}")
    print(f"Seal:        {found.standing}")
    print(f"Report:      {shown(workspace.report)}")
    if asked := question(unanswered(workspace)):
        print(f"\n{asked}")


def _run_flow(workspace: Workspace, rotate: bool) -> "tuple[Promotion, Assessment]":
    with serving(workspace, "softgate.pipelines.orchestration.flow") as module:
        return module.build_and_release(workspace.root, rotate)
