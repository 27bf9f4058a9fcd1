"""Judge whether the twin fits the training logs. Later stages use it only if it does."""

from softgate.components.twin.loading.verdict import save_verdict
from softgate.pipelines.artifacts.twin import judge_twin, named_twin
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    fitted = named_twin(workspace)
    verdict = judge_twin(workspace, fitted) if fitted else None
    print(verdict or "not applicable: params.yaml names no twin")
    save_verdict(workspace.twin_verdict, verdict)
