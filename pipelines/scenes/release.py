"""A scene's model in MLflow, and in `releases/`."""

import hashlib
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mlflow.entities import Metric

from softgate.components.benchmark.certificate import Certificate
from softgate.components.scenes.kinematics import OPENING
from softgate.components.scenes.model import SceneModel
from softgate.edge.errors import InputError
from softgate.pipelines.registry.aliases import CHAMPION
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.registry.mlflow_usage import Usage
from softgate.pipelines.registry.mlflow_versions import IDENTITY_TAG, add_version, version_of
from softgate.pipelines.registry.tracking import numbers_in, params_of
from softgate.pipelines.scenes.workspace import SceneWorkspace
from softgate.pipelines.workspace import dvc_repo, releases
from softgate.pipelines.workspace.releases import Release, short

_NEEDED = ("numba", "numpy", "pandas", "pillow", "pyarrow", "pydantic", "scipy", "torch")


def register(
    registry: Registry, workspace: SceneWorkspace, certificate: Certificate, figures: Mapping
) -> Release:
    """The same model with the same outcomes keeps the version that it has."""
    outcomes = [(each.name, each.outcome) for each in certificate.checks]
    facts = [certificate.digest, certificate.scored_on, outcomes]
    identity, client = hashlib.sha256(json.dumps(facts).encode()).hexdigest(), registry.client
    if (number := version_of(registry, identity)) is None:
        tags = {
            "digest": certificate.digest,
            "verdict": certificate.verdict,
            "scored_on": certificate.scored_on,
        }
        name, now_ms = f"{short(certificate.digest)} {certificate.verdict}", int(time.time() * 1000)
        with registry.new_run(name, tags | {"data_version": dvc_repo.data_version(workspace)}) as run_id:
            metrics = [Metric(key, value, now_ms, 0) for key, value in numbers_in(figures)]
            client.log_batch(run_id, metrics=metrics, params=list(params_of(workspace)))
            for path in (workspace.report, workspace.final_certificate, workspace.params, workspace.ledger):
                client.log_artifact(run_id, str(path))
            lines = [f"{certificate.verdict.capitalize()}.", *(each.detail for each in certificate.checks)]
            code, tags = Path(__file__).with_name("scene_model.py"), tags | {IDENTITY_TAG: identity}
            usage = rollout_usage(SceneModel.load(workspace.bundle))
            created = add_version(registry, workspace, run_id, code, _NEEDED, tags, "\n\n".join(lines), usage)
        number = int(created.version)
    return Release(registry.name, number, certificate.digest, certificate.verdict)


def rollout_usage(model: SceneModel) -> Usage | None:
    """An arm that stays at zero, with its gripper open.

    A scene of markers has none: MLflow would drop the columns that a signature does not name, and it returns them all.
    """
    if model.start is None or (robot := model.rig.description.robot) is None:
        return None
    row = {**dict.fromkeys(model.rig.arm.joints, 0.0), OPENING: 2 * robot.closed_below}
    return Usage(row, {f"{axis}{k}": "float" for k in range(model.hierarchy.fine) for axis in "xyz"})


def promote(registry: Registry, workspace: SceneWorkspace, release: Release) -> None:
    whole = False
    with suppress(InputError):
        whole = SceneModel.load(workspace.releases / release.folder_name).digest == release.digest
    if not whole:
        releases.publish(workspace, release)
    registry.client.set_registered_model_alias(registry.name, CHAMPION, str(release.version))
    releases.point_champion(workspace, release)
