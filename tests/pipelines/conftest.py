from types import SimpleNamespace

import pytest

from softgate.pipelines.cli import main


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
