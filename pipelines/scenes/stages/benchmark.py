"""Scores the model and its baselines on the training and the validation sequences."""

from softgate.components.benchmark.certificate import Certificate
from softgate.components.scenes.evaluate import checks_of, compare, means_of, score
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.splatting.rendering import drawing_on
from softgate.components.threads import one_thread
from softgate.edge.atomic import write_json, write_text
from softgate.pipelines.scenes.scores import page_of, save_card, tables_of
from softgate.pipelines.scenes.sequences import load_baselines, load_takes
from softgate.pipelines.scenes.workspace import SceneWorkspace


@one_thread(blas=True)
def run(workspace: SceneWorkspace) -> None:
    model, baselines = SceneModel.load(workspace.bundle), load_baselines(workspace)
    with drawing_on(workspace.settings.accelerator):
        card = score(model, baselines, load_takes(workspace, "validation"))
        resimulation = means_of(compare(model, baselines, load_takes(workspace, "train")))
        save_card(card, workspace.benchmark, resimulation=resimulation)
        certificate = Certificate(model.digest, checks_of(card, None, model.rig.description.rate_hz))
        certificate.save(workspace.certificate)
        write_json(workspace.metrics, tables_of(workspace, None))
        write_text(workspace.validation_report, page_of(workspace, certificate, None))
