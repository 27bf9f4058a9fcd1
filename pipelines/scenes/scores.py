"""A scene's scores on disk, and its report."""

import json
from dataclasses import asdict
from pathlib import Path

from softgate.components.benchmark.certificate import Certificate
from softgate.components.report.scene_page import render_scene
from softgate.components.scenes.evaluate import Card, Figures
from softgate.components.scenes.model import SceneModel
from softgate.edge.atomic import write_json
from softgate.pipelines.scenes.sequences import load_takes
from softgate.pipelines.scenes.workspace import SceneWorkspace

FORMAT = 1


def save_card(card: Card, path: Path, **more: object) -> None:
    write_json(path, {"format": FORMAT, "card": asdict(card), **more})


def load_card(path: Path) -> Card:
    return Card(**json.loads(path.read_text(encoding="utf-8"))["card"])


def is_card_of(path: Path, digests: list[str]) -> bool:
    return path.exists() and json.loads(path.read_text(encoding="utf-8")).get("digests") == digests


def tables_of(workspace: SceneWorkspace, sealed: Card | None) -> dict[str, dict[str, Figures]]:
    unseen = load_card(workspace.benchmark)
    unseen = unseen.joined(sealed) if sealed else unseen
    again = json.loads(workspace.benchmark.read_text(encoding="utf-8"))["resimulation"]
    return {"Unseen actions": unseen.means(), "Resimulation": again}


def page_of(workspace: SceneWorkspace, certificate: Certificate, sealed: Card | None) -> str:
    example = load_takes(workspace, "validation")[0]
    return render_scene(certificate, SceneModel.load(workspace.bundle), tables_of(workspace, sealed), example)
