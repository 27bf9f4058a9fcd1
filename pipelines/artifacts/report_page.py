"""Rendering the candidate's report, for the report stage and for the flow, which adds the seal's results."""

from softgate.components.benchmark.certificate import Certificate, SealSummary
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.benchmark.closed_loop.results import load_closed_loop
from softgate.components.logs.ingest.mountings import lack_of_mountings
from softgate.components.logs.store import load_corpus
from softgate.components.report.control import ControlSection
from softgate.components.report.page import render_report
from softgate.components.supervisor.learning.comparison import load_comparison
from softgate.components.supervisor.search.trade_off import load_trade_off
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.tables import read_table
from softgate.pipelines.artifacts.twin import verdict_of
from softgate.pipelines.workspace.paths import Workspace


def report_page(workspace: Workspace, certificate: Certificate, seal: SealSummary | None) -> str:
    return render_report(
        certificate,
        Scorecard.load(workspace.benchmark),
        Bundle.load(workspace.bundle),
        {name: read_table(workspace.curve(name)) for name in ("teacher", "student")},
        seal,
        ControlSection(
            load_trade_off(workspace.search),
            load_comparison(workspace.supervisor),
            load_closed_loop(workspace.closed_loop),
        ),
        load_corpus(workspace.ingested).notes,
        lack_of_mountings(load_corpus(workspace.subset("train"))),
        verdict_of(workspace),
    )
