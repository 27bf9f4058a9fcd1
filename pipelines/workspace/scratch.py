"""What a process leaves behind when it is killed in the middle of an atomic write, or of a trial."""

import shutil
from collections.abc import Iterable
from pathlib import Path

SCRATCH = ".*.partial"
TRIALS = ("add-*", "accept-*", "collect-*")
"""Folders in the workspace's own state, which are used only under the run's lock."""


def sweep(leftovers: Iterable[Path]) -> None:
    """Delete leftover files and folders. The caller holds the lock under which they are written."""
    for path in list(leftovers):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
