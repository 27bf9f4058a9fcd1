"""`softgate status`"""

from datetime import UTC, datetime

from softgate.components.benchmark.certification.remedies import next_step
from softgate.components.report.terminal import table
from softgate.edge.errors import InputError
from softgate.pipelines.commands.paths import current_workspace, shown
from softgate.pipelines.field.held_aside import question, unanswered
from softgate.pipelines.recalibration.campaign import Campaign
from softgate.pipelines.registry.history import Challenger, History
from softgate.pipelines.sealing.status import SealStatus, assess
from softgate.pipelines.serving.alarms import AlarmLog
from softgate.pipelines.serving.presence import addresses_of
from softgate.pipelines.serving.timetable import load_timetable
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release, champion_folder, read_champion, short
from softgate.pipelines.workspace.run_lock import LastRun

_RUN = "Type `softgate run`."


def status() -> None:
    """Reads files only, so it is quick and answers while a run is at work or a server is down."""
    workspace = current_workspace()
    champion, history, now = read_champion(workspace), History.load(workspace), datetime.now(UTC)
    rows = {
        "Next": _next_step(workspace, champion, now),
        "Champion": f"{champion}, in {shown(champion_folder(workspace))}" if champion else "none",
        "Challenger": _challenger(workspace, champion, now),
        "Seal": _seal(workspace, now),
        "Last run": _last_run(workspace),
    }
    if asked := question(unanswered(workspace)):
        rows["Held aside"] = asked
    if (campaign := Campaign.latest(workspace)) and campaign.awaited:
        rows["Probe"] = (
            f"{shown(campaign.probe(campaign.awaited))} waits for `softgate recalibrate --log FILE`"
        )
    if history.moves:
        move = history.moves[-1]
        who = {"run": "a run", "mlflow": "the alias in MLflow"}.get(move.origin, move.user or "a terminal")
        rows["Last move"] = f"{datetime.fromisoformat(move.at).astimezone():%Y-%m-%d %H:%M}, by {who}\n{move}"
        if history.mirrored < len(history.moves):
            rows["Last move"] += (
                "\nMLflow does not show it yet. `softgate serve` or the next run completes it."
            )
    if alarm := AlarmLog.load(workspace).last:
        rows["Last alarm"] = alarm
    if addresses := addresses_of(workspace):
        rows["Serving"] = "\n".join(f"{name} at {url}" for name, url in addresses.items())
        rows |= load_timetable(workspace)
    print(table(rows.items()))


def _has_candidate(workspace: Workspace) -> bool:
    return workspace.bundle.exists() and workspace.certificate.exists()


def _next_step(workspace: Workspace, champion: Release | None, now: datetime) -> str:
    if (run := LastRun.load(workspace)) and run.outcome != "completed":
        steps = {
            "running": "Wait for the run.",
            "failed": "Fix what stopped the last run, and type `softgate run`.",
        }
        return steps.get(run.outcome, _RUN)
    if unanswered(workspace):
        return "Some new logs look worn. Answer the question about them under Held aside, below."
    try:
        found = assess(workspace, now) if _has_candidate(workspace) else None
    except InputError:
        return _RUN
    if found is None:
        return _RUN
    candidate, challenger = found.candidate, Challenger.load(workspace)
    if candidate.releasable and not (champion and champion.digest == candidate.bundle.digest):
        if challenger and challenger.release.digest == candidate.bundle.digest:
            return "Read why the challenger waits. `softgate promote` makes it champion."
        if not History.load(workspace).withdrawal(candidate.bundle.digest):
            return _RUN
        return "Fix what was wrong with the last candidate, and type `softgate run`."
    step, lost = next_step(candidate.certificate, found.seal), ", ".join(candidate.withdrawn)
    return f"{step}\nWithdrawn: {lost}." if lost else step


def _challenger(workspace: Workspace, champion: Release | None, now: datetime) -> str:
    challenger = Challenger.load(workspace)
    waiting = f"{challenger.release}\n{challenger.why}" if challenger else None
    if not _has_candidate(workspace):
        return waiting or "none"
    try:
        found = assess(workspace, now)
    except InputError as error:
        return waiting or f"unknown. {error}"
    candidate = found.candidate
    name = f"digest {short(candidate.bundle.digest)}"
    if candidate.verdict == "refused":
        lead = f"{waiting}\nThe" if waiting else "none: the"
        text = "\n- ".join([f"{lead} last candidate, {name}, is refused", *candidate.grounds])
    elif found.due:
        text = f"{name}, not refused on the validation logs: `softgate run` scores it on the seal"
    elif not candidate.releasable:
        text = f"{name}, waiting. {found.seal.finding}"
    elif champion and (champion.digest, champion.verdict) == (candidate.bundle.digest, candidate.verdict):
        text = "none: the last candidate is the champion"
    elif waiting and challenger and challenger.release.digest == candidate.bundle.digest:
        text = f"{waiting} `softgate promote` makes it champion."
    elif History.load(workspace).withdrawal(candidate.bundle.digest):
        text = f"none: the last candidate, {name}, was champion until someone chose another version"
    else:
        text = f"{name}, {candidate.verdict}: `softgate run` registers it, and compares it with the champion"
    return "\nWarning: ".join([text, *found.seal.drift])


def _seal(workspace: Workspace, now: datetime) -> str:
    try:
        standing = SealStatus.read(workspace, now)
    except InputError as error:
        return f"unknown. {error}"
    return (
        f"{standing}\n{standing.advice or ''}".strip()
        if standing
        else "none yet: the first run sets test logs apart"
    )


def _last_run(workspace: Workspace) -> str:
    run = LastRun.load(workspace)
    if run is None:
        return "none: type `softgate run`"
    return (
        f"{run.outcome}, started {datetime.fromisoformat(run.started):%Y-%m-%d %H:%M}\n{run.message}".strip()
    )
