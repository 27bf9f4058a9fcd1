"""Softgate in a new environment outside the checkout: from a built wheel, and from a local git URL.

    python benchmarks/installs.py [wheel] [git] [--keep FOLDER]

Both take the committed HEAD, and install every library afresh. The source is then deleted. In each, `softgate init
--demo` and `softgate run` must build and promote a gate. The workspace is then moved: a run there must build nothing,
and its champion must load from the release and from MLflow.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
WAYS = ("wheel", "git")
LEFT_OUT = (
    "MLFLOW_TRACKING_URI",
    "MLFLOW_REGISTRY_URI",
    "PREFECT_API_URL",
    "SOFTGATE_DVC_REMOTE",
    "PYTHONPATH",
    "PYTHONDONTWRITEBYTECODE",
)
LOAD = """
import softgate.pipelines, mlflow, pandas, pathlib
from softgate.edge import Gate
gate = Gate.load("releases/champion")
mlflow.set_tracking_uri("sqlite:///.softgate/mlflow/mlflow.db")
rows = pandas.read_parquet(min(pathlib.Path("data").iterdir()))[:100]
assert len(mlflow.pyfunc.load_model("models:/demo@champion").predict(rows)) == 100
print(softgate.pipelines.__file__)
"""


def call(folder: Path, *command: str | Path) -> str:
    """As from a shell in which no environment is active."""
    environment = {name: value for name, value in os.environ.items() if name not in LEFT_OUT}
    print("$", *command, file=sys.stderr, flush=True)
    lines = []
    with subprocess.Popen(
        command, cwd=folder, env=environment | {"PATH": os.defpath}, stdout=subprocess.PIPE, text=True
    ) as process:
        for line in process.stdout:
            print(line, end="", file=sys.stderr, flush=True)
            lines.append(line)
    require(process.returncode == 0, f"it ended with status {process.returncode}")
    return "".join(lines)


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        sys.exit(f"Failed: {otherwise}.")


def install(way: str, folder: Path) -> Path:
    """Returns the environment's bin/."""
    source, programs = folder / "source", folder / "environment/bin"
    call(folder, "git", "clone", "--quiet", REPOSITORY, source)
    venv.create(programs.parent, symlinks=True, with_pip=True)
    pip, wanted = programs / "pip", f"git+{source.as_uri()}"
    if way == "wheel":
        call(folder, pip, "wheel", "--quiet", "--no-deps", source)
        (wanted,) = folder.glob("*.whl")
    call(folder, pip, "install", "--quiet", "--no-compile", "-c", source / "constraints.txt", wanted)
    call(folder, pip, "check")
    shutil.rmtree(source)
    return programs


def champion(workspace: Path) -> str:
    return json.loads((workspace / "releases/champion/manifest.json").read_text(encoding="utf-8"))["digest"]


def use(programs: Path, folder: Path) -> str:
    """Returns the champion's digest."""
    softgate, workspace = programs / "softgate", folder / "demo"
    call(folder, softgate, "init", workspace, "--demo")
    require("Promoted" in call(workspace, softgate, "run"), "nothing was promoted")
    require((workspace / "reports/index.html").is_file(), "there is no report")
    digest = champion(workspace)

    workspace = workspace.rename(folder / "moved here")
    said = call(workspace, softgate, "run")
    require("done in" not in said and "Already champion" in said, "the moved workspace was built again")
    require(champion(workspace) == digest, "the move changed the champion")
    loaded_from = call(workspace, programs / "python", "-P", "-c", LOAD)
    require(str(programs.parent) in loaded_from, "another installation was used")
    return digest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ways", nargs="*", metavar="wheel|git")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    given, digests = parser.parse_args(), {}
    if unknown := set(given.ways) - set(WAYS):
        parser.error(f"{unknown.pop()} is neither wheel nor git")
    for way in given.ways or WAYS:
        with tempfile.TemporaryDirectory(prefix="softgate-install-") as scratch:
            folder = (given.keep or Path(scratch)).resolve() / way
            folder.mkdir(parents=True)
            digests[way] = use(install(way, folder), folder)
        print(f"{way}: promoted {digests[way][:12]}, which the moved workspace still serves", flush=True)
    require(len(set(digests.values())) == 1, "the installations built different bundles")


if __name__ == "__main__":
    main()
