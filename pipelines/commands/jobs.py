"""The jobs of `softgate serve`. Each runs in a process of its own, with the current code and settings."""

import os
import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain

from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.commands.recalibrate import recalibrate
from softgate.pipelines.commands.run import run_in
from softgate.pipelines.field.held_aside import question, unanswered
from softgate.pipelines.project.upgrade import bring_up_to_date
from softgate.pipelines.recalibration.campaign import Campaign
from softgate.pipelines.sealing.status import SealStatus
from softgate.pipelines.serving.notices import post
from softgate.pipelines.versioning.folders import fetch
from softgate.pipelines.versioning.links import linked_sources
from softgate.pipelines.versioning.rollbacks import experiment_in_place
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.dvc_repo import mend
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.run_lock import LastRun, fingerprint, only_run

_MOST_WAITS = 10


def retrain(workspace: Workspace) -> None:
    with only_run(workspace, wait=True):
        if workspace.settings.field.collect:
            _collect(workspace)
        if reason := reason_to_run(workspace):
            print(reason)
            _run(workspace, rotate=False)
        else:
            print("Nothing is new.")
    if workspace.settings.serve.trend:
        from softgate.pipelines.trend.refresh import refresh_trend

        print(f"Trend: {refresh_trend(workspace)}")


def rotate(workspace: Workspace) -> None:
    """Retire a used-up seal, but only once the next has enough logs: otherwise nothing could score the new gate."""
    with only_run(workspace, wait=True):
        standing = SealStatus.read(workspace, datetime.now(UTC))
        print(f"Seal: {standing or 'none yet'}.")
        if standing and standing.spent and not standing.stock.next_missing_s:
            _run(workspace, rotate=True)
        elif standing and standing.advice:
            print(standing.advice)
            told = workspace.state / "seal_advice"
            if not told.exists() or told.read_text(encoding="utf-8") != standing.advice:
                post(workspace, "seal", standing.advice)
                told.write_text(standing.advice, encoding="utf-8")


def propose(workspace: Workspace) -> None:
    """Propose a recalibration. It never moves a robot: probes that Softgate runs itself are started by a person."""
    settings = workspace.settings.recalibrate
    if settings.simulator is None and workspace.settings.twin_named is None:
        print("No recalibration is proposed: params.yaml names no twin, and no simulator under recalibrate.")
        return
    text = "`softgate recalibrate` runs a few probes on the robot, and says what has changed."
    if settings.robot is None:
        with only_run(workspace, wait=True):
            campaign = Campaign.latest(workspace)
        if not (campaign and campaign.awaited):
            await_stillness(workspace)
            recalibrate(None, restart=False, accept=False)
        if (campaign := Campaign.latest(workspace)) and campaign.awaited:
            probe = campaign.probe(campaign.awaited).relative_to(workspace.root)
            text = f"From rest, play {probe} on the robot, and give its log to `softgate recalibrate --log`."
    print(text := f"A recalibration is proposed. {text}")
    post(workspace, "recalibration", text)


def _collect(workspace: Workspace) -> None:
    """Collect training data. A failure is only reported, so that logs which people added are still trained on."""
    from softgate.pipelines.field.collection import collect

    mend(workspace)
    try:
        print(collect(workspace))
    except InputError as error:
        print(text := f"Nothing was collected from {workspace.recordings.name}/. {error}")
        post(workspace, "failure", text, job="retrain")


def _run(workspace: Workspace, rotate: bool) -> None:
    await_stillness(workspace)
    if experiment := experiment_in_place(workspace):
        raise InputError(
            f"params.yaml holds the settings of the DVC experiment {experiment}, so nothing is retrained. "
            "To release it, commit them or type `softgate run`. Otherwise restore the file with git."
        )
    # The wait for the lock may have been long, so the settings are read again.
    promotion = run_in(Workspace(workspace.root), rotate)
    if asked := question(unanswered(workspace)):
        post(workspace, "held", asked)
    if not promotion.unchanged:
        grounds = promotion.grounds if promotion.outcome == "refused" else ()
        text = " ".join([promotion.headline, *grounds])
        outcome = "promoted" if promotion.outcome == "champion" else promotion.outcome
        post(workspace, "promotion", text, outcome=outcome, version=promotion.version)


JOBS = {"retrain": retrain, "rotate": rotate, "recalibrate": propose}


def reason_to_run(workspace: Workspace) -> str | None:
    """Why a scheduled run is needed, or None if it is not. The caller holds the run's lock."""
    last = LastRun.load(workspace)
    if last is None:
        return "There has been no run yet."
    if last.outcome != "completed":
        return "The last run did not complete."
    if changes := bring_up_to_date(workspace):
        return " ".join(changes)
    if fetch(workspace, workspace.data) or not dvc_repo.is_current(workspace, "data.dvc"):
        return "The logs in data/ have changed."
    for stage in dvc_repo.list_stages(workspace):
        if not stage.is_settled:
            return f"The {stage.name} stage is out of date."
    if last.state != fingerprint(workspace):
        return "The settings or the stages' results have changed since the last run."
    return None


def await_stillness(workspace: Workspace) -> None:
    """Wait until `data/` stops changing. A log's set is permanent, so a half-copied log must not be assigned one."""
    quiet_s = workspace.settings.serve.quiet_s
    for _ in range(_MOST_WAITS):
        now = time.time()
        # A time in the future comes from another machine's clock, and says nothing.
        ages = {path: now - at for path, at in _changes(workspace).items() if 0 <= now - at < quiet_s}
        if not ages:
            return
        latest = min(ages, key=ages.__getitem__)
        time.sleep(quiet_s - ages[latest])
    raise SoftgateError(f"{latest} keeps changing. Record elsewhere, and put only finished logs in data/.")


def _changes(workspace: Workspace) -> dict[str, float]:
    times = {}
    for top, _, files in chain(*map(os.walk, (workspace.data, *linked_sources(workspace)))):
        for name in files:
            with suppress(OSError):
                times[f"{top}/{name}"] = os.lstat(f"{top}/{name}").st_mtime
    return times
