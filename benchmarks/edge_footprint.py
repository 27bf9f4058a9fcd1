"""The robot's package in an environment of its own: its memory, and how soon it is ready.

    python benchmarks/edge_footprint.py WORKSPACE ENVIRONMENT [--python python3.10]

ENVIRONMENT is made with that Python, and `deploy/` is installed in it; one that exists is used as it is. The package is
also resolved for aarch64 and Python 3.10. "Ready" runs from the start of the interpreter to the first decision, with
the release stored and the kernels compiled. Memory is each process's peak resident size, shared libraries included.
"Together" is that of the largest process, and the pages that each other one does not share.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

DEPLOY = Path(__file__).parents[1] / "deploy"
STARTS, MOST_MB, LONGEST_S = 7, 200, 2.0
JETSON = ["--python-version=3.10", "--platform=manylinux_2_28_aarch64", "--platform=manylinux2014_aarch64"]

LOOP = """
import importlib.util, sys, time
import numpy as np
from softgate.edge import Agent, Gate

store, releases, seconds = sys.argv[1:]
vectors = np.load(f"{releases}/champion/vectors.npz")
rows = list(zip(vectors["sensors"], vectors["commands"]))
with Agent(store, key=f"{releases}/key.pub", source=releases, allow_provisional=True, poll_s=1) as agent:
    agent.gate.step(*rows[0])
    print(time.time(), flush=True)
    second = Gate.load(f"{releases}/champion")  # as during a swap
    for tick in range(round(float(seconds) * agent.gate.rate_hz)):
        agent.gate.step(*rows[tick % len(rows)])
        second.step(*rows[tick % len(rows)])
        time.sleep(1 / agent.gate.rate_hz)
assert not importlib.util.find_spec("torch")
"""


def install(environment: Path, python: str, scratch: Path) -> None:
    source = shutil.copytree(
        DEPLOY, scratch / "deploy", ignore=shutil.ignore_patterns("build", "__pycache__")
    )
    pip = [environment / "bin/python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if not environment.exists():
        subprocess.run([python, "-m", "venv", environment], check=True)
        subprocess.run([*pip, source], check=True)
    only_resolve = [
        "--dry-run",
        "--ignore-installed",
        "--only-binary=:all:",
        f"--target={scratch / 'unused'}",
    ]
    subprocess.run([*pip, *only_resolve, *JETSON, f"--report={scratch / 'report.json'}", source], check=True)
    chosen = json.loads((scratch / "report.json").read_text())["install"]
    print("For a Jetson:", ", ".join(each["download_info"]["url"].rpartition("/")[2] for each in chosen))


def peaks(command: list) -> tuple[float, list[float], float]:
    """Seconds, the MB of the process and of each that it starts, and the MB of them together."""
    began, resident, own = time.perf_counter(), {}, {}
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                for each in (process, *process.children(recursive=True)):
                    status, pid = Path(f"/proc/{each.pid}/status").read_text(), each.pid
                    own[pid] = max(own.get(pid, 0), each.memory_full_info().uss / 1e6)
                    resident[pid] = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
            time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    largest, *others = sorted(resident, key=resident.get, reverse=True)
    together = resident[largest] + sum(own[pid] for pid in others)
    return time.perf_counter() - began, list(resident.values()), together


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    parser.add_argument("environment", type=Path)
    parser.add_argument("--python", default=sys.executable)
    given = parser.parse_args()
    releases, programs = given.workspace.absolute() / "releases", given.environment.absolute() / "bin"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        install(given.environment, given.python, scratch)
        subprocess.run([programs / "python", "--version"], check=True)
        fetch = [programs / "softgate-edge", "fetch", "--allow-provisional", "--source", releases]
        fetch += ["--key", releases / "key.pub"]
        loop = [programs / "python", "-I", "-c", LOOP, scratch / "first", releases]
        rows = {
            "The first fetch, and its trial": peaks([*fetch, scratch / "first"]),
            "A later fetch, and its trial": peaks([*fetch, scratch / "later"]),
            "The loop, and its agent's process": peaks([*loop, "10"]),
        }
        ready = []
        for _ in range(STARTS):
            began = time.time()
            ready.append(float(subprocess.check_output([*loop, "0"])) - began)
    print("| | Seconds | MB, each process | MB, together |\n|---|--:|--:|--:|")
    for label, (seconds, sizes, together) in rows.items():
        print(f"| {label} | {seconds:.1f} | {', '.join(f'{each:.0f}' for each in sizes)} | {together:.0f} |")
    usual = statistics.median(ready)
    print(f"Ready after {usual:.2f} s at the median of {STARTS}, and {max(ready):.2f} s at worst")
    sys.exit(together > MOST_MB or usual > LONGEST_S)


if __name__ == "__main__":
    main()
