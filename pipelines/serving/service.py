"""`softgate serve` at work: its servers, and the duties that it repeats until it is stopped."""

import shutil
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from urllib.parse import quote

from softgate.components.report.terminal import table
from softgate.edge.errors import SoftgateError
from softgate.pipelines.orchestration.prefect_api import configured_api, connected
from softgate.pipelines.serving import notices
from softgate.pipelines.serving.alarms import AlarmWatch
from softgate.pipelines.serving.duties import RepeatedDuty
from softgate.pipelines.serving.mlflow_server import MlflowServer, web_address
from softgate.pipelines.serving.prefect_server import PrefectServer
from softgate.pipelines.serving.presence import show_addresses
from softgate.pipelines.serving.release_server import serving_releases
from softgate.pipelines.workspace.failures import LOOPBACK, listen, without_password
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.process import loading

Server = MlflowServer | PrefectServer
_START_S, _STOP_S = 300.0, 60.0
_SILENT_S = 600.0
_LEAST_FREE_GB = 2.0


@dataclass(frozen=True)
class Ports:
    """0 takes any that is free."""

    mlflow: int
    prefect: int
    releases: int


def stop_on_signals(duties: RepeatedDuty) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # `nohup` asks for that, and it stands
            signal.signal(number, lambda *_: duties.over.set())


def await_servers(duties: RepeatedDuty, servers: Sequence[Server]) -> None:
    deadline = time.monotonic() + _START_S
    for server in servers:
        while not server.answers() and not duties.over.wait(0.3):
            if not server.is_running() or time.monotonic() > deadline:
                raise SoftgateError(f"{server.name}'s server did not start: see {server.log}.")


def serve(workspace: Workspace, ports: Ports) -> None:
    duties = RepeatedDuty(workspace)
    stop_on_signals(duties)
    with ExitStack() as stack:
        # Every port is tried before anything starts.
        listener = stack.enter_context(listen(ports.releases, "--releases-port"))
        api, pages = configured_api(), web_address()
        servers: list[Server] = [] if api else [PrefectServer(workspace, ports.prefect, "--prefect-port")]
        servers += [] if pages else [MlflowServer(workspace, ports.mlflow, "--mlflow-port")]
        for server in servers:
            stack.callback(server.stop)
            server.start()
        with loading():
            from softgate.pipelines.serving.alias_watch import AliasWatch
            from softgate.pipelines.serving.scheduler import Dispatcher
            from softgate.pipelines.serving.schedules import schedules_of
        schedules_of(workspace)
        aliases, alarms = AliasWatch(duties), AlarmWatch(workspace)
        await_servers(duties, servers)
        if duties.over.is_set():
            return
        stack.enter_context(connected(workspace, None))
        stack.enter_context(serving_releases(workspace, listener))

        addresses = {"MLflow": pages or "", "Prefect": (api or "").removesuffix("/api")}
        addresses |= {server.name: server.url for server in servers}
        addresses = {name: without_password(url) for name, url in addresses.items()}
        addresses["Releases"] = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        dispatcher = Dispatcher(duties)
        dispatcher.keep_timetable()
        show_addresses(workspace, addresses)
        _introduce(workspace, addresses, dispatcher.timetable)

        duties.watch("settings", lambda: duties.reread(schedules_of))
        duties.watch("timetable", dispatcher.keep_timetable, notices=False)
        duties.watch("recordings", lambda: alarms.look(duties.workspace))
        duties.watch("disk", lambda: require_room(workspace))
        duties.watch("webhook", lambda: notices.deliver(duties.workspace), notices=False)
        finishing = [duties.watch("schedule", dispatcher), duties.watch("alias", aliases)]
        finishing += [duties.watch(server.name, Restarter(duties, server)) for server in servers]
        duties.over.wait()
        deadline = time.monotonic() + _STOP_S
        for thread in finishing:
            thread.join(max(deadline - time.monotonic(), 0))


def _introduce(workspace: Workspace, addresses: dict[str, str], timetable: dict[str, str]) -> None:
    rows = addresses | timetable
    versions = f"{addresses['MLflow'].rstrip('/')}/#/models/{quote(workspace.settings.registry.name)}"
    rows["Promotion"] = f"{workspace.settings.promotion.mode}; the versions are at {versions}"
    rows["Webhook"] = "on" if notices.webhook() else f"off: set {notices.WEBHOOK_VARIABLE}"
    print(table(rows.items()), "Serving. Ctrl-C stops it.", sep="\n", flush=True)


def require_room(workspace: Workspace) -> None:
    if (free_gb := shutil.disk_usage(workspace.root).free / 1e9) < _LEAST_FREE_GB:
        raise SoftgateError(f"Only {free_gb:.1f} GB is free for {workspace.root}. Make room.")


class Restarter:
    def __init__(self, duties: RepeatedDuty, server: Server) -> None:
        self.duties, self.server, self.heard = duties, server, time.monotonic()

    def __call__(self) -> None:
        server, silent_s = self.server, time.monotonic() - self.heard
        if server.is_running():
            if silent_s < _SILENT_S / 10:
                return
            if server.answers():
                self.heard = time.monotonic()
                return
            if silent_s < _SILENT_S:
                return
            server.kill()
        notices.tell(server.name, "Its server has ended or hangs, and is started again.")
        server.stop()
        server.start()
        self.heard = time.monotonic()
        await_servers(self.duties, [server])
