"""Write the report on the validation benchmark."""

from softgate.components.benchmark.certificate import Certificate
from softgate.edge.atomic import write_text
from softgate.pipelines.artifacts.report_page import report_page
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    page = report_page(workspace, Certificate.load(workspace.certificate), None)
    write_text(workspace.validation_report, page)
    write_text(workspace.report, page)  # so that it never shows an earlier candidate
