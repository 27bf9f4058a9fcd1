"""The paths of a scene's workspace."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from softgate.pipelines.workspace.paths import Workspace

if TYPE_CHECKING:
    from softgate.pipelines.scenes.settings import SceneSettings


@dataclass(frozen=True)
class SceneWorkspace(Workspace):
    stages_template = "scene_stages.yaml"
    stages_package = "softgate.pipelines.scenes.stages"
    first_stage = "map"

    @cached_property
    def settings(self) -> "SceneSettings":  # type: ignore[override]
        from softgate.pipelines.scenes.settings import SceneSettings
        from softgate.pipelines.workspace.params import load_as

        return load_as(SceneSettings, self.params)

    @property
    def marker(self) -> Path:
        """It tells this workspace from a robot's."""
        return self.root / ".dvc" / "scene"

    @property
    def mapped(self) -> Path:
        """The rig on the table's frame, and the sequences of each set."""
        return self.artifacts / "mapped"

    @property
    def splats(self) -> Path:
        return self.artifacts / "splats"

    @property
    def tracks(self) -> Path:
        return self.artifacts / "tracks"

    @property
    def baselines(self) -> Path:
        return self.artifacts / "baselines"

    @property
    def simulator(self) -> Path:
        return self.artifacts / "simulator"


def workspace_at(root: Path) -> Workspace:
    """The workspace at `root`, whether it is a scene's or a robot's."""
    return scene if (scene := SceneWorkspace(root)).marker.exists() else Workspace(root)
