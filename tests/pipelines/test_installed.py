"""Softgate from a wheel, and from a fresh clone."""

import os
import shutil
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.pipelines.logs import write_log
from tests.pipelines.terminal import call, git
from tests.sources import FOLDERS, ROOT

pytestmark = pytest.mark.slow


def copy_checkout(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / name).is_dir():
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=ignore)
        else:
            shutil.copyfile(ROOT / name, folder / name)


def test_a_wheel_makes_workspaces_whose_stages_follow_an_upgrade(tmp_path):
    source, environment, robot = tmp_path / "source", tmp_path / "environment", tmp_path / "robot"
    packages = [folder.relative_to(ROOT) for folder in FOLDERS.values()]
    copy_checkout(source, [*packages, "pyproject.toml", "LICENSE", ".dvc/stage.sh", ".dvcignore"])
    call(source, "python", "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index", ".")
    (wheel,) = source.glob("*.whl")
    shipped = {Path(name).name for name in zipfile.ZipFile(wheel).namelist()}
    own = {path.name for name in packages for path in (source / name).rglob("*") if path.is_file()}
    assert own - shipped == set()
    assert {name.partition("/")[0].partition("-")[0] for name in zipfile.ZipFile(wheel).namelist()} == {
        "softgate"
    }
    # In the checkout this is a link, which a wheel cannot hold.
    assert (
        zipfile.ZipFile(wheel).read("softgate/pipelines/template/stage.sh")
        == (ROOT / ".dvc/stage.sh").read_bytes()
    )

    venv.create(environment, symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": str(environment)}))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = environment / "bin/python"
    call(tmp_path, python, "-m", "pip", "install", "--no-deps", "--no-index", "--ignore-installed", wheel)
    shutil.rmtree(source)
    log = write_log(tmp_path / "a.csv")
    call(tmp_path, environment / "bin/softgate", "init", robot, "--logs", log, "--sensors", "x*")
    assert "Running stage 'ingest'" in call(robot, "dvc", "repro", "ingest").stdout

    robot = robot.rename(tmp_path / "moved here")
    (site / "softgate/components/logs/__pycache__").mkdir(exist_ok=True)
    (site / "softgate/components/logs/__pycache__/kernel.nbi").write_text("compiled")
    with (site / "softgate/components/dynamics/__init__.py").open("a") as unrelated:
        unrelated.write("# upgraded\n")
    assert "up to date" in call(robot, "dvc", "status", "ingest").stdout

    with (site / "softgate/components/logs/store.py").open("a") as used:
        used.write("print('the upgraded code ran')\n")
    assert "the upgraded code ran" in call(robot, "dvc", "repro", "ingest").stdout


def test_a_finished_workspace_does_not_depend_on_where_it_lies(first_run):
    """MLflow's records are corrected after a move, and the rest of .softgate/ is history."""
    workspace = first_run[0]
    kept = [
        Path(folder, name)
        for folder, folders, files in os.walk(workspace.root)
        for name in folders + files
        if not any(map(Path(folder).is_relative_to, (workspace.state, workspace.root / ".dvc/tmp")))
    ]
    assert workspace.releases / "champion" in kept

    def content(path):
        return (
            os.fsencode(path.readlink())
            if path.is_symlink()
            else path.read_bytes()
            if path.is_file()
            else b""
        )

    assert [path for path in kept if os.fsencode(workspace.root) in content(path)] == []


def test_a_fresh_clone_pulls_the_demo_logs_and_stays_clean(tmp_path):
    versioned = [path.name for path in ROOT.glob("dvc.*")] + ["data.dvc", "params.yaml", "splits.json"]
    dvc = [".dvc/config", ".dvc/.gitignore", ".dvc/demo-remote", ".dvcignore", ".gitignore"]
    copy_checkout(tmp_path, versioned + dvc)
    git(tmp_path, "init", "--quiet")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "--quiet", "-m", "As cloned")

    call(tmp_path, "dvc", "pull")

    assert git(tmp_path, "status", "--porcelain") == ""
    assert 0 < sum(log.stat().st_size for log in (tmp_path / "data").iterdir()) <= 5_000_000
