"""A workspace whose one stage is a stand-in."""

from softgate.components.logs.settings import IngestSettings
from softgate.pipelines.project.create import write_project
from softgate.pipelines.workspace.params import render_params
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.settings import Settings


def with_stand_in(folder, source):
    """The stage's source is written to `mine/stand_in.py`."""
    workspace = Workspace(folder)
    workspace.data.mkdir()
    (workspace.data / "log.csv").write_text("x\n1\n")
    write_project(workspace, render_params(Settings(ingest=IngestSettings(sensors=["x"]))))
    (workspace.root / "mine").mkdir()
    (workspace.root / "mine/stand_in.py").write_text(source)
    return workspace
