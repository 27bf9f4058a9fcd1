"""The Prefect flow of a scene: a task for each DVC stage, and then the seal and the registry."""

from datetime import UTC, datetime
from pathlib import Path

from prefect import flow

from softgate.components.benchmark.certificate import Certificate
from softgate.components.scenes.splatting.rendering import drawing_on
from softgate.components.threads import one_thread
from softgate.edge.atomic import write_text
from softgate.pipelines.orchestration.flow_steps import reproduce_stage, say, step, version_data
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.scenes import release as scene_release
from softgate.pipelines.scenes import seal
from softgate.pipelines.scenes.scores import page_of, tables_of
from softgate.pipelines.scenes.workspace import SceneWorkspace
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.interrupts import stop_if_asked
from softgate.pipelines.workspace.releases import Release


@flow(name="softgate-scene", persist_result=False)
def build_scene(root: Path) -> tuple[Release, Certificate]:
    workspace, now = SceneWorkspace(root), datetime.now(UTC).replace(microsecond=0)
    registry = Registry.open(workspace)
    step(version_data).with_options(name="data")(workspace)
    if placed := step(seal.place_new).with_options(name="place")(workspace, now):
        say("split", f"new sequences placed in {workspace.ledger.name}: {placed}")
    for stage in dvc_repo.list_stages(workspace):
        stop_if_asked()
        step(reproduce_stage).with_options(name=stage.name, description=stage.purpose)(workspace, stage)
    step(dvc_repo.push).with_options(name="push")(workspace)
    stop_if_asked()
    certificate, figures = _look.with_options(name="seal")(workspace, now)
    stop_if_asked()
    release = step(scene_release.register).with_options(name="register")(
        registry, workspace, certificate, figures
    )
    if certificate.seal and certificate.verdict != "refused":
        step(scene_release.promote).with_options(name="promote")(registry, workspace, release)
    return release, certificate


@step
def _look(workspace: SceneWorkspace, now: datetime) -> tuple[Certificate, dict]:
    with one_thread(blas=True), drawing_on(workspace.settings.accelerator):
        certificate, sealed = seal.look(workspace, now)
        certificate.save(workspace.final_certificate)
        write_text(workspace.report, page_of(workspace, certificate, sealed))
    return certificate, tables_of(workspace, sealed)
