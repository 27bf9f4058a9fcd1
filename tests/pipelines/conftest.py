import shutil
from types import SimpleNamespace

import pytest
from dvc.utils.serialize import modify_yaml

from softgate.pipelines.cli import main
from softgate.pipelines.workspace.paths import Workspace
from tests.pipelines.logs import write_log
from tests.pipelines.terminal import call, git


@pytest.fixture
def softgate(capsys, tmp_path, monkeypatch):
    """The command line, in this process, starting in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "SOFTGATE_DVC_REMOTE"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as end:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert end.value.code == status, out + err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """One tiny robot's workspace after the real flow, and what the flow printed."""
    folder = tmp_path_factory.mktemp("end_to_end")
    log = write_log(folder / "log.csv", seconds=300, time="stamp")
    columns = ("--sensors", "x*", "--commands", "u", "--time", "stamp")
    call(folder, "softgate", "init", "robot", "--logs", log, *columns)
    workspace = Workspace(folder / "robot")
    with modify_yaml(workspace.params) as params:
        params["teacher"]["steps"] = params["student"]["steps"] = 20
        params["benchmark"]["latency_cycles"] = 1000
    git(folder, "init", "--quiet")
    git(folder, "add", "robot")
    git(folder, "commit", "--quiet", "-m", "Add a robot")
    return workspace, call(folder, "softgate", "run")


@pytest.fixture
def built(first_run, tmp_path, monkeypatch):
    """A copy of the first run's workspace, outside git."""
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        monkeypatch.delenv(name, raising=False)
    return Workspace(shutil.copytree(first_run[0].root, tmp_path / "the é robot", symlinks=True))
