"""A scene's scores on disk, and its report."""

from dataclasses import asdict
from pathlib import Path

from softgate.components.benchmark.certificate import Certificate
from softgate.components.report.scene_page import render_scene
from softgate.components.scenes.evaluate import Card, Figures
from softgate.components.scenes.model import SceneModel
from softgate.edge.json_file import JsonFormat
from softgate.pipelines.scenes.sequences import load_takes
from softgate.pipelines.scenes.workspace import SceneWorkspace

FORMAT = JsonFormat(1, "`softgate scene run` writes it again.")


def save_card(card: Card, path: Path, **more: object) -> None:
    FORMAT.write(path, {"card": asdict(card), **more})


def load_card(path: Path) -> Card:
    with FORMAT.reading(path) as stored:
        return Card(**stored["card"])


def is_card_of(path: Path, digests: list[str]) -> bool:
    if not path.exists():
        return False
    with FORMAT.reading(path) as stored:
        return stored.get("digests") == digests


def tables_of(workspace: SceneWorkspace, sealed: Card | None) -> dict[str, dict[str, Figures]]:
    unseen = load_card(workspace.benchmark)
    unseen = unseen.joined(sealed) if sealed else unseen
    with FORMAT.reading(workspace.benchmark) as stored:
        return {"Unseen actions": unseen.means(), "Resimulation": stored["resimulation"]}


def page_of(workspace: SceneWorkspace, certificate: Certificate, sealed: Card | None) -> str:
    example = load_takes(workspace, "validation")[0]
    return render_scene(certificate, SceneModel.load(workspace.bundle), tables_of(workspace, sealed), example)
