"""Measure the candidate on the validation part, and write its certificate."""

from softgate.components.benchmark.checks import certify
from softgate.components.benchmark.measuring import Bench
from softgate.components.dynamics.teacher import Teacher
from softgate.components.logs.store import load_corpus
from softgate.edge.atomic import write_json
from softgate.edge.gate import Gate
from softgate.pipelines.tables import write_table
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, gate = workspace.settings, Gate.load(workspace.bundle)
    training, validation = (load_corpus(workspace.part(name)) for name in ("train", "validation"))
    bench = Bench(gate, Teacher.load(workspace.teacher), training, settings.benchmark, settings.seed)
    card = bench.score(validation)
    card.save(workspace.benchmark)
    certify(card, settings.release, gate.rate_hz).save(workspace.certificate)
    write_json(workspace.metrics, card.metrics())
    fidelity, errors = card.fidelity, card.fidelity.by_horizon
    write_table(
        workspace.plot("forecast"),
        ("horizon_s", "student", "linear", "hold"),
        zip(fidelity.horizon_s, errors.student, errors.linear, errors.hold, strict=True),
    )
    write_table(
        workspace.plot("coverage"),
        ("nominal", "observed"),
        zip(fidelity.nominal, fidelity.observed, strict=True),
    )
