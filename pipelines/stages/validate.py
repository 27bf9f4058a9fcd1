"""Checks the ingested logs. Data Docs are written even when that stops the run."""

from softgate.components.logs.store import load_corpus
from softgate.edge.atomic import write_json
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    settings = workspace.settings.validation
    corpus = load_corpus(workspace.ingested)
    from softgate.components.logs.validate.suites import validate_corpus

    workspace.validated.unlink(missing_ok=True)
    validation = validate_corpus(corpus, settings, workspace.data_docs)
    write_json(workspace.validated, validation.to_json())
    print(f"All {validation.expectations} expectations are met.")
