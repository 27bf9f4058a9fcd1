"""The closed-loop stage and a recalibration, here and on two Dask worker processes, one of which is killed.

    python benchmarks/cluster.py DEMO [--episodes 40] [--simulations 4000] [--only closed-loop|recalibration]

DEMO is a demo workspace that has been run. All work is done in copies, and the results must be the same to the byte.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
from distributed import Client, LocalCluster
from dvc.utils.serialize import modify_yaml

WORK = {
    "closed-loop": (("stage", "closed_loop"), "artifacts/closed_loop.json"),
    "recalibration": (("recalibrate",), "recalibrations/*/posterior.json"),
}


def result_of(work: str, given: argparse.Namespace, client: Client | None) -> bytes:
    words, pattern = WORK[work]
    with tempfile.TemporaryDirectory(prefix="softgate-cluster-") as scratch:
        copy = shutil.copytree(given.demo, Path(scratch, "demo"), symlinks=True)
        for old in list(copy.glob(pattern)):
            old.unlink()
        with modify_yaml(copy / "params.yaml") as params:
            params["compute"]["scheduler"] = client.scheduler.address if client else None
            params["closed_loop"]["episodes"] = given.episodes
            params["recalibrate"].update(simulations=given.simulations, max_probes=1)
        command = [sys.executable, "-P", "-m", "softgate.pipelines", *words]
        with subprocess.Popen(command, cwd=copy, stdout=sys.stderr) as process:
            if client:
                kill_a_busy_worker(client, process)
        if process.returncode:
            sys.exit(f"{work} failed")
        return max(copy.glob(pattern)).read_bytes()


def kill_a_busy_worker(client: Client, process: subprocess.Popen) -> None:
    pids = client.run(os.getpid)
    while process.poll() is None:
        if all(client.processing().values()):
            return os.kill(min(pids.values()), signal.SIGKILL)
        time.sleep(0.05)
    sys.exit("The work ended before both workers had any.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("demo", type=Path)
    parser.add_argument("--episodes", type=int, default=40)
    parser.add_argument("--simulations", type=int, default=4000)
    parser.add_argument("--only", choices=WORK)
    given = parser.parse_args()
    for work in [given.only] if given.only else WORK:
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        )
        with cluster, Client(cluster) as client:
            spread = result_of(work, given, client)
        if spread != result_of(work, given, None):
            sys.exit(f"{work}: the results differ")
        print(f"{work}: the same {len(spread):,} bytes, though a worker was killed", flush=True)


if __name__ == "__main__":
    main()
