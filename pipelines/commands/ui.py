"""`softgate ui`"""

import os
import sys
import webbrowser

from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.commands.paths import any_workspace
from softgate.pipelines.orchestration.launch import details_to_log
from softgate.pipelines.registry import mlflow_location
from softgate.pipelines.scenes.workspace import SceneWorkspace
from softgate.pipelines.serving.duties import RepeatedDuty
from softgate.pipelines.serving.mlflow_server import MlflowServer, web_address
from softgate.pipelines.serving.presence import addresses_of
from softgate.pipelines.serving.service import await_servers, stop_on_signals
from softgate.pipelines.workspace.failures import without_password


def ui(port: int, browser: bool) -> None:
    if address := web_address():
        _show(without_password(address), browser)
        return
    workspace = any_workspace()
    if served := addresses_of(workspace):
        _show(served["MLflow"], browser)
        return
    if not mlflow_location.configured_uri() and not mlflow_location.local_database(workspace).exists():
        raise InputError(f"{workspace.root} has no runs to show yet. Type `softgate run` first.")
    duties, server, watch = RepeatedDuty(workspace), MlflowServer(workspace, port, "--port"), None
    stop_on_signals(duties)
    try:
        with details_to_log(workspace, "ui"):
            server.start()
            if not isinstance(workspace, SceneWorkspace):  # so that promoting in MLflow works here too
                from softgate.pipelines.serving.alias_watch import AliasWatch

                watch = duties.watch("alias", AliasWatch(duties))
            await_servers(duties, [server])
            if not duties.over.is_set():
                _show(server.url, browser)
                print("Ctrl-C stops it.", flush=True)
            while not duties.over.wait(0.5):
                if not server.is_running():
                    raise SoftgateError(f"MLflow's server stopped: see {server.log}.")
    finally:
        duties.over.set()
        server.stop()
        if watch:
            watch.join()
    print("Stopped.")


def _show(url: str, browser: bool) -> None:
    print(f"MLflow is at {url}", flush=True)
    # Without a screen, Python would start a text browser in this terminal.
    if browser and (sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
        webbrowser.open(f"{url.rstrip('/')}/#/models")
