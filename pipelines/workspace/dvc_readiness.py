"""What DVC needs before it can run a stage, and a service's account or a killed job may have left it without."""

import json
import os
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from dvc.lock import make_lock
from dvc.repo import Repo
from dvc.rwlock import RWLOCK_FILE, RWLOCK_LOCK

from softgate.edge.atomic import write_json

_PLAIN_SHELL = "/bin/sh"
_CLOCK_SLACK_S = 60.0  # a file server's clock may be behind this machine's


def make_ready(repo: Repo) -> None:
    if not _runs_commands(os.environ.get("SHELL") or _PLAIN_SHELL):
        os.environ["SHELL"] = _PLAIN_SHELL
    if repo.tmp_dir:
        _release_dead_claims(Path(repo.tmp_dir), repo.config["core"].get("hardlink_lock", False))


@cache
def _runs_commands(shell: str) -> bool:
    """DVC hands each stage to $SHELL. One that works stays, since a user's own stages may be written for it."""
    with suppress(OSError, subprocess.TimeoutExpired):
        command = [shell, "-c", "exit 7"]  # `true` and `false` are used as shells too
        tried = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=False
        )
        return tried.returncode == 7
    return False


def _release_dead_claims(folder: Path, hardlink_lock: bool) -> None:
    """DVC honours a claim on a stage's files for as long as any process has the claimant's pid."""
    path = folder / RWLOCK_FILE
    if _without_dead(path) is None:
        return
    with make_lock(str(folder / RWLOCK_LOCK), tmp_dir=str(folder), hardlink_lock=hardlink_lock):
        if (claims := _without_dead(path)) is not None:
            write_json(path, claims)


def _without_dead(path: Path) -> dict[str, Any] | None:
    """The claims that stand, or None if there is nothing to release. A damaged file is not mended here."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        claims, written = json.loads(path.read_bytes()), path.stat().st_mtime
        readers, writers = claims.get("read", {}), claims.get("write", {})
        read = {file: [c for c in own if _stands(c, written)] for file, own in readers.items()}
        write = {file: claim for file, claim in writers.items() if _stands(claim, written)}
        if (read, write) != (readers, writers):
            return {"read": {file: own for file, own in read.items() if own}, "write": write}
    return None


def _stands(claim: dict[str, Any], written: float) -> bool:
    """Whether the process that has the pid now is the one that made the claim."""
    try:
        process = psutil.Process(claim["pid"])
        return process.create_time() <= written + _CLOCK_SLACK_S and _ran(claim["cmd"], process.cmdline())
    except psutil.NoSuchProcess:  # or a zombie
        return False
    except psutil.AccessDenied:
        return True


def _ran(command: str, words: list[str]) -> bool:
    """DVC records `sys.argv`, which lacks Python's own options, and has a file's path in place of `-m MODULE`."""
    for at, word in enumerate(words):
        arguments = words[at + 2 :]
        if (
            command == " ".join(words[at:])
            or (word == "-m" and command.endswith(" ".join([".py", *arguments])))
            or (word == "-c" and command == " ".join([word, *arguments]))
        ):
            return True
    return bool(words) and not command  # an interactive Python has no arguments to compare
