"""Placing new sequences, and looking at the sealed ones."""

from datetime import datetime

from softgate.components.benchmark.certificate import Certificate, SealedLook
from softgate.components.scenes.capture.description import Scene, digest_of
from softgate.components.scenes.capture.split import Places, by_digest
from softgate.components.scenes.evaluate import Card, checks_of, score
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.rig import Rig, check_scene
from softgate.components.scenes.sequences import PreparedSequence, first_splats
from softgate.components.seal.looks import Look
from softgate.pipelines.scenes.scores import is_card_of, load_card, save_card
from softgate.pipelines.scenes.sequences import folders_of, load_baselines
from softgate.pipelines.scenes.workspace import SceneWorkspace
from softgate.pipelines.sealing.status import look_ledger

FRESH = 2
"""How many new sequences a used-up seal needs before it can retire."""


def place_new(workspace: SceneWorkspace, now: datetime) -> int:
    """Check new sequences, assign each to a set for good, and return their number. A used-up seal may retire."""
    scene, places, looks = Scene.open(workspace.data), Places.load(workspace.ledger), look_ledger(workspace)
    present = by_digest(scene)
    if not (new := present.keys() - places.sequences.keys()):
        return 0
    fresh = {present[digest].name for digest in new} - {each.name for each in places.sequences.values()}
    spent = looks.seal(places.seal).is_spent(workspace.settings.seal, now)
    if spent and len(fresh) < FRESH:  # those wait, and only sequences that were edited are placed again
        present, spent = {digest: path for digest, path in present.items() if path.name not in fresh}, False
    check_scene(scene, Rig.of(scene, scene.sequences[0], workspace.settings.frames.width))
    if spent:
        looks.retire(places.seal, now)
        places = places.rotated()
    places.with_new(present).save(workspace.ledger)
    return len(new & present.keys())


def look(workspace: SceneWorkspace, now: datetime) -> tuple[Certificate, Card | None]:
    """Certify the model, with one look, or another if the seal changes. With no usable seal, on validation alone."""
    model, looks = SceneModel.load(workspace.bundle), look_ledger(workspace)
    folders = folders_of(workspace, "sealed")
    number, rig, sealed, seen = Places.load(workspace.ledger).seal, model.rig, None, None
    length_s = sum(len(rig.action_of(each).closed) for each in folders) / rig.description.rate_hz
    path, digests = looks.answer_path(number, model.digest), [digest_of(each) for each in folders]
    edited = path.exists() and not is_card_of(path, digests)
    if folders and looks.record_look(
        number, Look(digest=model.digest, at=now, sealed_s=length_s), workspace.settings.seal, edited
    ):
        if not is_card_of(path, digests):
            path.unlink(missing_ok=True)  # so that a look that crashes can be finished without using another
            splats = (first_splats(rig, each, model.splats) if rig.filmed else None for each in folders)
            sequences = [
                PreparedSequence(rig, folder, own, model.hierarchy)
                for folder, own in zip(folders, splats, strict=True)
            ]
            save_card(score(model, load_baselines(workspace), sequences), path, digests=digests)
        *_, (count, own) = (
            each for each in enumerate(looks.seal(number).looks, 1) if each[1].digest == model.digest
        )
        sealed, seen = load_card(path), SealedLook(number, count, own.at.isoformat(), ())
    checks = checks_of(load_card(workspace.benchmark), sealed, rig.description.rate_hz)
    return Certificate(model.digest, checks, "validation and sealed" if seen else "validation", seen), sealed
