"""The robot's own wheel."""

import shlex
import shutil
import sysconfig
import tomllib
import venv
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest

from softgate.edge.delivery.cli import _parser
from tests.pipelines.terminal import call
from tests.releasing import Publisher
from tests.sources import ROOT

DEPLOY = ROOT / "deploy"
LOOP = """
import importlib.util, sys
from softgate.edge import Agent

with Agent(sys.argv[1], key=sys.argv[2]) as agent:
    print(agent.gate.step([10.0, 0.0, 0.0], [0.0]).reason, agent.gate.digest)
print([name for name in ("torch", "scipy", "softgate.components") if importlib.util.find_spec(name)])
"""


def test_the_two_packages_agree():
    edge, whole = (tomllib.loads((each / "pyproject.toml").read_text()) for each in (DEPLOY, ROOT))
    assert edge["project"]["version"] == whole["project"]["version"]
    assert edge["project"]["scripts"].items() <= whole["project"]["scripts"].items()
    assert (DEPLOY / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_the_units_command_is_one_that_softgate_edge_takes():
    unit = (DEPLOY / "systemd/softgate-edge.service").read_text()
    (line,) = (each for each in unit.splitlines() if each.startswith("ExecStart="))
    given = _parser().parse_args(shlex.split(line.replace("$SOFTGATE_OPTIONS", ""))[1:])
    assert (given.watch, given.allow_provisional) == (True, False)
    assert f"StateDirectory={given.store.name}\n" in unit


@pytest.mark.slow
def test_the_wheel_runs_a_release_without_the_training_libraries_and_notices_the_other(
    tmp_path, spring_bundle
):
    source, environment, store = tmp_path / "deploy", tmp_path / "environment", tmp_path / "store"
    shutil.copytree(DEPLOY, source, ignore=shutil.ignore_patterns("__pycache__", "build", "*.egg-info"))
    call(source, "python", "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index", ".")
    (wheel,) = source.glob("*.whl")
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert shipped == {f"softgate/{path.relative_to(source)}" for path in (source / "edge").rglob("*.py")}

    venv.create(environment, symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": str(environment)}))
    for library in map(distribution, ("numpy", "numba", "llvmlite", "cryptography", "cffi", "pycparser")):
        for top in {file.parts[0] for file in library.files} - {".."}:
            (site / top).symlink_to(library.locate_file(top))
    python = environment / "bin/python"
    call(tmp_path, "python", "-m", "pip", "--python", python, "install", "--no-index", wheel)

    publisher = Publisher(tmp_path / "workspace", spring_bundle)
    publisher.publish(1, bundle=spring_bundle)
    for kernel in (DEPLOY / "edge").rglob("*.nb[ic]"):  # saves minutes of compiling
        shutil.copy(kernel, site / "softgate" / kernel.relative_to(DEPLOY))
    command, key = environment / "bin/softgate-edge", publisher.key
    fetched = call(tmp_path, command, "fetch", store, "--key", key, "--source", publisher.source)
    assert (fetched.stdout.startswith("In the store: spring version 1"), fetched.stderr) == (True, "")
    assert call(tmp_path, python, "-c", LOOP, store, key).stdout == f"warming_up {spring_bundle.digest}\n[]\n"

    (site / "softgate-0.2.0.dist-info").mkdir()
    warning = call(tmp_path, command, "status", store, "--key", key).stderr
    assert "Both softgate 0.2.0 and softgate-edge" in warning
    assert "pip uninstall softgate softgate-edge" in warning
