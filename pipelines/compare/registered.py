"""What only MLflow has: a colleague's versions, and the records of those that an earlier release registered."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from softgate.components.compare.changes import Build
from softgate.edge.errors import InputError, SoftgateError
from softgate.edge.runtime.bundle import CERTIFICATE
from softgate.pipelines.compare.records import NamedGate, read_build
from softgate.pipelines.registry.dvc_lock import LOCK
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.registry.origin import COMMIT_TAG, ORIGIN, UNCOMMITTED_TAG, Origin, logs_listed
from softgate.pipelines.workspace.failures import failure_behind
from softgate.pipelines.workspace.paths import Workspace

_ABSENT = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def build_of_run(workspace: Workspace, run_id: str) -> Build:
    with _asking(workspace) as (registry, scratch):
        return _build(workspace, registry, run_id, scratch)


def by_number(workspace: Workspace, number: int) -> NamedGate | None:
    with _asking(workspace) as (registry, scratch):
        with _if_there():
            version = registry.client.get_model_version(registry.name, str(number))
            return _fetched(workspace, registry, version, scratch)
        return None


def number_of_alias(workspace: Workspace, alias: str) -> int | None:
    with _asking(workspace) as (registry, _):
        with _if_there():
            return int(registry.client.get_model_version_by_alias(registry.name, alias).version)
        return None


def numbers_by_digest(workspace: Workspace, prefix: str) -> dict[str, int]:
    """The latest version of each digest that begins with the hexadecimal `prefix`."""
    with _asking(workspace) as (registry, _):
        found = registry.client.search_model_versions(
            f"name = '{registry.name}' and tags.digest LIKE '{prefix}%'"
        )
        return {
            each.tags["digest"]: int(each.version) for each in sorted(found, key=lambda v: int(v.version))
        }


@contextmanager
def _asking(workspace: Workspace) -> Iterator[tuple[Registry, Path]]:
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    try:
        registry = Registry.open(workspace)
        with registry.active(), TemporaryDirectory() as scratch:
            yield registry, Path(scratch)
    except SoftgateError:
        raise
    except Exception as error:  # each kind of store has errors of its own, whose text may hold its password
        raise failure_behind(error) or InputError(
            f"MLflow cannot give the version's files ({type(error).__name__}). Check that they are still there."
        ) from error


@contextmanager
def _if_there() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code not in _ABSENT:
            raise


def _fetched(workspace: Workspace, registry: Registry, version: ModelVersion, scratch: Path) -> NamedGate:
    """The bundle alone. Loading the model would run the script that is stored beside it."""
    name, source = (
        f"version {version.version}",
        registry.client.get_model_version_download_uri(registry.name, str(version.version)),
    )
    model = Path(mlflow.artifacts.download_artifacts(source, dst_path=str(scratch / "model"))) / "artifacts"
    if (model / CERTIFICATE).exists() and (
        model / "bundle"
    ).is_dir():  # as in a release, it withdraws capabilities
        (model / CERTIFICATE).rename(model / "bundle" / CERTIFICATE)
    build = Build()
    with _if_there():
        build = _build(workspace, registry, version.run_id, scratch) if version.run_id else build
    try:
        return NamedGate.load(name, model / "bundle", build)
    except InputError as error:
        raise InputError(str(error).replace(str(model / "bundle"), f"of {name} in MLflow")) from None


def _build(workspace: Workspace, registry: Registry, run_id: str, scratch: Path) -> Build:
    tags = registry.client.get_run(run_id).data.tags
    stored = {each.path for each in registry.client.list_artifacts(run_id)}
    for name in stored & {workspace.params.name, workspace.ledger.name, LOCK, ORIGIN}:
        registry.client.download_artifacts(run_id, name, str(scratch))
    origin = Origin.load(scratch) or Origin(tags.get(COMMIT_TAG), tags.get(UNCOMMITTED_TAG) == "true")
    if origin.logs is None:
        origin = replace(origin, logs=logs_listed(workspace, scratch, fetch=True))
    return read_build(scratch, origin)
