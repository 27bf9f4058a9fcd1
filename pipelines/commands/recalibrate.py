"""`softgate recalibrate`"""

from pathlib import Path

from softgate.edge.errors import InputError
from softgate.pipelines.commands.paths import current_workspace, shown
from softgate.pipelines.orchestration.launch import details_to_log, serving
from softgate.pipelines.recalibration.campaign import Campaign
from softgate.pipelines.versioning.folders import fetch
from softgate.pipelines.workspace.interrupts import interruptibly
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.run_lock import only_run


def recalibrate(log: Path | None, restart: bool, accept: bool) -> None:
    if sum(map(bool, (log, restart, accept))) > 1:
        raise InputError("Give one of --log, --restart and --accept at a time.")
    workspace = current_workspace()
    if not (workspace.settings.recalibrate.simulator or workspace.settings.twin_named or accept):
        raise InputError(
            "params.yaml: twin names no simulator and recalibrate.simulator is null, so there is nothing to "
            'recalibrate. Name your simulator as twin.simulator, such as "sim.py:MyTwin", or under twin.mjcf.'
        )
    with only_run(workspace):
        if workspace.recalibrations.with_suffix(".dvc").exists():
            fetch(workspace, workspace.recalibrations)
        if accept:
            _accept(workspace)
        else:
            _advance(workspace, log, restart)


def _advance(workspace: Workspace, log: Path | None, restart: bool) -> None:
    if log and not ((latest := Campaign.latest(workspace)) and latest.awaited):
        raise InputError("No probe is waiting for a log. `softgate recalibrate` hands one out.")

    def work() -> None:
        with serving(workspace, "softgate.pipelines.orchestration.recalibration_flow") as module:
            campaign, findings = module.recalibrate(workspace.root, log, restart)
        if findings is None:
            print(
                f"\nWaiting. From rest, play {shown(campaign.probe(campaign.awaited))} on the robot and record it."
                "\nThen, today or later: softgate recalibrate --log FILE"
            )
            return
        changes = [each for each in findings.changes if each.changed and findings.sound]
        print(f"\n{findings.headline}", *(f"  - {each}" for each in changes), sep="\n")
        if changes:
            print("If the robot is fit for work, `softgate recalibrate --accept` accepts it as healthy.")
        print(f"Report: {shown(campaign.report)}")

    with details_to_log(workspace, "recalibrate"):
        interruptibly(work)


def _accept(workspace: Workspace) -> None:
    from softgate.pipelines.recalibration.handover import accept_latest
    from softgate.pipelines.recalibration.simulator_edits import adopt_edits, edited_since

    if edited_since(workspace):
        adopt_edits(workspace)
        print(
            "The accepted parameters now apply to the edited simulator. `softgate run` converts the old logs with it."
        )
        return
    campaign, findings = accept_latest(workspace)
    print(f"Accepted recalibration {campaign.number}. {findings.headline}")
    print(
        f"The next `softgate run` converts the {len(campaign.start.logs)} earlier logs to match the changed robot, and "
        "retrains. That gate is provisional, and its alarm may still sound, until logs of the robot as it is now "
        "have taken their place in data/."
    )
