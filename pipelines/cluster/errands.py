"""What runs on a worker."""

import pickle
import socket
import threading
from contextlib import chdir, nullcontext
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from softgate.edge.errors import InputError
from softgate.pipelines.cluster.installation import REMEDY, Installation, difference, installation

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
