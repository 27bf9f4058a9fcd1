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

_PROVISIONAL = (
    "Provisional means that some checks need more logs. An Agent needs allow_provisional to take it."
)


def run() -> None:
    workspace = current_workspace()
    _ = workspace.settings  # a mistake there is reported before anything is started or written
    with only_run(workspace):
        run_in(workspace)


def run_in(workspace: Workspace, rotate: bool = False) -> "Promotion":
    """Run the flow, record how it ended and print the outcome. The caller holds the run's lock."""
    record = LastRun.starting()
    record.save(workspace)
    try:
        with details_to_log(workspace, "run"):
            promotion, found = interruptibly(partial(_run_flow, workspace, rotate))
    except SoftgateError as error:
        stopped = isinstance(error, InterruptError)
        ended = replace(record, outcome="interrupted" if stopped else "failed", message=str(error))
        with suppress(OSError):  # a full disk must not hide what it caused
            ended.save(workspace)
        raise
    ended = replace(record, outcome="completed", message=promotion.headline, state=fingerprint(workspace))
    ended.save(workspace)
    _conclude(workspace, promotion, found)
    return promotion


def _conclude(workspace: Workspace, promotion: "Promotion", found: "Assessment") -> None:
    """Print the last screen: what was built, its verdict and what to do next, once each."""
    seal, step = found.seal, _next_step(promotion, found)
    lines = ["", promotion.headline]
    if promotion.outcome == "waiting":
        lines.append(seal.finding)
    elif promotion.outcome == "refused":
        lines += [f"  - {sentence}" for sentence in promotion.grounds]
    elif short := [c.name for c in found.candidate.certificate.checks if c.outcome == "not_enough_data"]:
        lines += [_PROVISIONAL, f"Need more data: {', '.join(short)}"]
    lines += [*found.candidate.withdrawals, *(f"Warning: {sentence}" for sentence in seal.drift)]
    if seal.remedy and seal.remedy != step:
        lines.append(seal.remedy)
    if not promotion.champion:
        lines.append("There is no champion yet.")
    else:
        stays = "" if promotion.outcome == "champion" else f", which stays {promotion.champion}"
        lines.append(f"Robots load: {shown(champion_folder(workspace))}{stays}")
    lines += [f"Seal:        {found.standing}", f"Report:      {shown(workspace.report)}"]
    print(*lines, f"Next:        {step}", sep="\n")
    if asked := question(unanswered(workspace)):
        print(f"\n{asked}")


def _next_step(promotion: "Promotion", found: "Assessment") -> str:
    """The step that the report gives, but without repeating a remedy that is on the screen already."""
    from softgate.components.benchmark.certification.remedies import next_step

    if promotion.outcome == "refused":
        return "Fix what is listed above, and type `softgate run` again."
    if promotion.outcome == "challenger":
        return "To promote it, type `softgate promote`, or give it the alias `champion` in MLflow."
    if promotion.outcome == "champion" and found.candidate.withdrawn and not found.seal.remedy:
        return "Use the gate without what is withdrawn, or follow the remedies above."
    return next_step(found.candidate.certificate, found.seal)


def _run_flow(workspace: Workspace, rotate: bool) -> "tuple[Promotion, Assessment]":
    with serving(workspace, "softgate.pipelines.orchestration.flow") as module:
        return module.build_and_release(workspace.root, rotate)
