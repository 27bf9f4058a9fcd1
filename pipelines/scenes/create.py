"""Making a scene's workspace: all of it, or nothing."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from softgate.components.scenes.capture.description import Scene
from softgate.components.scenes.capture.settings import HierarchySettings, NetworkSettings, TrainingSettings
from softgate.components.scenes.capture.split import FEWEST
from softgate.components.scenes.demo.objects import OBJECTS
from softgate.components.scenes.demo.write import write_scene
from softgate.components.scenes.rig import Rig, check_scene
from softgate.components.scenes.rods.demo import write_cable
from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError
from softgate.pipelines.project.create import building, registry_for, require_empty, write_project
from softgate.pipelines.scenes.seal import place_new
from softgate.pipelines.scenes.settings import SceneSettings
from softgate.pipelines.scenes.workspace import SceneWorkspace
from softgate.pipelines.workspace.params import render_params

_CABLE = "cable"
_DEMOS = {
    "rope": SceneSettings(
        hierarchy=HierarchySettings(fine=24, coarse=6, neighbours=4),
        # Its bending is strongly damped, and the step limits damping.
        network=NetworkSettings(substep_ms=0.5),
        # It is far from a uniform material, and does not overfit as the sheets do.
        training=TrainingSettings(coarse_steps=300, steps=400, restraint=0.0),
    ),
    "cloth": SceneSettings(hierarchy=HierarchySettings(fine=56)),
    "doll": SceneSettings(hierarchy=HierarchySettings(fine=40)),
    "tshirt": SceneSettings(hierarchy=HierarchySettings(fine=64)),
}


def create_demo_scene(folder: Path, name: str, sequences: int, seed: int) -> int:
    """Returns the number of sequences, as `create_scene` does."""
    if name not in (names := [*OBJECTS, _CABLE]):
        raise InputError(f"There is no demo called {name!r}. Choose one of {', '.join(names)}.")
    if sequences < FEWEST:
        raise InputError(f"--sequences is {sequences}, and it takes {FEWEST} or more.")
    require_empty(folder)
    with building(folder) as root:
        if name == _CABLE:
            write_cable(SceneWorkspace(root).data, sequences, seed)
            return _write_workspace(root, SceneSettings(registry=registry_for(folder)))
        write_scene(SceneWorkspace(root).data, name, sequences, seed)
        return _write_workspace(root, _DEMOS[name].model_copy(update={"registry": registry_for(folder)}))


def create_scene(folder: Path, data: Path) -> int:
    require_empty(folder)
    if folder.resolve().is_relative_to(data.resolve()):
        raise InputError(
            f"{folder} lies within {data}, which is to be copied into it. Name a folder elsewhere."
        )
    settings, scene = SceneSettings(registry=registry_for(folder)), Scene.open(data)
    # Check before copying, so that a message names the user's own file.
    check_scene(scene, Rig.of(scene, scene.sequences[0], settings.frames.width))
    with building(folder) as root:
        hidden = shutil.ignore_patterns(".*")
        shutil.copytree(data, SceneWorkspace(root).data, copy_function=shutil.copyfile, ignore=hidden)
        for path in (root, *root.rglob("*")):  # a read-only source must not make a read-only copy
            path.chmod(path.stat().st_mode | 0o200)
        return _write_workspace(root, settings)


def _write_workspace(root: Path, settings: SceneSettings) -> int:
    workspace, params = SceneWorkspace(root), render_params(settings)
    write_text(workspace.params, params)
    count = place_new(workspace, datetime.now(UTC))
    write_text(workspace.marker, "This workspace holds a scene.\n")
    write_project(workspace, params)
    return count
