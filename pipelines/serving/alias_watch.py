"""Carrying out a promotion that someone has requested by moving the alias in MLflow."""

from softgate.pipelines.registry.aliases import apply_alias_request
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.serving.duties import RepeatedDuty
from softgate.pipelines.serving.notices import post, tell


class AliasWatch:
    def __init__(self, duties: RepeatedDuty) -> None:
        self.duties, self.registry = duties, Registry.open(duties.workspace)

    def __call__(self) -> None:
        workspace = self.duties.workspace
        if self.registry.name != workspace.settings.registry.name:
            self.registry = Registry.open(workspace)
        if move := apply_alias_request(self.registry, workspace):
            tell("alias", str(move))
            post(workspace, "promotion", str(move), outcome=move.kind, version=move.version)
