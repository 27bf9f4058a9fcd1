"""Running commands as a user does who has not activated the environment."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
_SERVERS = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "PREFECT_API_URL", "SOFTGATE_DVC_REMOTE")


def environment(**extra):
    kept = {name: value for name, value in os.environ.items() if name not in _SERVERS}
    return kept | {"PATH": os.defpath} | extra


def start(folder, program, *arguments, **extra):
    return subprocess.Popen(
        [BIN / program, *arguments],
        cwd=folder,
        env=environment(**extra),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def call(folder, program, *arguments, status=0, **extra):
    with start(folder, program, *arguments, **extra) as process:
        out, err = process.communicate()
    assert process.returncode == status, out + err
    return subprocess.CompletedProcess(process.args, status, out, err)


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


def survivors(processes):
    """Those that are still alive after a generous wait. They are then killed."""

    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    for _ in range(60):
        processes = [process for process in psutil.wait_procs(processes, 0.5)[1] if not ended(process)]
    for process in processes:
        process.kill()
    return processes
