"""The local servers answer their own pages alone, and no password leaves the machine."""

import os

import httpx
import pytest

from softgate.pipelines.fleet import member
from softgate.pipelines.orchestration.prefect_api import prefect_api
from softgate.pipelines.serving.mlflow_server import MlflowServer
from softgate.pipelines.workspace.failures import without_password
from softgate.pipelines.workspace.paths import Workspace
from tests.releasing import wait_for


def refuses_other_sites(url):
    def answer(**headers):
        return httpx.get(url, headers=headers, trust_env=False, timeout=180)

    assert answer().status_code == 200
    assert answer(Host="localhost:9", Origin="http://localhost:9").status_code == 200  # through a tunnel
    for headers in (
        {"Host": "pages.example"},
        {"Host": "pages.example", "Origin": "http://pages.example"},
        {"Origin": "https://pages.example"},
        {"Origin": "http://localhost:8000"},
        {"Origin": "null"},
    ):
        refused = answer(**headers)
        assert (refused.status_code, refused.headers.get("access-control-allow-origin")) == (403, None)


@pytest.mark.slow
def test_a_runs_prefect_server_refuses_other_sites(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k != "PREFECT_API_URL"})
    with prefect_api(Workspace(tmp_path)):
        refuses_other_sites(f"{os.environ['PREFECT_API_URL']}/health")


@pytest.mark.slow
def test_mlflow_refuses_other_sites_and_has_no_assistant(tmp_path):
    server = MlflowServer(Workspace(tmp_path), 0, "")
    server.start()
    try:
        wait_for(server.answers, 180)
        refuses_other_sites(f"{server.url}/health")
        assistant = httpx.get(f"{server.url}/ajax-api/3.0/mlflow/assistant/config", trust_env=False)
        assert assistant.status_code == 403
    finally:
        server.stop()


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:p@ss@mlflow.example/team", "https://mlflow.example/team"),
        (
            "postgresql://db.example/mlflow?password=p&sslmode=require",
            "postgresql://db.example/mlflow?sslmode=require",
        ),
        ("postgresql://me:12/p@db.example:5432/mlflow", "postgresql://db.example:5432/mlflow"),
        ("https://me:p/ss@mlflow.example?auth=p", "https://mlflow.example"),
        ("mssql://db.example/mlflow?driver=x;PWD=p", "mssql://db.example/mlflow?driver=x"),
        ("https://mlflow.example:5000/@team", "https://mlflow.example:5000/@team"),
        ("sqlite:////srv/mlflow.db", "sqlite:////srv/mlflow.db"),
    ],
)
def test_a_worker_is_told_the_server_and_uses_its_own_login(monkeypatch, url, shown):
    assert without_password(url) == shown
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
    sent = member.configured_servers()
    assert sent["MLFLOW_TRACKING_URI"] == shown
    assert member._with_own_logins(sent)["MLFLOW_TRACKING_URI"] == url
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "https://other:login@another.example")
    assert member._with_own_logins(sent)["MLFLOW_TRACKING_URI"] == shown
