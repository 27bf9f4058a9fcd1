"""`softgate serve` with its real servers, a browser, and a robot whose loop runs at 200 Hz.

The tests are the steps of one story, and each fixture takes it one step further. With `-rP`, pytest shows the loop's
worst cycle.
"""

import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
import pytest
from dvc.utils.serialize import load_yaml

from softgate.edge import Gate
from softgate.edge.atomic import write_json
from softgate.pipelines.registry.history import History
from softgate.pipelines.registry.local_versions import kept_version
from softgate.pipelines.serving.presence import addresses_of
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import read_champion
from softgate.pipelines.workspace.run_lock import only_run
from tests.pipelines import browser
from tests.pipelines.candidates import recertify, release, with_settings
from tests.pipelines.logs import write_log
from tests.pipelines.terminal import call, start, survivors
from tests.pipelines.webhook import receiving

pytestmark = pytest.mark.slow

PATIENCE_S = 1500


def until(condition, *processes, pause_s=0.2):
    deadline = time.monotonic() + PATIENCE_S
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        for process in processes:
            assert process.poll() is None, process.communicate()
        time.sleep(pause_s)
    return outcome


def heard(site, **wanted):
    """The first notice with those fields. A failure ends the wait."""

    def find():
        assert [notice for notice in site.notices if notice["event"] == "failure"] == []
        return next((notice for notice in site.notices if wanted.items() <= notice.items()), None)

    return until(find, site.process)


def ask(url, body=None):
    answer = httpx.request("GET" if body is None else "POST", url, json=body, trust_env=False, timeout=120)
    return answer.raise_for_status().json()


def version_in_mlflow(site, alias):
    query = f"registered-models/alias?name=robot&alias={alias}"
    return int(ask(f"{site.urls['MLflow']}/api/2.0/mlflow/{query}")["model_version"]["version"])


def runs_of(site, job, state="COMPLETED"):
    wanted = {
        "flows": {"name": {"any_": [f"softgate-{job}-job"]}},
        "flow_runs": {"state": {"type": {"any_": [state]}}},
    }
    return ask(f"{site.urls['Prefect']}/api/flow_runs/filter", wanted)


@pytest.fixture(scope="module")
def site(first_run, tmp_path_factory):
    """A workspace with a champion, which is being served. It has no schedule yet."""
    root = shutil.copytree(first_run[0].root, tmp_path_factory.mktemp("unattended") / "robot", symlinks=True)
    workspace = with_settings(
        Workspace(root),
        benchmark={"forecasts": 20, "draws": 16},
        promotion={"mode": "manual"},
        serve={"retrain": None, "rotate": None, "quiet_s": 1, "poll_s": 2, "retries": 0},
    )
    ports = [f"--{server}-port=0" for server in ("mlflow", "prefect", "releases")]
    with (
        receiving() as hook,
        start(workspace.root, "softgate", "serve", *ports, SOFTGATE_WEBHOOK=hook.url) as process,
    ):
        try:
            urls = until(lambda: addresses_of(workspace), process)
            yield SimpleNamespace(workspace=workspace, process=process, urls=urls, notices=hook.notices)
        finally:
            process.terminate()
            print(*process.communicate())


@pytest.fixture(scope="module")
def retrained(site):
    """New logs have given version 2, which waits for a person, and a stricter limit the refused version 3."""
    write_log(site.workspace.data / "tuesday.csv", seed=1, seconds=60, time="stamp")
    with_settings(site.workspace, serve={"retrain": "* * * * *"})
    until(lambda: runs_of(site, "retrain", "RUNNING"), site.process, pause_s=1)
    with_settings(site.workspace, serve={"retrain": None})
    notice = heard(site, version=2)
    with only_run(site.workspace, wait=True):
        usual, certificate = site.workspace.settings.release, site.workspace.certificate.read_bytes()
        recertify(strict := with_settings(site.workspace, release={"max_error_ratio": 0.01}))
        assert release(strict).outcome == "refused"
        with_settings(site.workspace, release={"max_error_ratio": usual.max_error_ratio})
        site.workspace.certificate.write_bytes(certificate)
    return notice


@contextmanager
def robot(site, log, folder):
    arguments = (log, folder / "store", site.workspace.releases / "key.pub", site.urls["Releases"])
    with start(folder, sys.executable, Path(__file__).parents[1] / "control_loop.py", *arguments) as loop:
        try:
            yield loop
        finally:
            loop.terminate()
            assert loop.communicate()[1] == ""


def test_a_scheduled_run_fires_on_new_logs(site, retrained):
    assert retrained["outcome"] == "challenger"
    assert (version_in_mlflow(site, "champion"), version_in_mlflow(site, "challenger")) == (1, 2)
    placed = [len(load_yaml(kept_version(site.workspace, number).ledger)["logs"]) for number in (1, 2)]
    assert placed == [1, 2]
    runs = until(lambda: runs_of(site, "retrain"), site.process)
    assert all(run["auto_scheduled"] for run in runs)
    said = ask(f"{site.urls['Prefect']}/api/logs/filter", {})
    assert "The logs in data/ have changed." in [line["message"] for line in said]


def test_a_click_reaches_the_running_loop_unless_the_version_is_refused(site, retrained, tmp_path):
    workspace, pages = site.workspace, site.urls["MLflow"]
    gates = [Gate.load(kept_version(workspace, number).files) for number in (1, 2)]
    log = write_log(tmp_path / "live.csv", seed=2, seconds=3000)
    announced = (workspace.releases / "latest.json").read_bytes()

    with robot(site, log, tmp_path) as loop:
        assert loop.stdout.readline().strip() == gates[0].digest
        with browser.chromium() as page:
            browser.open_version(page, pages, "robot", 3)
            browser.set_alias(page, "champion")
            assert heard(site, version=3)["outcome"] == "declined"
            assert version_in_mlflow(site, "champion") == 1
            assert (workspace.releases / "latest.json").read_bytes() == announced
            assert not list(workspace.releases.glob("v3*"))
            page.reload()
            page.get_by_text("Its certificate refuses it").first.wait_for()

            browser.open_version(page, pages, "robot", 2)
            browser.set_alias(page, "champion")
            page.goto(f"{pages}/{page.get_by_role('link', name='Open the report').get_attribute('href')}")
            page.frame_locator("iframe").get_by_text(gates[1].digest[:12]).first.wait_for()
        heard(site, version=2, outcome="promoted")
        assert loop.stdout.readline().strip() == gates[1].digest

    moves = [(move.kind, move.origin, move.version) for move in History.load(workspace).moves]
    assert moves == [("promoted", "run", 1), ("declined", "mlflow", 3), ("promoted", "mlflow", 2)]
    assert (version_in_mlflow(site, "champion"), read_champion(workspace).version) == (2, 2)

    cycles, rows = dict(np.load(tmp_path / "cycles.npz")), np.loadtxt(log, delimiter=",", skiprows=1)
    ticks, new = np.arange(len(cycles["mode"])) % len(rows), cycles["digest"] == gates[1].digest
    swap = int(new.argmax())
    assert (new[swap:].all(), set(cycles["digest"][:swap])) == (True, {gates[0].digest})
    assert cycles["steps"] == len(ticks)
    # What each gate says when it has had every input, and there is no swap.
    old_modes, new_modes = (
        np.array([gate.step(rows[tick, 2:], rows[tick - 1, 1:2]).mode for tick in ticks]) for gate in gates
    )
    assert cycles["mode"][:swap].tolist() == old_modes[:swap].tolist()
    assert not ((cycles["mode"] == "fallback") & (new_modes != "fallback"))[swap:].any()
    assert "trust" in cycles["mode"][swap:]
    print(f"{len(ticks):,} cycles, {len(ticks) - swap:,} of them after the swap. In µs:")
    for name, key in (("step, wall", "wall_s"), ("step, CPU", "cpu_s"), ("late waking", "late_s")):
        times = cycles[key] * 1e6
        print(f"{name:<12} median {np.median(times):,.0f}, swap {times[swap]:,.0f}, worst {times.max():,.0f}")


def test_an_alarm_calls_the_webhook_and_starts_the_recalibration_job(site, retrained):
    record = {"format": 1, "at": "2026-03-02T09:14:07+00:00", "suspect": {"kind": "leak", "part": "x1"}}
    write_json(site.workspace.recordings / "arm/alarms/1_2026-03-02/alarm.json", record)
    assert "leak at x1" in heard(site, event="alarm")["text"]
    (run,) = until(lambda: runs_of(site, "recalibrate"), site.process)
    assert "names no twin, and no simulator" in run["state"]["message"]


def test_it_listens_on_loopback_revives_its_servers_and_takes_them_with_it(site, retrained):
    assert "served already" in call(site.workspace.root, "softgate", "serve", status=1).stderr
    service = psutil.Process(site.process.pid)
    family = [service, *service.children(recursive=True)]
    listening = {c.laddr.ip for each in family for c in each.net_connections() if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}

    (prefect,) = (each for each in family if "local_server" in " ".join(each.cmdline()))
    prefect.kill()
    until(lambda: not prefect.is_running(), site.process)
    assert runs_of(site, "retrain")

    family = service.children(recursive=True)
    service.kill()
    assert (survivors(family), addresses_of(site.workspace)) == ([], None)
