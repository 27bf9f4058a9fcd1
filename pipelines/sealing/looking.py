"""Taking a look at the seal: record it, then have it scored."""

from collections.abc import Callable
from datetime import datetime

from softgate.components.seal.looks import Look
from softgate.pipelines.orchestration.stage_process import run_apart
from softgate.pipelines.sealing.assessment import Assessment, assess
from softgate.pipelines.sealing.standing import look_ledger
from softgate.pipelines.workspace import Workspace


def _score_apart(workspace: Workspace) -> None:
    run_apart(workspace, "sealed-benchmark")


def look_if_due(
    workspace: Workspace,
    now: datetime,
    say: Callable[[str], None],
    score: Callable[[Workspace], None] = _score_apart,
) -> Assessment:
    """Score the candidate on the seal if it has earned that and has no answer yet. Writes the final certificate."""
    found = assess(workspace, now)
    if found.due:
        stock, history, settings = found.standing.stock, found.standing.history, found.standing.settings
        look = Look(digest=found.candidate.bundle.digest, at=now, sealed_s=stock.sealed_s)
        if look_ledger(workspace).record_look(stock.number, look, settings):
            if history.has_seen(look.digest, look.sealed_s):
                say("Finish the look that is on record for this bundle")
            else:
                say(f"Score the sealed logs: look {len(history.looks) + 1} of {settings.max_looks}")
            score(workspace)
        found = assess(workspace, now)
    elif found.answer:
        say(f"this bundle's answer is on record, from {found.answer.look.at:%Y-%m-%d}")
    else:
        say(
            "waiting for fresh logs"
            if found.seal.state == "waiting"
            else "not opened for a refused candidate"
        )
    found.candidate.certificate.save(workspace.final_certificate)
    return found
