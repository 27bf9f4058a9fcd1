"""What runs on a worker."""

import pickle
import socket
import threading
from contextlib import chdir, nullcontext
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from softgate.edge.errors import InputError
from softgate.pipelines.cluster.installation import Installation, difference, installation
from softgate.pipelines.cluster.members import run_member

REMEDY = "Install the same Softgate there, with its `cluster` extra, and start it again."

# A user's simulator need not be safe for threads, and the working folder is the whole process's.
_one_at_a_time = threading.Lock()


def require_same(wanted: Installation) -> None:
    """A worker may have joined since the others were checked."""
    if found := difference(installation(), wanted):
        raise InputError(f"A Dask worker on {socket.gethostname()} {found}. {REMEDY}")


def do_piece(wanted: Installation, folder: Path | None, work: bytes, piece: bytes) -> Any:
    require_same(wanted)
    with _one_at_a_time, chdir(folder) if folder else nullcontext():
        function = pickle.loads(work)
        with threadpool_limits(1):  # which reaches only the libraries that are loaded by now
            return function(pickle.loads(piece))


def do_member(wanted: Installation, member: bytes) -> str:
    require_same(wanted)
    return run_member(pickle.loads(member))
