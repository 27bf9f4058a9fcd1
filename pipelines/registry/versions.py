"""Registering a candidate as a version that MLflow can load."""

from importlib.metadata import version as installed
from pathlib import Path

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from softgate.components.benchmark.scorecard import Scorecard
from softgate.pipelines.registry import shelf
from softgate.pipelines.registry.candidate import Candidate
from softgate.pipelines.registry.descriptions import HOW_TO_PROMOTE, describe, headline_figures
from softgate.pipelines.registry.releases import Release
from softgate.pipelines.registry.store import Registry
from softgate.pipelines.sealing.standing import look_ledger
from softgate.pipelines.workspace import Workspace

IDENTITY_TAG = "identity"


def version_of(registry: Registry, identity: str) -> int | None:
    """The version that has this identity."""
    return next((int(each.version) for each in _tagged(registry, identity)), None)


def _tagged(registry: Registry, identity: str, about: str | None = None) -> list[ModelVersion]:
    """The registered model is made if there is none."""
    try:
        registry.client.create_registered_model(registry.name, description=about)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    query = f"name = '{registry.name}' and tags.{IDENTITY_TAG} = '{identity}'"
    return sorted(registry.client.search_model_versions(query), key=lambda each: int(each.version))


def register(registry: Registry, workspace: Workspace, candidate: Candidate, run_id: str) -> int:
    """The candidate's version number. The same bundle with the same outcomes keeps the number that it has."""
    tagged = _tagged(registry, candidate.identity, HOW_TO_PROMOTE)
    known = (each for each in tagged if _may_be(workspace, each, candidate))
    version = next(known, None) or _create(registry, workspace, candidate, run_id)
    release = Release(registry.name, int(version.version), candidate.bundle.digest, candidate.verdict)
    shelf.keep(workspace, candidate, release, version.run_id or "")
    return release.version


def _may_be(workspace: Workspace, version: ModelVersion, candidate: Candidate) -> bool:
    """A tag can be edited, so the workspace's own copy has the last word."""
    kept = shelf.kept_version(workspace, int(version.version), version.run_id or "")
    return kept is None or shelf.identity_of(kept.files) in (None, candidate.identity)


def _create(registry: Registry, workspace: Workspace, candidate: Candidate, run_id: str) -> ModelVersion:
    answer = look_ledger(workspace).answer(candidate.bundle.digest) if candidate.certificate.seal else None
    card = answer.card if answer else Scorecard.load(workspace.benchmark)
    with registry.active(), mlflow.start_run(run_id):
        model = mlflow.pyfunc.log_model(
            name="gate",
            python_model=str(Path(__file__).with_name("gate_model.py")),  # an object would be pickled
            artifacts={
                "bundle": workspace.bundle.as_uri(),
                "certificate": workspace.final_certificate.as_uri(),
            },
            metadata={"softgate_version": installed("softgate"), "verdict": candidate.verdict},
            # Softgate itself is left out: it is on no index, so pip would take its name for a stranger's.
            pip_requirements=[f"{package}=={installed(package)}" for package in ("numba", "numpy", "pandas")],
        )
        return registry.client.create_model_version(
            registry.name,
            model.model_uri,
            run_id=run_id,
            model_id=model.model_id,
            tags={
                "verdict": candidate.verdict,
                **headline_figures(card),
                "scored_on": candidate.certificate.scored_on,
                "digest": candidate.bundle.digest,
                IDENTITY_TAG: candidate.identity,
            },
            description=describe(registry, candidate, card, run_id),
        )
