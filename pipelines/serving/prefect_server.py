"""A Prefect server on loopback that schedules, and has its pages."""

import subprocess

import httpx

from softgate.pipelines.orchestration.prefect_api import start_server, use_server
from softgate.pipelines.workspace.failures import LOOPBACK, listen
from softgate.pipelines.workspace.paths import Workspace


class PrefectServer:
    """The socket outlives the process, so a run's requests wait through a restart instead of failing."""

    name = "Prefect"

    def __init__(self, workspace: Workspace, port: int, option: str) -> None:
        self.workspace, self.log = workspace, workspace.log("prefect-serve")
        self.listener = listen(port, option)
        self.url = f"http://{LOOPBACK}:{self.listener.getsockname()[1]}"
        self.process: subprocess.Popen[bytes] | None = None
        use_server(workspace, self.listener)

    def start(self) -> None:
        settings = {
            "PREFECT_UI_API_URL": "/api",
            "PREFECT_UI_STATIC_DIRECTORY": str(self.workspace.state / "prefect" / "ui"),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        }
        self.process = start_server(self.workspace, self.listener, self.log, settings)

    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def answers(self) -> bool:
        try:
            return httpx.get(f"{self.url}/api/health", trust_env=False, timeout=1).is_success
        except httpx.TransportError:
            return False

    def kill(self) -> None:
        if self.process:
            self.process.kill()

    def stop(self) -> None:
        if self.process:
            with self.process:  # leaving closes its pipe, and waits
                pass
        self.process = None
