"""Which PyTorch `make setup` installs. Python and `nvidia-smi` are stand-ins, so nothing is fetched."""

import os
import shutil
import subprocess

import pytest

from tests.sources import ROOT

PYTHON = """#!/bin/sh
case "$*" in
    *"pip show"*) step=installed;;
    *"uv pip install"*"--torch-backend cpu torch=="*+cpu) step=uv-cpu;;
    *"pip install"*torch==*+cpu) step=pip-cpu;;
    *"pip install"*" uv") step=uv;;
    *"pip install"*--editable*) step=softgate;;
    *) exit 0;;
esac
test $step = installed || echo $step >> steps
case " softgate $WORKS " in *" $step "*) exit 0;; esac
exit 1
"""


@pytest.fixture
def setup(tmp_path):
    for name in ("Makefile", "constraints.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (programs := tmp_path / ".venv/bin").mkdir(parents=True)
    gpu = '#!/bin/sh\ncase "$WORKS" in *gpu*) exit 0;; esac\nexit 9\n'
    for name, text in {"python": PYTHON, "python3": PYTHON, "pip": PYTHON, "nvidia-smi": gpu}.items():
        (programs / name).write_text(text)
        (programs / name).chmod(0o755)

    def run(works, build):
        env = {"PATH": f"{programs}:{os.environ['PATH']}", "WORKS": works}
        command = ["make", "setup", *([f"TORCH_BUILD={build}"] if build else [])]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize(
    ("works", "build", "steps"),
    [
        ("pip-cpu", None, "pip-cpu"),
        ("uv uv-cpu", None, "pip-cpu uv uv-cpu"),
        ("gpu pip-cpu", None, ""),
        ("gpu pip-cpu", "cpu", "pip-cpu"),
        ("pip-cpu", "cuda", ""),
        ("installed pip-cpu", None, ""),
    ],
)
def test_a_machine_with_no_gpu_gets_the_cpu_build_first(setup, tmp_path, works, build, steps):
    ended = setup(works, build)
    assert (ended.returncode, "cannot be had" in ended.stdout) == (0, False)
    assert (tmp_path / "steps").read_text().split() == [*steps.split(), "softgate"]


@pytest.mark.parametrize("works", ["uv", ""])
def test_where_it_cannot_be_had_the_usual_build_is_installed_and_its_size_is_said(setup, tmp_path, works):
    ended = setup(works, None)
    assert (ended.returncode, "2.7 GB" in ended.stdout) == (0, True)
    assert (tmp_path / "steps").read_text().split()[-1] == "softgate"


def test_a_mistyped_build_installs_nothing(setup, tmp_path):
    assert "auto, cpu or cuda" in setup("pip-cpu", "gpu").stderr
    assert not (tmp_path / "steps").exists()
