import pytest

from softgate.pipelines.workspace.paths import Workspace
from tests.released.archives import unpack


@pytest.fixture
def robot(softgate, tmp_path, monkeypatch):
    """The workspace that an earlier release left after its first run, as the working directory."""
    unpack(tmp_path, "workspace")
    monkeypatch.chdir(tmp_path / "robot")
    return Workspace(tmp_path / "robot")
