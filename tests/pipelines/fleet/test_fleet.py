"""`softgate fleet`, on copies of the tiny robot's workspace."""

import os
import shutil
import signal

import distributed
import httpx
import psutil
import pytest
from dvc.utils.serialize import modify_yaml

from softgate.pipelines.orchestration.prefect_api import prefect_api
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import read_champion
from softgate.pipelines.workspace.run_lock import LastRun
from tests.cluster import Cluster, until
from tests.pipelines.terminal import call, start, survivors

pytestmark = pytest.mark.slow


@pytest.fixture
def robots(first_run, tmp_path, monkeypatch):
    """Each has yet to publish its champion, and the last has a log that cannot be read."""
    for name in ("PREFECT_HOME", "PREFECT_API_URL"):  # starting a server sets them
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    copies = [
        Workspace(shutil.copytree(first_run[0].root, tmp_path / name, symlinks=True))
        for name in ("left", "{right}", "broken")
    ]
    for each in copies:
        shutil.rmtree(each.releases)
        (each.state / "last_run.json").unlink()
    (copies[-1].data / "empty.csv").touch()
    return copies


def is_running(workspace):
    return (workspace.state / "last_run.json").exists()


@pytest.mark.extended
def test_a_fleet_outlives_a_worker_and_a_run_that_fails(robots, first_run, tmp_path):
    left, right, broken = robots
    with Cluster(tmp_path) as cluster, prefect_api(Workspace(tmp_path / "shared")):
        api = os.environ["PREFECT_API_URL"]
        until(lambda: httpx.get(f"{api}/health", timeout=180, trust_env=False))
        cluster.have(2)
        with modify_yaml(right.params) as params:
            params["compute"]["scheduler"] = cluster.address
        with cluster.losing_one(lambda: sum(map(is_running, robots)) == 2):
            folders = [each.root for each in robots]
            said = call(tmp_path, "softgate", "fleet", *folders, status=1, PREFECT_API_URL=api)

        def states():
            query = {"task_runs": {"name": {"any_": ["left", "{right}", "broken"]}}}
            runs = httpx.post(f"{api}/task_runs/filter", json=query, trust_env=False).json()
            return {each["name"]: each["state_type"] for each in runs}

        until(lambda: states() == {"left": "COMPLETED", "{right}": "COMPLETED", "broken": "FAILED"})
        with distributed.Client(cluster.address) as client:  # a task of Prefect's would carry its credentials
            kinds = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.task_prefixes))
        assert kinds == ["softgate_do_member"]

    assert said.stderr == "1 of 3 runs failed: broken.\n"
    lines = dict(line.split(": ", 1) for line in said.stdout.splitlines()[1:])
    assert "empty.csv" in lines["broken"]
    assert read_champion(broken) is None
    for each in (left, right):
        assert read_champion(each) == read_champion(first_run[0])
        assert str(read_champion(each)) in lines[each.root.name]


@pytest.mark.parametrize("spread", [True, pytest.param(False, marks=pytest.mark.extended)])
def test_an_interrupted_fleet_stops_its_runs(robots, tmp_path, spread):
    left, right, _ = robots
    with Cluster(tmp_path) as cluster:
        cluster.have(int(spread))
        where = ("--scheduler", cluster.address) if spread else ()
        with start(tmp_path, "softgate", "fleet", left.root, right.root, *where) as fleet:
            begun = until(lambda: next(filter(is_running, robots), None))
            host = next(iter(cluster.workers.values()), fleet)
            run = psutil.Process(host.pid).children(recursive=True)
            fleet.send_signal(signal.SIGTERM)
            assert "Interrupted" in fleet.communicate()[1]
        until(lambda: LastRun.load(begun).outcome != "running")  # a worker's run stops in its own time
        assert (fleet.returncode, survivors(run)) == (130, [])
    assert LastRun.load(begun).outcome == "interrupted"
    assert [read_champion(each) for each in robots] == [None] * 3


def test_a_mistake_is_named_before_any_run_starts(robots, softgate, monkeypatch):
    left, right, _ = (each.root for each in robots)
    assert "not a Softgate workspace" in softgate("fleet", left, left.parent, status=2).err
    assert "tcp://host:8786" in softgate("fleet", left, "--scheduler", "http://host", status=2).err
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{left}/shared.db")
    assert "both have registry.name 'robot'" in softgate("fleet", left, right, status=2).err
    for port, each in enumerate(robots, 1):
        with modify_yaml(each.params) as params:
            params["compute"]["scheduler"] = f"tcp://127.0.0.1:{port}"
    assert "several schedulers" in softgate("fleet", left, right, status=2).err
    assert not any(map(is_running, robots))
