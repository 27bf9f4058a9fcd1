"""`softgate ui`"""

import os
import signal
import socket
import subprocess
import sys
import webbrowser
from contextlib import closing, suppress
from http.client import HTTPConnection

from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.addresses import LOOPBACK, without_password
from softgate.pipelines.commands.whereabouts import any_workspace
from softgate.pipelines.registry import location
from softgate.pipelines.workspace import Workspace

_START_TRIES = 240


def ui(port: int, browser: bool) -> None:
    configured = location.configured_uri()
    if configured and configured.startswith(("http://", "https://")):
        _show(without_password(configured), browser)
        return
    workspace = any_workspace()
    if not configured and not location.local_database(workspace).exists():
        raise InputError(f"{workspace.root} has no runs to show yet. Type `softgate run` first.")
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Give another with --port."
        ) from None

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    server = _start(workspace, configured or location.local_uri(workspace), port)
    try:
        if _answers(server, port):
            _show(f"http://{LOOPBACK}:{port}", browser)
            print("Ctrl-C stops it.", flush=True)
            server.wait()
        raise SoftgateError(f"MLflow's server stopped: see {workspace.log('mlflow')}.")
    except KeyboardInterrupt:
        print("Stopped.")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)  # `mlflow server` is only the parent of the real one
        server.wait()


def _start(workspace: Workspace, uri: str, port: int) -> subprocess.Popen[bytes]:
    log = workspace.log("mlflow")
    log.parent.mkdir(parents=True, exist_ok=True)
    # MLflow's defaults, four workers and a job queue, take six times the memory.
    options = ["--host", LOOPBACK, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    options += ["--default-artifact-root", location.local_artifacts(workspace)]
    with log.open("wb") as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "mlflow", "server", *options],
            # The address may hold a password, which a command line would show to every user.
            env=os.environ | {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            cwd=workspace.state,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def _answers(server: subprocess.Popen[bytes], port: int) -> bool:
    for _ in range(_START_TRIES):
        with suppress(OSError), closing(HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return True
        with suppress(subprocess.TimeoutExpired):
            server.wait(timeout=0.5)
            return False
    return False


def _show(url: str, browser: bool) -> None:
    print(f"MLflow is at {url}", flush=True)
    # Without a screen, Python would start a text browser in this terminal.
    if browser and (sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
        webbrowser.open(url)
