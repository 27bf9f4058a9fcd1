"""MLflow's pages on loopback. Runs and promotions use the store itself, and do not need them."""

import os
import signal
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection

from softgate.pipelines.registry import mlflow_location
from softgate.pipelines.workspace.failures import LOOPBACK, listen
from softgate.pipelines.workspace.paths import Workspace

# The pipe closes however the parent ends, and that ends the whole group: `mlflow server` only starts the real one.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill 0) & exec "$@" </dev/null 3<&-'


def web_address() -> str | None:
    """The address of the configured MLflow server, if it has web pages of its own."""
    uri = mlflow_location.configured_uri()
    return uri if uri and uri.startswith(("http://", "https://")) else None


class MlflowServer:
    name = "MLflow"

    def __init__(self, workspace: Workspace, port: int, option: str) -> None:
        with listen(port, option) as probe:
            self.port: int = probe.getsockname()[1]
        self.workspace, self.log = workspace, workspace.log("mlflow")
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        workspace = self.workspace
        uri = mlflow_location.configured_uri() or mlflow_location.local_uri(workspace)
        self.log.parent.mkdir(parents=True, exist_ok=True)
        # MLflow's defaults, four workers and a job queue, take six times the memory.
        options = ["--host", LOOPBACK, "--port", str(self.port), "--workers", "1", "--no-serve-artifacts"]
        options += ["--default-artifact-root", mlflow_location.local_artifacts(workspace)]
        options += ["--app-name", "softgate", "--uvicorn-opts", "--no-access-log"]
        with self.log.open("wb") as output:
            self.process = subprocess.Popen(
                ["sh", "-c", _TETHER, "sh", sys.executable, "-P", "-m", "mlflow", "server", *options],
                # The address may hold a password, which a command line would show to every user.
                env=os.environ
                | {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
                cwd=workspace.state,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def answers(self) -> bool:
        with suppress(OSError), closing(HTTPConnection(LOOPBACK, self.port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        return False

    def kill(self) -> None:
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def stop(self) -> None:
        if self.process:
            with self.process, suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGTERM)
        self.process = None
