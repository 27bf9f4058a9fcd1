"""A workspace's experiment and registered model in MLflow."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import mlflow
from mlflow import MlflowClient
from mlflow.entities import LifecycleStage
from mlflow.store.db.db_types import DATABASE_ENGINES

from softgate.pipelines.registry import mlflow_location
from softgate.pipelines.workspace.failures import UnreachableError, mlflow_refusal, without_password
from softgate.pipelines.workspace.paths import Workspace


@dataclass(frozen=True)
class Registry:
    client: MlflowClient
    name: str
    experiment_id: str

    @classmethod
    def open(cls, workspace: Workspace) -> "Registry":
        # By default MLflow tries a server that is down for some minutes.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
        configured, name = mlflow_location.configured_uri(), workspace.settings.registry.name
        uri = configured or mlflow_location.local_uri(workspace)
        try:
            client = MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)
            experiment = client.get_experiment_by_name(name)
        except Exception as error:  # each kind of store has errors of its own
            if not configured:
                raise
            raise UnreachableError(_why_unusable(uri, error)) from error
        if experiment is None:
            # A server has a place for files. For a bare database, MLflow would use the current folder.
            bare = re.split("[+:]", uri)[0] in DATABASE_ENGINES
            artifacts = f"{mlflow_location.local_artifacts(workspace)}/runs" if bare else None
            return cls(client, name, client.create_experiment(name, artifacts))
        if experiment.lifecycle_stage == LifecycleStage.DELETED:  # its name stays taken
            client.restore_experiment(experiment.experiment_id)
        return cls(client, name, experiment.experiment_id)

    @contextmanager
    def new_run(self, name: str, tags: dict[str, str]) -> Iterator[str]:
        """Yield a new run's id. It ends as finished only if the block does."""
        run_id = self.client.create_run(self.experiment_id, tags=tags, run_name=name).info.run_id
        status = "FAILED"
        try:
            yield run_id
            status = "FINISHED"
        finally:
            self.client.set_terminated(run_id, status)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Point MLflow's module-level functions at this store. Models can be logged only through those."""
        configured = mlflow_location.configured_uri()
        mlflow.set_tracking_uri(self.client.tracking_uri)  # which also sets the environment variable
        try:
            yield
        finally:
            mlflow.set_tracking_uri(configured)  # type: ignore[arg-type]  # None unsets it


def _why_unusable(uri: str, error: Exception) -> str:
    setting = f"{mlflow_location.URI_VARIABLE} is {without_password(uri)}"
    if refusal := mlflow_refusal(error):
        return f"{setting}. {refusal}"
    if "out-of-date database schema" in str(error):  # others may use it, so it is not migrated unasked
        return (
            f"{setting}, whose tables are not those of MLflow {mlflow.__version__}. Back the database up and run "
            "`mlflow db upgrade` on it, or install the MLflow that its other users have."
        )
    return (
        f"{setting}, but MLflow cannot use it ({type(error).__name__}). Check the server and the credentials, "
        "or unset the variable to use the workspace's own store."
    )
