"""Write reports/index.html."""

from softgate.components.benchmark.certificate import Certificate
from softgate.components.benchmark.scorecard import Scorecard
from softgate.components.report.page import render_report
from softgate.edge.atomic import write_text
from softgate.edge.bundle import Bundle
from softgate.pipelines.tables import read_table
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    page = render_report(
        Certificate.load(workspace.certificate),
        Scorecard.load(workspace.benchmark),
        Bundle.load(workspace.bundle),
        {name: read_table(workspace.curve(name)) for name in ("teacher", "student")},
    )
    write_text(workspace.report, page)
