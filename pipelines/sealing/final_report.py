"""Adding the seal's findings to `reports/index.html`."""

import hashlib

from softgate.edge.atomic import write_text
from softgate.pipelines.sealing.assessment import Assessment
from softgate.pipelines.workspace import Workspace


def write_final_report(workspace: Workspace, found: Assessment) -> None:
    """Drawing takes seconds, so a page that would come out the same is left alone."""
    stamp = workspace.state / "report.stamp"
    if (
        workspace.report.exists()
        and stamp.exists()
        and stamp.read_bytes() == _stamp(workspace, found).encode()
    ):
        return
    from softgate.pipelines.reporting import report_page

    write_text(workspace.report, report_page(workspace, found.candidate.certificate, found.seal))
    write_text(stamp, _stamp(workspace, found))


def _stamp(workspace: Workspace, found: Assessment) -> str:
    pages = workspace.validation_report.read_bytes() + workspace.report.read_bytes()
    return hashlib.sha256(pages + repr((found.candidate.certificate, found.seal)).encode()).hexdigest()
