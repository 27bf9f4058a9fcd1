import shutil
from importlib.metadata import entry_points

import pytest

from tests.released.archives import unpack

_SETTINGS = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "SOFTGATE_DVC_REMOTE", "SOFTGATE_SIGNING_KEY")


@pytest.fixture(autouse=True)
def _own_stores(monkeypatch):
    for name in _SETTINGS:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def root(tmp_path):
    """The released workspace, after its first run."""
    unpack(tmp_path, "workspace")
    return tmp_path / "robot"


@pytest.fixture
def served(root):
    """The same, with what `make_field.py` lists in and beside it."""
    unpack(root.parent, "field")
    (entry,) = root.parent.glob("store/accepted/*")
    shutil.copytree(root / "releases/champion", entry / "release")
    return root


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs an installed command in this process, and returns what it printed."""

    def run(folder, program, *arguments):
        monkeypatch.chdir(folder)
        try:
            status = entry_points(group="console_scripts")[program].load()(list(map(str, arguments)))
        except SystemExit as end:
            status = end.code
        out, err = capsys.readouterr()
        assert not status, out + err
        return out

    return run
