"""`softgate serve`, and the hidden command through which it runs a job."""

import os
import signal

from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.commands.paths import current_workspace
from softgate.pipelines.orchestration.launch import details_to_log
from softgate.pipelines.serving.notices import webhook
from softgate.pipelines.serving.presence import SERVICE_VARIABLE, only_service
from softgate.pipelines.workspace.failures import UnreachableError
from softgate.pipelines.workspace.stage_process import end_with


def serve(mlflow_port: int, prefect_port: int, releases_port: int) -> None:
    from softgate.pipelines.serving import service

    workspace = current_workspace()
    _ = workspace.settings, webhook()
    with only_service(workspace), details_to_log(workspace, "serve"):
        service.serve(workspace, service.Ports(mlflow_port, prefect_port, releases_port))
    print("Stopped.")


def job(name: str) -> None:
    """Exits 2 only if trying again cannot help."""
    from softgate.pipelines.commands.jobs import JOBS

    if name not in JOBS:
        raise InputError(f"There is no job called {name!r}. The jobs are: {', '.join(JOBS)}.")
    if service := os.environ.get(SERVICE_VARIABLE):
        end_with(int(service), signal.SIGTERM)
    try:
        JOBS[name](current_workspace())
    except UnreachableError as error:
        raise SoftgateError(str(error)) from error
