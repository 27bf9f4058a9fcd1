"""Kills, a full disk, a lost server and a second run, each at an exact point of real work on a small robot.

    python benchmarks/crashes.py FOLDER [--only PATTERN]

After each mishap the champion, the robots' pointer, the ledgers and the logs must be whole. Then the next run must
complete, with the gate that an undisturbed run builds, and one look at the seal charged for it. It exits 1 otherwise.
FOLDER keeps the starting workspaces for the next time. The full disk is a small tmpfs, in a namespace from `unshare`.
"""

import argparse
import errno
import hashlib
import importlib
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, chdir, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from tripwire import PATIENCE_S, Command, complete, kill, stopped_at

from softgate.pipelines.workspace.paths import Workspace

# isort: split
from dvc.repo import Repo
from dvc.utils.serialize import modify_yaml

from softgate.components.logs.split.ledger import read_ledger
from softgate.edge.delivery.signatures import LATEST, Announcement, read_keys, verify_folder
from softgate.edge.delivery.store import Device, Store
from softgate.edge.errors import SoftgateError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.orchestration.prefect_api import configured_api
from softgate.pipelines.registry.history import History
from softgate.pipelines.registry.mlflow_location import local_database
from softgate.pipelines.sealing.status import look_ledger
from softgate.pipelines.serving.mlflow_server import MlflowServer
from softgate.pipelines.serving.prefect_server import PrefectServer
from softgate.pipelines.serving.release_server import serving_releases
from softgate.pipelines.workspace.failures import LOOPBACK
from softgate.pipelines.workspace.releases import champion_folder, read_champion

PRELOADED = (
    "softgate.pipelines.orchestration.flow",
    "mlflow.pyfunc",
    "mlflow.store.tracking.sqlalchemy_store",
    "mlflow.store.model_registry.sqlalchemy_store",
)
LINGER_S = 420  # Prefect retries each request to a lost server for about a minute
DISK_MB = 128


@dataclass(frozen=True)
class Case:
    mishap: str
    work: str
    """run, promote, rollback or fetch."""
    start: str
    """How far the second gate has come: fresh (a new log has arrived), trained, scored, waiting or crowned."""
    point: str
    """`before PATTERN`: a finished file is about to take that name. `writing PATTERN`: it has just been emptied."""

    def __str__(self) -> str:
        return f"{self.mishap:<14}{self.work:<9}{self.point}"


CASES = (
    Case("kill", "run", "fresh", "writing data.dvc$"),
    Case("kill", "run", "fresh", "before splits.json"),
    Case("kill", "run", "fresh", "before artifacts/student"),
    Case("kill", "run", "trained", "writing robot/dvc.lock$"),
    Case("kill", "run", "trained", "before looks.json"),
    Case("kill", "run", "trained", "before seal/1/"),
    Case("kill", "run", "scored", "writing rwlock$"),
    Case("kill", "run", "scored", "before reports/certificate.json"),
    Case("kill", "run", "scored", "before mlflow/artifacts/.*params.yaml"),
    Case("kill", "run", "scored", "writing mlflow/artifacts/.*weights.npz"),
    Case("kill", "run", "scored", "before versions/v2[^/]*$"),
    Case("kill", "run", "scored", "before releases/v2[^/]*$"),
    Case("kill", "run", "scored", "before moves.json"),
    Case("kill", "run", "scored", "before latest.json"),
    Case("kill", "run", "scored", "before releases/champion"),
    Case("kill", "promote", "waiting", "writing releases/.v2.*/weights.npz"),
    Case("kill", "promote", "waiting", "before releases/.v2.*/signature.json"),
    Case("kill", "promote", "waiting", "before moves.json"),
    Case("kill", "promote", "waiting", "before latest.json"),
    Case("kill", "promote", "waiting", "before releases/champion"),
    Case("kill", "rollback", "crowned", "before latest.json"),
    Case("kill", "fetch", "crowned", "writing accepted/.*/signature.json"),
    Case("kill", "fetch", "crowned", "writing accepted/.*/weights.npz"),
    Case("kill", "fetch", "crowned", r"before accepted/\d+$"),
    Case("full disk", "run", "fresh", "writing data.dvc$"),
    Case("full disk", "run", "trained", "writing robot/dvc.lock$"),
    Case("full disk", "run", "scored", "before mlflow/artifacts/.*params.yaml"),
    Case("full disk", "run", "scored", "before moves.json"),
    Case("full disk", "promote", "waiting", "writing releases/.v2.*/weights.npz"),
    Case("full disk", "fetch", "crowned", "writing accepted/.*/weights.npz"),
    Case("lose MLflow", "run", "scored", "before moves.json"),
    Case("lose Prefect", "run", "scored", "before reports/certificate.json"),
    Case("lose releases", "fetch", "crowned", "writing accepted/.*/signature.json"),
    Case("second run", "run", "scored", "before reports/certificate.json"),
    Case("second run", "promote", "waiting", "before latest.json"),
)


def write_log(path: Path, seed: int) -> None:
    """Five minutes of a damped two-sensor robot at 20 Hz."""
    rng, ticks = np.random.default_rng(seed), 6000
    command, state = np.repeat(rng.uniform(-1, 1, ticks // 10), 10), np.zeros((ticks, 2))
    for k in range(1, ticks):
        state[k] = 0.8 * state[k - 1] + 0.2 * np.array([command[k - 1], state[k - 1, 0]])
    rows = np.column_stack([np.arange(ticks) / 20, command, state + rng.normal(0, 0.01, state.shape)])
    np.savetxt(path, rows, fmt="%.6f", delimiter=",", header="time,u,x1,x2", comments="")


def set_mode(root: Path, mode: str) -> None:
    with modify_yaml(root / "params.yaml") as params:
        params["promotion"]["mode"] = mode


def fetch_command(source: str) -> list[str]:
    return ["fetch", "store", "--key", "releases/key.pub", "--source", source, "--allow-provisional"]


def prepare(folder: Path) -> None:
    """The starting workspaces, each with a robot's store that holds version 1."""
    if (folder / "crowned").exists():
        return
    shutil.rmtree(root := folder / "robot", ignore_errors=True)
    keep = partial(shutil.copytree, root, symlinks=True)
    write_log(folder / "monday.csv", 0)
    complete(["init", "robot", "--logs", "monday.csv", "--sensors=x*", "--commands=u"], folder)
    with modify_yaml(root / "params.yaml") as params:
        params["teacher"]["steps"] = params["student"]["steps"] = 20
        params["benchmark"].update(latency_cycles=1000, forecasts=20, draws=16)
    complete(["run"], root)
    complete(fetch_command("releases"), root)
    write_log(root / "data/tuesday.csv", 1)
    for name in ("fresh", "trained", "scored", "waiting"):
        shutil.rmtree(folder / name, ignore_errors=True)
    keep(folder / "fresh")
    for name, point in (("trained", "reports/validation.html"), ("scored", "reports/certificate.json")):
        with stopped_at(f"before {point}", ["run"], root, folder) as (command, halted):
            kill(command, halted)
            command.end()
        keep(folder / name)
    set_mode(root, "manual")
    complete(["run"], root)
    keep(folder / "waiting")
    complete(["promote"], root)
    root.rename(folder / "crowned")


def logs_in(workspace: Workspace) -> dict[str, str]:
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in workspace.data.iterdir()}


def looks_in(workspace: Workspace) -> list[str]:
    return [look.digest for look in look_ledger(workspace).seal(1).looks]


def check_whole(workspace: Workspace, before: Workspace, digests: list[str]) -> tuple[int, ...]:
    """Returns the champion's version by the link, by the robots' pointer and by the record."""
    assert logs_in(workspace) == logs_in(before), "the logs have changed"
    places, earlier = read_ledger(workspace.ledger), read_ledger(before.ledger)
    assert all(log in places.logs for log in earlier.logs), "a log has lost its place in the split"
    assert looks_in(workspace) in (looks_in(before), digests), "a look is lost, or charged twice"
    moves, old_moves = History.load(workspace).moves, History.load(before).moves
    assert moves[: len(old_moves)] == old_moves, "a move is lost"
    keys = read_keys(before.releases / "key.pub")
    news = Announcement.read((workspace.releases / LATEST).read_bytes(), keys, LATEST)
    assert verify_folder(workspace.releases / news.folder, keys) == news.contents, "the pointer is wrong"
    verify_folder(champion_folder(workspace), keys)
    linked = read_champion(workspace)
    assert Bundle.load(champion_folder(workspace)).digest == linked.digest in digests, "the link is wrong"
    assert stored(workspace)[-1] == digests[0], "the robot has lost its release"
    return linked.version, news.version, moves[-1].champion.version


def stored(workspace: Workspace) -> list[str]:
    """The releases on the robot, newest first. One that is not whole raises."""
    store = Store(
        workspace.root / "store", Device(str(workspace.releases / "key.pub"), allow_provisional=True)
    )
    return [store.vouch(entry).digest for entry in store.entries()]


def fill(disk: Path) -> None:
    with (disk / "filler").open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(4096))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def await_answer(server: MlflowServer | PrefectServer) -> None:
    while not server.answers():
        assert server.is_running(), f"see {server.log}"
        time.sleep(0.3)


def suffer(case: Case, workspace: Workspace, folder: Path, prefect: PrefectServer) -> str:
    """Have the mishap, and return how the command ended."""
    root, arguments, rival = workspace.root, [case.work], None
    with ExitStack() as servers:
        if case.work == "fetch":
            listener = servers.enter_context(socket.create_server((LOOPBACK, 0)))
            servers.enter_context(serving_releases(workspace, listener))
            arguments = fetch_command(f"http://{LOOPBACK}:{listener.getsockname()[1]}")
        if case.mishap == "lose MLflow":  # the workspace's own store, reached over HTTP
            (mlflow := MlflowServer(workspace, 0, "")).start()
            servers.callback(mlflow.stop)
            await_answer(mlflow)
            os.environ["MLFLOW_TRACKING_URI"] = mlflow.url
            servers.callback(os.environ.pop, "MLFLOW_TRACKING_URI")
        with stopped_at(case.point, arguments, root, folder) as (command, halted):
            match case.mishap:
                case "kill":
                    kill(command, halted)
                case "full disk":
                    fill(folder / "disk")
                case "lose MLflow":
                    mlflow.kill()
                case "lose Prefect":
                    prefect.kill()
                    prefect.listener.shutdown(socket.SHUT_RDWR)
                case "lose releases":
                    servers.close()
                case "second run":
                    rival = Command(arguments, root)
                    rival.process.join(5 if case.work == "promote" else PATIENCE_S)  # that waits its turn
            if case.mishap != "kill":
                halted.resume()
            status, said = command.end(LINGER_S)
    (folder / "disk/filler").unlink(missing_ok=True)
    if rival:
        assert status == 0, said
        status, said = rival.end()
        assert status > 0, "both did the work"
    if case.mishap == "lose Prefect":
        prefect.stop()
        prefect.listener = socket.create_server((LOOPBACK, urlsplit(prefect.url).port))
        prefect.start()
        await_answer(prefect)
    assert "Traceback" not in said, said
    return f"exit {status}. {said.strip().replace(str(root), '.')}"


def registered_champion(workspace: Workspace) -> int:
    with closing(sqlite3.connect(local_database(workspace))) as database:
        return database.execute(
            "SELECT version FROM registered_model_aliases WHERE alias = 'champion'"
        ).fetchone()[0]


def try_case(case: Case, folder: Path, prefect: PrefectServer) -> str:
    before, root = Workspace(folder / case.start), folder / "disk/robot"
    (folder / "disk/filler").unlink(missing_ok=True)
    shutil.rmtree(root, ignore_errors=True)
    workspace = Workspace(shutil.copytree(before.root, root, symlinks=True))
    digests = looks_in(Workspace(folder / "crowned"))
    ending = suffer(case, workspace, folder, prefect)
    recorded = check_whole(workspace, before, digests)[-1]
    if case.work == "fetch":
        complete(fetch_command("releases"), root)
        assert stored(workspace) == digests[::-1], "the robot does not have the new release"
        return ending
    complete(["run"], root)
    wanted = 2 if case.work == "run" else recorded  # a promotion that is not on record has not happened
    champions = {*check_whole(workspace, before, digests), registered_champion(workspace)}
    assert champions == {wanted}, f"the champion is {champions}, and should be {wanted}"
    assert read_champion(workspace).digest == digests[wanted - 1], "the gate is not an undisturbed run's"
    assert looks_in(workspace) == digests, "the look is not on record"
    with chdir(root), Repo() as repo:
        assert not (status := repo.status()), f"DVC is not up to date: {status}"
    assert not (litter := list(workspace.releases.glob(".*"))), f"scratch files are left: {litter}"
    return ending


def try_all(cases: list[Case], folder: Path, prefect: PrefectServer) -> int:
    failed = 0
    for case in cases:
        try:
            print(f"whole   {case}: {try_case(case, folder, prefect)}", flush=True)
        except (AssertionError, SoftgateError) as error:
            print(f"FAILED  {case}: {error}", flush=True)
            failed += 1
    print(f"{len(cases) - failed} of {len(cases)} left all whole, and the next run completed.")
    return int(failed > 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", metavar="PATTERN", help="the cases whose lines match")
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if not given.unshared:
        os.execvp(
            "unshare", ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv, "--unshared"]
        )
    (disk := (folder := given.folder.resolve()) / "disk").mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m", "tmpfs", disk], check=True)
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "PREFECT_API_URL", "SOFTGATE_DVC_REMOTE"):
        os.environ.pop(name, None)
    os.environ["OMP_NUM_THREADS"] = "1"
    (
        prefect := PrefectServer(Workspace(folder), 0, "")
    ).start()  # one for all runs, as under `softgate serve`
    try:
        configured_api()
        os.environ["MLFLOW_CONFIGURE_LOGGING"] = "false"
        for module in PRELOADED:
            importlib.import_module(module)
        await_answer(prefect)
        prepare(folder)
        return try_all([case for case in CASES if re.search(given.only, str(case))], folder, prefect)
    finally:
        prefect.stop()


if __name__ == "__main__":
    sys.exit(main())
