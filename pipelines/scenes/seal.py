"""Placing new sequences, and looking at the sealed ones."""

from datetime import datetime

from softgate.components.benchmark.certificate import Certificate, SealedLook
from softgate.components.scenes.capture.description import Scene, digest_of
from softgate.components.scenes.capture.split import Places, by_digest
from softgate.components.scenes.evaluate import Card, checks_of, score
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.rig import Rig, check_scene
from softgate.components.scenes.sequences import PreparedSequence, first_splats
from softgate.components.seal.looks import Look, LookLedger
from softgate.pipelines.scenes.scores import is_card_of, load_card, save_card
from softgate.pipelines.scenes.sequences import folders_of, load_baselines
from softgate.pipelines.scenes.workspace import SceneWorkspace

FRESH = 2
"""The new sequences that a spent seal waits for."""


def _looks(workspace: SceneWorkspace) -> LookLedger:
    return LookLedger(workspace.looks, workspace.state / "seal.lock")


def place_new(workspace: SceneWorkspace, now: datetime) -> int:
    """Returns how many. A place is for good, so they are checked first. A spent seal retires once it has successors."""
    scene, places, looks = Scene.open(workspace.data), Places.load(workspace.ledger), _looks(workspace)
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
    """A model is scored once, and for another look if the seal changes. A spent or empty seal leaves validation."""
    model, looks, folders = (
        SceneModel.load(workspace.bundle),
        _looks(workspace),
        folders_of(workspace, "sealed"),
    )
    number, rig, sealed, seen = Places.load(workspace.ledger).seal, model.rig, None, None
    length_s = sum(len(rig.action_of(each).closed) for each in folders) / rig.description.rate_hz
    path, digests = looks.answer_path(number, model.digest), [digest_of(each) for each in folders]
    edited = path.exists() and not is_card_of(path, digests)
    if folders and looks.record_look(
        number, Look(digest=model.digest, at=now, sealed_s=length_s), workspace.settings.seal, edited
    ):
        if not is_card_of(path, digests):
            path.unlink(missing_ok=True)  # so that a look which crashes is finished for nothing
            splats = (first_splats(rig, each, model.splats) if rig.filmed else None for each in folders)
            takes = [
                PreparedSequence(rig, folder, own, model.hierarchy)
                for folder, own in zip(folders, splats, strict=True)
            ]
            save_card(score(model, load_baselines(workspace), takes), path, digests=digests)
        *_, (count, own) = (
            each for each in enumerate(looks.seal(number).looks, 1) if each[1].digest == model.digest
        )
        sealed, seen = load_card(path), SealedLook(number, count, own.at.isoformat(), ())
    checks = checks_of(load_card(workspace.benchmark), sealed, rig.description.rate_hz)
    return Certificate(model.digest, checks, "validation and sealed" if seen else "validation", seen), sealed
