"""The parts of `softgate serve` that need no Prefect or MLflow server."""

import http.client
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from prefect.logging import disable_run_logger

from softgate.components.logs.split.ledger import SealStock
from softgate.components.seal.looks import Look
from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.commands import jobs
from softgate.pipelines.field import collection
from softgate.pipelines.sealing.status import look_ledger
from softgate.pipelines.serving import scheduler, service
from softgate.pipelines.serving.alarms import AlarmWatch, proposal_flag
from softgate.pipelines.serving.duties import RepeatedDuty
from softgate.pipelines.serving.mlflow_server import MlflowServer
from softgate.pipelines.serving.notices import deliver
from softgate.pipelines.serving.release_server import serving_releases
from softgate.pipelines.versioning.git_files import match_git
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.dvc_repo import mend, with_backup
from tests.pipelines.candidates import with_settings

JOB = """
import pathlib, sys, time
tries = pathlib.Path("tries")
tries.write_text(done := (tries.read_text() if tries.exists() else "") + ".")
if sys.argv[1] == "endless":
    time.sleep(600)
statuses = [int(each) for each in sys.argv[1].split(",")]
print("It went wrong.", file=sys.stderr)
sys.exit(statuses[min(len(done), len(statuses)) - 1])
"""


@pytest.fixture
def attend(workspace, monkeypatch):
    """A job's name lists the exit statuses of its tries."""
    monkeypatch.setattr(scheduler, "JOB_COMMAND", (sys.executable, "-c", JOB))
    with disable_run_logger():
        yield scheduler.JobRunner(RepeatedDuty(workspace)).attend


@pytest.mark.parametrize(
    ("statuses", "tries", "completed"), [("1,1,0", 3, True), ("1", 3, False), ("1,2", 2, False)]
)
def test_a_job_is_tried_again_unless_its_input_is_bad(workspace, hook, attend, statuses, tries, completed):
    assert attend(statuses, lambda: False).is_completed() == completed
    assert len((workspace.root / "tries").read_text()) == tries

    attend(statuses, lambda: False)
    deliver(workspace)
    assert [notice["text"].endswith("It went wrong.") for notice in hook.notices] == [True] * (not completed)


def test_a_job_that_is_cancelled_ends_and_is_no_failure(workspace, hook, attend):
    assert attend("endless", (workspace.root / "tries").exists).is_cancelled()
    deliver(workspace)
    assert hook.notices == []


def test_a_job_that_hangs_is_ended_and_reported(workspace, hook, monkeypatch):
    monkeypatch.setattr(scheduler, "JOB_COMMAND", (sys.executable, "-c", JOB))
    shift = RepeatedDuty(with_settings(workspace, serve={"max_job_hours": 1e-4}))
    with disable_run_logger():
        assert scheduler.JobRunner(shift).attend("endless", lambda: False).is_failed()
    deliver(workspace)
    assert ["raise serve.max_job_hours" in notice["text"] for notice in hook.notices] == [True]


def test_a_server_that_stays_silent_is_started_again(workspace, monkeypatch):
    server, started = MlflowServer(workspace, 0, ""), []
    server.process = hung = subprocess.Popen(["sleep", "600"], start_new_session=True)
    monkeypatch.setattr(server, "start", lambda: started.append(True))
    monkeypatch.setattr(server, "answers", lambda: bool(started))
    reviver = service.Restarter(RepeatedDuty(workspace), server)
    try:
        for silent_s, restarts in ((120, 0), (900, 1)):
            reviver.heard = time.monotonic() - silent_s
            reviver()
            assert len(started) == restarts
        assert hung.returncode == -signal.SIGKILL
    finally:
        server.stop()


def test_a_disk_that_is_nearly_full_is_named(workspace, monkeypatch):
    monkeypatch.setattr(service.shutil, "disk_usage", lambda _: SimpleNamespace(free=1.5e9))
    with pytest.raises(SoftgateError, match=r"Only 1\.5 GB"):
        service.require_room(workspace)


@pytest.mark.slow
def test_there_is_a_reason_to_run_only_when_something_is_new(built):
    jobs.reason_to_run(built)  # it takes in the workspace's move
    assert jobs.reason_to_run(with_settings(built, serve={"retries": 0})) is None
    assert "settings" in jobs.reason_to_run(with_settings(built, promotion={"mode": "manual"}))
    (built.data / "new.csv").write_text("x\n1\n")
    assert "logs in data/" in jobs.reason_to_run(built)


def test_each_alarm_is_told_once_and_only_wear_proposes_a_recalibration(workspace, hook):
    def look_after_restart():
        AlarmWatch(workspace).look(workspace)
        deliver(workspace)
        return len(hook.notices), proposal_flag(workspace).exists()

    first, second = (workspace.recordings / f"arm/alarms/{number}/alarm.json" for number in (1, 2))
    write_json(first, {"format": 1, "at": "2026-03-02T09:00:00Z", "suspect": {"kind": "sensor_fault"}})
    second.parent.mkdir()
    second.write_text('{"format": 1, "at": "2026-')  # still being copied
    assert look_after_restart() == (1, False)
    write_json(second, {"format": 1, "at": "2026-03-02T10:00:00Z", "suspect": {"kind": "leak"}})
    assert look_after_restart() == (2, True)
    (workspace.recordings / "arm").rename(workspace.recordings / "left arm")
    assert look_after_restart() == (2, True)


@pytest.mark.parametrize("refused", [False, True])
def test_retraining_collects_from_the_field_first_and_outlives_a_refusal(
    workspace, hook, monkeypatch, refused
):
    steps = []

    def collect(_):
        steps.append("collect")
        if refused:
            raise InputError("A log is bad.")

    monkeypatch.setattr(collection, "collect", collect)
    monkeypatch.setattr(jobs, "_run", lambda *_, rotate: steps.append("run"))
    jobs.retrain(workspace)
    jobs.retrain(with_settings(workspace, field={"collect": True}))
    deliver(workspace)
    assert (steps, len(hook.notices)) == (["run", "collect", "run"], refused)


def test_retraining_refreshes_the_trend_though_nothing_is_new(workspace, monkeypatch, capsys):
    monkeypatch.setattr(jobs, "reason_to_run", lambda _: None)
    jobs.retrain(workspace)
    assert "Trend" not in capsys.readouterr().out
    jobs.retrain(with_settings(workspace, serve={"trend": True}))
    assert "Trend: Not drawn. There is no champion yet." in capsys.readouterr().out


def test_retraining_does_not_release_an_experiment(workspace, monkeypatch):
    monkeypatch.setattr(jobs, "experiment_in_place", lambda _: "trial")
    monkeypatch.setattr(jobs, "run_in", lambda *_: pytest.fail("It ran."))
    with pytest.raises(InputError, match="the DVC experiment trial"):
        jobs.retrain(with_settings(workspace, serve={"quiet_s": 0}))


def test_a_spent_seal_is_rotated_only_once_the_next_has_its_logs(workspace, hook, monkeypatch):
    rotations, now = [], datetime.now(UTC)
    monkeypatch.setattr(jobs, "_run", lambda _, rotate: rotations.append(rotate))

    def rotate(next_missing_s):
        stock = {"sealed_s": 60, "missing_s": 0, "reserve_s": 0, "next_missing_s": next_missing_s}
        SealStock(number=1, unrecorded=(), **stock).save(workspace.seal_stock)
        jobs.rotate(workspace)
        deliver(workspace)
        return rotations, [notice["event"] for notice in hook.notices]

    assert rotate(0) == ([], [])
    long_ago = now - timedelta(days=workspace.settings.seal.max_days + 1)
    look = Look(digest="0" * 64, at=long_ago, sealed_s=60)
    look_ledger(workspace).record_look(1, look, workspace.settings.seal)
    assert rotate(45) == rotate(45) == ([], ["seal"])
    assert rotate(0) == ([True], ["seal"])


def test_a_run_waits_for_a_log_that_is_being_copied(workspace, monkeypatch):
    log, waits = workspace.data / "log.csv", []

    def wait(seconds):
        waits.append(seconds)
        os.utime(log, (time.time() - (61 if len(waits) == 3 else 1),) * 2)

    monkeypatch.setattr(jobs.time, "sleep", wait)
    jobs.await_stillness(workspace)
    assert len(waits) == 3
    log.touch()
    with pytest.raises(SoftgateError, match=r"log\.csv keeps changing"):
        jobs.await_stillness(workspace)


def test_only_finished_releases_are_served(workspace):
    for name in ("latest.json", "moves.json", ".v2.partial/release.json", "v1/release.json"):
        write_json(workspace.releases / name, {})
    paths = (
        "latest.json",
        "v1/release.json",
        "moves.json",
        ".v2.partial/release.json",
        "../params.yaml",
        "v1/",
    )

    def status(path, **headers):
        with closing(http.client.HTTPConnection(*listener.getsockname())) as connection:
            connection.request("GET", f"/{path}", headers=headers)
            return connection.getresponse().status

    with socket.create_server(("127.0.0.1", 0)) as listener, serving_releases(workspace, listener):
        assert [status(path) for path in paths] == [200, 200, 404, 404, 404, 404]
        proxied = {"X-Forwarded-For": "192.0.2.1"}
        assert status(paths[0], Host="releases.example", **proxied) == 200
        assert status(paths[0], Host="page.example") == 403
        assert status(paths[0], Host="page.example:8470", **proxied) == 403


@pytest.mark.parametrize("length", [0, 4, 30])
def test_dvc_recovers_from_a_kill_in_the_middle_of_its_writes(workspace, length):
    match_git(workspace)
    dvc_repo.add(workspace, workspace.data)
    pointer = workspace.root / "data.dvc"
    whole = pointer.read_bytes()
    killed = with_backup(workspace, pointer)
    killed.__enter__()
    pointer.write_bytes(whole[:length])
    (workspace.root / ".dvc/tmp/rwlock").write_bytes(b"")

    mend(workspace)

    assert pointer.read_bytes() == whole
    assert not dvc_repo.add(workspace, workspace.data)
