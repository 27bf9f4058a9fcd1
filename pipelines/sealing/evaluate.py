"""Taking a look at the seal, and adding its findings to the report."""

import hashlib
from collections.abc import Callable
from datetime import datetime

from softgate.components.seal.looks import Look
from softgate.edge.atomic import write_text
from softgate.pipelines.sealing.status import Assessment, assess, look_ledger
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.stage_process import run_apart


def write_final_report(workspace: Workspace, found: Assessment) -> None:
    """Add the seal's findings to `reports/index.html`. That takes seconds, so an unchanged page is left alone."""
    stamp = workspace.state / "report.stamp"
    exists = workspace.report.exists() and stamp.exists()
    if exists and stamp.read_bytes() == _stamp(workspace, found).encode():
        return
    from softgate.pipelines.artifacts.report_page import report_page

    write_text(workspace.report, report_page(workspace, found.candidate.certificate, found.seal))
    write_text(stamp, _stamp(workspace, found))


def _stamp(workspace: Workspace, found: Assessment) -> str:
    pages = workspace.validation_report.read_bytes() + workspace.report.read_bytes()
    return hashlib.sha256(pages + repr((found.candidate.certificate, found.seal)).encode()).hexdigest()


def _score_apart(workspace: Workspace) -> None:
    run_apart(workspace, "sealed-benchmark")


def look_if_due(
    workspace: Workspace,
    now: datetime,
    say: Callable[[str], None],
    score: Callable[[Workspace], None] = _score_apart,
) -> Assessment:
    """Record a look and score the candidate on the seal, if that is due. Writes the final certificate."""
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
        say(f"this bundle's score is on record, from {found.answer.look.at:%Y-%m-%d}")
    elif found.seal.state == "waiting":
        say("waiting for fresh logs")
    else:
        say("not opened for a refused candidate")
    found.candidate.certificate.save(workspace.final_certificate)
    return found
