import pytest

from softgate.components.logs.settings import IngestSettings
from softgate.pipelines.project.create import write_project
from softgate.pipelines.workspace.params import render_params
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.settings import Settings
from tests.pipelines.candidates import with_settings
from tests.pipelines.webhook import receiving


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.data.mkdir()
    (workspace.data / "log.csv").write_text("x\n1\n")
    write_project(workspace, render_params(Settings(ingest=IngestSettings(sensors=["x"]))))
    return with_settings(workspace, serve={"retries": 2, "retry_delay_s": 0, "poll_s": 0.1})


@pytest.fixture
def hook(monkeypatch):
    with receiving() as hook:
        monkeypatch.setenv("SOFTGATE_WEBHOOK", hook.url)
        yield hook
