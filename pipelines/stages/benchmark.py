"""Measure the candidate by cross-validation and on vouched logs, and write its certificate."""

from softgate.components.benchmark.calibration import NOMINAL
from softgate.components.benchmark.certification.checks import certify
from softgate.edge.atomic import write_json
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.scoring import score
from softgate.pipelines.artifacts.tables import write_table
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    card, rate_hz = score(workspace, "validation"), Bundle.load(workspace.bundle).rate_hz
    card.save(workspace.benchmark)
    certify(card, workspace.settings.release, rate_hz).save(workspace.certificate)
    write_json(workspace.metrics, card.metrics())
    fidelity, errors = card.fidelity, card.fidelity.by_horizon
    write_table(
        workspace.plot("forecast"),
        ("horizon_s", "student", "linear", "hold"),
        zip(fidelity.horizon_s, errors.student, errors.linear, errors.hold, strict=True),
    )
    write_table(
        workspace.plot("coverage"),
        ("nominal", "next_reading", "forecast"),
        zip(
            NOMINAL,
            card.behaviour.calibration.marginal.observed,
            fidelity.calibration.marginal.observed,
            strict=True,
        ),
    )
