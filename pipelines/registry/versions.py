"""Registering a candidate as a version that MLflow can load."""

from importlib.metadata import version as installed
from pathlib import Path

import mlflow
from mlflow.exceptions import MlflowException

from softgate.pipelines.registry.candidate import Candidate
from softgate.pipelines.registry.store import Registry
from softgate.pipelines.workspace import Workspace

IDENTITY_TAG = "identity"


def version_of(registry: Registry, identity: str) -> int | None:
    """The version that has this identity. The registered model is made if there is none."""
    try:
        registry.client.create_registered_model(registry.name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    same = registry.client.search_model_versions(
        f"name = '{registry.name}' and tags.{IDENTITY_TAG} = '{identity}'"
    )
    return int(same[0].version) if same else None


def register(registry: Registry, workspace: Workspace, candidate: Candidate, run_id: str) -> int:
    """The candidate's version number. The same bundle with the same outcomes keeps the number that it has."""
    client, name = registry.client, registry.name
    if (known := version_of(registry, candidate.identity)) is not None:
        return known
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
        created = client.create_model_version(
            name,
            model.model_uri,
            run_id=run_id,
            model_id=model.model_id,
            tags={
                IDENTITY_TAG: candidate.identity,
                "digest": candidate.bundle.digest,
                "verdict": candidate.verdict,
                "scored_on": candidate.certificate.scored_on,
            },
            description="\n\n".join([f"{candidate.verdict.capitalize()}.", *candidate.grounds]),
        )
    return int(created.version)
