"""Checks the scene, and puts cameras and robot on the table's frame."""

from typing import get_args

from softgate.components.logs.readers.table import listing
from softgate.components.scenes.capture.description import Scene
from softgate.components.scenes.capture.split import Places, Subset, by_digest
from softgate.components.scenes.rig import Rig, check_scene
from softgate.edge.atomic import atomic_folder, write_json
from softgate.edge.errors import InputError
from softgate.pipelines.scenes.workspace import SceneWorkspace


def run(workspace: SceneWorkspace) -> None:
    scene, places = Scene.open(workspace.data), Places.load(workspace.ledger)
    present = by_digest(scene)
    subsets = {name: places.folders(present, name) for name in get_args(Subset)}
    if len(train := subsets["train"]) < 2 or not subsets["validation"]:
        raise InputError(
            "splits.json places too few of the sequences in data/. `softgate scene run` places new ones."
        )
    rig = Rig.of(scene, train[0], workspace.settings.frames.width)
    check_scene(scene, rig)
    rig = rig.with_chain(train)
    with atomic_folder(workspace.mapped) as folder:
        rig.save(folder)
        write_json(
            folder / "parts.json", {name: [path.name for path in own] for name, own in subsets.items()}
        )
    print("Sequences: " + ", ".join(f"{name} {len(own)}" for name, own in subsets.items()) + ".")
    if rig.chain:
        print(f"The markers lie along a rope: {listing([rig.marker_names[k] for k in rig.chain])}.")
