"""`softgate status`"""

from datetime import datetime

from softgate.components.logs.store import load_corpus
from softgate.edge.errors import InputError
from softgate.pipelines.commands.whereabouts import current_workspace, shown
from softgate.pipelines.orchestration.last_run import LastRun
from softgate.pipelines.registry.candidate import Candidate
from softgate.pipelines.registry.releases import Release, champion_folder, read_champion, short
from softgate.pipelines.workspace import Workspace


def status() -> None:
    """Reads files only, so it is quick and answers while a run is at work or a server is down."""
    workspace = current_workspace()
    champion = read_champion(workspace)
    rows = {
        "Champion": f"{champion}, in {shown(champion_folder(workspace))}" if champion else "none",
        "Challenger": _challenger(workspace, champion),
        "Seal": _seal(workspace),
        "Last run": _last_run(workspace),
    }
    for label, text in rows.items():
        print(f"{label:<12}" + text.replace("\n", "\n" + " " * 12))


def _challenger(workspace: Workspace, champion: Release | None) -> str:
    if not (workspace.bundle.exists() and workspace.certificate.exists()):
        return "none"
    try:
        candidate = Candidate.load(workspace)
    except InputError as error:
        return f"none. {error}"
    name = f"digest {short(candidate.bundle.digest)}"
    if candidate.verdict == "refused":
        return "\n- ".join([f"none: the last candidate, {name}, is refused", *candidate.grounds])
    if champion and (champion.digest, champion.verdict) == (candidate.bundle.digest, candidate.verdict):
        return "none: the last candidate is the champion"
    return f"{name}, {candidate.verdict}: `softgate run` promotes it"


def _seal(workspace: Workspace) -> str:
    if not workspace.part("sealed").exists():
        return "not cut yet"
    sealed = load_corpus(workspace.part("sealed"))
    return f"{sealed.duration_s:,.0f} s of logs held back from training and scoring"


def _last_run(workspace: Workspace) -> str:
    run = LastRun.load(workspace)
    if run is None:
        return "none: type `softgate run`"
    return (
        f"{run.outcome}, started {datetime.fromisoformat(run.started):%Y-%m-%d %H:%M}\n{run.message}".strip()
    )
