"""What `make run` costs after installation, and whether two runs from scratch build the same bundle.

    .venv/bin/python benchmarks/pipeline_cost.py [--against COMMIT | --long WORKSPACE]

Each run is in a fresh clone of the committed HEAD, so no compiled kernel or database is there to help it. The
clones borrow this environment's libraries, and install only Softgate itself. Run it on a quiet machine.
With --against, the second clone is of that commit, so that the two are timed side by side.
With --long it times a new workspace of 24 simulated hours instead, in this environment, and keeps it.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).resolve().parents[1]
SAMPLE_S = 0.25
SERVERS = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "PREFECT_API_URL", "SOFTGATE_DVC_REMOTE")


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_gb: float
    """The largest sum of the processes' resident sets. Shared libraries count once for each process."""


def install(clone: Path, commit: str = "HEAD") -> None:
    """Clone, and give the clone a .venv in which Softgate is the clone's own code."""
    subprocess.run(["git", "clone", "--quiet", str(REPOSITORY), str(clone)], check=True)
    subprocess.run(["git", "checkout", "--quiet", commit], cwd=clone, check=True)
    environment = clone / ".venv"
    venv.create(environment, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(environment)}))
    # A folder that a .pth file names is searched, but its own .pth files, and so its Softgate, are not.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib") + "\n")
    python = environment / "bin" / "python"
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([python, "-m", "pip", "install", *options, "--editable", clone], check=True)
    dvc = environment / "bin" / "dvc"
    dvc.write_text(f'#!/bin/sh\nexec "{python}" -m dvc "$@"\n')
    dvc.chmod(0o755)
    (environment / ".installed").touch()


def cost_of(folder: Path, *command: str) -> Cost:
    environment = {name: value for name, value in os.environ.items() if name not in SERVERS}
    start, peak, before = time.monotonic(), 0, os.times()
    with psutil.Popen(command, cwd=folder, env=environment, stdout=sys.stderr) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process))
            time.sleep(SAMPLE_S)
        if process.wait():
            sys.exit(f"{' '.join(command)} failed in {folder}")
    cpu_s = sum(os.times()[2:4]) - sum(before[2:4])  # of the children, in user and system mode
    return Cost(time.monotonic() - start, cpu_s, peak / 1e9)


def resident_bytes(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total


def clean_after_pull(clone: Path) -> bool:
    """Tried on a clone of its own, so that the timed runs still have the logs to fetch."""
    spare = clone.with_name(f"{clone.name}-pulled")
    subprocess.run(["git", "clone", "--quiet", str(clone), str(spare)], check=True)
    subprocess.run([clone / ".venv/bin/dvc", "pull", "--quiet"], cwd=spare, check=True)
    return not subprocess.check_output(["git", "status", "--porcelain"], cwd=spare)


def digest(clone: Path) -> str:
    return json.loads((clone / "artifacts/bundle/manifest.json").read_text(encoding="utf-8"))["digest"]


def show(subject: str, costs: dict[str, Cost]) -> None:
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print(f"| {subject} | Time (s) | CPU (s) | Peak memory of all processes (GB) |\n|---|---:|---:|---:|")
    for name, cost in costs.items():
        print(f"| {name} | {cost.wall_s:.1f} | {cost.cpu_s:.0f} | {cost.peak_gb:.2f} |")


def long_demo(workspace: Path) -> None:
    softgate = (sys.executable, "-P", "-m", "softgate.pipelines")
    made = cost_of(Path.cwd(), *softgate, "init", str(workspace), "--demo", "--hours", "24")
    show("24 hours", {"`softgate init`": made, "`softgate run`": cost_of(workspace, *softgate, "run")})


def short_demo() -> None:
    with tempfile.TemporaryDirectory(prefix="softgate-cost-") as scratch:
        first, second = Path(scratch, "first"), Path(scratch, "second")
        install(first)
        install(second)
        clean = clean_after_pull(first)
        costs = {
            "From scratch": cost_of(first, "make", "run"),
            "Again, nothing changed": cost_of(first, "make", "run"),
            "From scratch, second clone": cost_of(second, "make", "run"),
        }
        digests = digest(first), digest(second)

    show("`make run`", costs)
    same = digests[0] == digests[1]
    print(f"\nDigests: {digests[0][:12]} and {digests[1][:12]} ({'the same' if same else 'DIFFERENT'})")
    print(f"git status after dvc pull: {'clean' if clean else 'NOT CLEAN'}")
    sys.exit(0 if same and clean else 1)


def side_by_side(commit: str) -> None:
    costs = {}
    for each in ("HEAD", commit):
        with tempfile.TemporaryDirectory(prefix="softgate-cost-") as scratch:
            install(clone := Path(scratch, "clone"), each)
            costs[f"{each}, from scratch"] = cost_of(clone, "make", "run")
            costs[f"{each}, nothing changed, digest {digest(clone)[:12]}"] = cost_of(clone, "make", "run")
    show("`make run`", costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--long", type=Path, metavar="WORKSPACE")
    parser.add_argument("--against", metavar="COMMIT")
    given = parser.parse_args()
    if given.long:
        long_demo(given.long)
    elif given.against:
        side_by_side(given.against)
    else:
        short_demo()


if __name__ == "__main__":
    main()
