"""The cron lines, and the deployments that carry them in Prefect."""

import os
import time
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import patch
from uuid import uuid4

import pytest
from prefect.client.orchestration import SyncPrefectClient

from softgate.edge.errors import InputError
from softgate.pipelines.serving.duties import RepeatedDuty
from softgate.pipelines.serving.notices import deliver
from softgate.pipelines.serving.prefect_server import PrefectServer
from softgate.pipelines.serving.presence import only_service, show_addresses
from softgate.pipelines.serving.scheduler import Dispatcher
from softgate.pipelines.serving.schedules import Schedule, schedules_of
from softgate.pipelines.workspace.paths import Workspace
from tests.pipelines.candidates import with_settings


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("retrain", "nightly", "not a cron"),
        ("rotate", "0 25 * * *", "not a cron"),
        ("retrain", "0 0 2 * * *", "more than five fields"),
        ("retrain", "0 2 31 2 *", "never comes"),
        ("retrain", "R(0-5) 2 * * *", "random"),
        ("timezone", "Mars", "time zone"),
        ("timezone", "posix/Europe/Zurich", "time zone"),
    ],
)
def test_a_bad_schedule_is_named(tmp_path, key, value, cause):
    (tmp_path / "params.yaml").write_text(f"ingest: {{sensors: [x]}}\nserve: {{{key}: '{value}'}}\n")
    with pytest.raises(InputError, match=rf"serve\.{key} is .*{cause}"):
        schedules_of(Workspace(tmp_path))


@pytest.mark.parametrize(
    ("line", "date"),
    [("30 0 * mar fri", "Fri 2026-03-13 at 00:30"), ("0 2 29 2 *", "Tue 2028-02-29 at 02:00")],
)
def test_the_next_run_is_dated_in_the_schedules_zone(line, date):
    just_missed = datetime(2026, 3, 5, 23, 45, tzinfo=UTC)  # which is Friday, 00:45, in Zurich
    assert Schedule(line, "Europe/Zurich").in_words(just_missed) == f"{line} (Europe/Zurich), next on {date}"


class Deployments:
    """The calls of Prefect's client that concern deployments. The real server runs the same tests."""

    def __init__(self):
        self.by_flow = {}

    def create_flow_from_name(self, name):
        return name

    def create_deployment(self, flow, name, schedules, **_):
        made = self.by_flow.setdefault(flow, SimpleNamespace(id=uuid4(), paused=False))
        made.schedules = [SimpleNamespace(id=0, schedule=each.schedule, active=True) for each in schedules]
        return made.id

    def read_deployments(self, deployment_filter):
        return [each for each in self.by_flow.values() if each.id in deployment_filter.id.any_]

    def read_deployment_by_name(self, name):
        return self.by_flow[name.partition("/")[0]]

    def read_flow_runs(self, **_):
        return []

    def delete_deployment(self, id):
        self.by_flow = {flow: each for flow, each in self.by_flow.items() if each.id != id}

    def delete_deployment_schedule(self, id, _):
        next(each for each in self.by_flow.values() if each.id == id).schedules = []

    def pause_deployment(self, id):
        next(each for each in self.by_flow.values() if each.id == id).paused = True


@pytest.fixture(params=["mock", pytest.param("server", marks=pytest.mark.extended)])
def client(request, workspace):
    if request.param == "mock":
        yield Deployments()
        return
    with patch.dict(os.environ):
        server = PrefectServer(workspace, 0, "")
        with server.listener:
            server.start()
            try:
                while not server.answers():
                    assert server.is_running()
                    time.sleep(0.3)
                with SyncPrefectClient(f"{server.url}/api") as client:
                    yield client
            finally:
                server.stop()


def test_what_is_deleted_in_prefect_comes_back_and_a_pause_is_reported(workspace, client, hook, capsys):
    dispatcher = Dispatcher(RepeatedDuty(workspace))

    def after_a_poll():
        dispatcher.deploy(client)
        return client.read_deployment_by_name("softgate-retrain-job/robot")

    after_a_poll()
    first = after_a_poll()
    assert capsys.readouterr().out == ""

    client.delete_deployment(first.id)
    second = after_a_poll()
    assert (dispatcher.jobs[second.id], second.schedules[0].schedule.cron) == ("retrain", "0 2 * * *")
    assert "deleted in Prefect" in capsys.readouterr().out

    client.delete_deployment_schedule(second.id, second.schedules[0].id)
    assert after_a_poll().schedules[0].schedule.cron == "0 2 * * *"

    client.pause_deployment(second.id)
    after_a_poll()
    assert after_a_poll().paused
    dispatcher.keep_timetable()
    deliver(workspace)
    assert dispatcher.timetable["Retraining"] == "paused in Prefect"
    assert ["retrain job is paused" in notice["text"] for notice in hook.notices] == [True]


def test_a_bad_line_that_is_edited_in_stops_no_job(workspace, softgate):
    dispatcher, client = Dispatcher(duties := RepeatedDuty(workspace)), Deployments()
    duties.reread(schedules_of)
    edited = with_settings(workspace, serve={"retrain": "0 25 * * *"})
    with pytest.raises(InputError, match=r"serve\.retrain"):
        duties.reread(schedules_of)
    dispatcher.deploy(client)
    assert client.by_flow["softgate-retrain-job"].schedules[0].schedule.cron == "0 2 * * *"
    assert softgate("job", "rotate").out == "Seal: none yet.\n"

    with_settings(edited, serve={"retrain": "0 23 * * *"})
    duties.reread(schedules_of)
    dispatcher.deploy(client)
    assert client.by_flow["softgate-retrain-job"].schedules[0].schedule.cron == "0 23 * * *"


def test_the_status_dates_the_next_run_while_the_workspace_is_served(workspace, softgate):
    served = with_settings(workspace, serve={"retrain": "0 2 29 2 *", "rotate": None})
    with only_service(served):
        Dispatcher(RepeatedDuty(served)).keep_timetable()
        show_addresses(served, {"Prefect": "http://127.0.0.1:4200"})
        *_, retraining, rotation = softgate("status").out.splitlines()
    assert (retraining.startswith("Retraining"), retraining.endswith("-02-29 at 02:00")) == (True, True)
    assert rotation.split() == ["Rotation", "off"]
    assert "Retraining" not in softgate("status").out
