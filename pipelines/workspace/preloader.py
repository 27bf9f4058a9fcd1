"""Loading the large libraries once in a run. Each stage then starts as a fork of the process that holds them.

DVC still starts a process for each stage, which hands its work over, passes signals on, and ends as the fork did.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from softgate.pipelines.workspace.process import loading

COMMAND = "preload"
SOCKET_VARIABLE = "SOFTGATE_PRELOADER"

# None of Softgate's own, so that a stage runs the code that DVC has just hashed.
_LIBRARIES = ("torch", "lightning", "numba", "pandas", "scipy.signal", "matplotlib.figure")
_STREAMS = (0, 1, 2)
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_POLL_S = 0.02


@contextmanager
def preloading(libraries: Sequence[str] = _LIBRARIES) -> Iterator[None]:
    """Serve the stages that start within the block. Those that come before it is ready load their own libraries."""
    if sys.platform != "linux":  # elsewhere, system libraries do not survive a fork
        yield
        return
    with tempfile.TemporaryDirectory(prefix="softgate-") as private:
        path = f"{private}/socket"
        command = [sys.executable, "-P", "-m", "softgate.pipelines", COMMAND, path, *libraries]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as preloader:
            os.environ[SOCKET_VARIABLE] = path
            try:
                yield
            finally:
                del os.environ[SOCKET_VARIABLE]
                preloader.kill()


def hand_over() -> None:
    """Have the preloader run this command, and end as that does. Returns if there is no preloader to do so."""
    if not (path := os.environ.pop(SOCKET_VARIABLE, None)):
        return
    with socket.socket(socket.AF_UNIX) as line:
        try:
            line.connect(path)
            socket.send_fds(line, [b"\n"], _STREAMS)
        except OSError:
            return
        for number in _STOPS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda number, _: line.send(bytes([number]), socket.MSG_NOSIGNAL))
        status = -int(signal.SIGKILL)
        with suppress(OSError, ValueError):  # the preloader itself may be killed
            line.sendall(json.dumps([sys.argv[1:], str(Path.cwd()), dict(os.environ)]).encode() + b"\n")
            status = int(line.recv(16))
    if status < 0:
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status)


def serve(path: str, *libraries: str) -> list[str]:
    """Serve one stage at a time, until standard input closes. Returns only in a fork, with the stage's arguments."""
    usual = {number: signal.signal(number, signal.SIG_IGN) for number in _STOPS}
    with loading():
        for name in libraries:
            import_module(name)
            if name == "torch" and sys.modules[name].version.cuda:  # CUDA does not survive a fork
                os._exit(0)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen()
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as line, suppress(ConnectionError, json.JSONDecodeError):
            streams = socket.recv_fds(line, 1, len(_STREAMS))[1]
            arguments, folder, environment = json.loads(line.makefile("rb", buffering=0).readline())
            if stage := os.fork():
                for each in streams:
                    os.close(each)
                line.send(str(_await(stage, line)).encode())
                continue
            listener.close()
            _become(streams, folder, environment)
            for number, handler in usual.items():
                signal.signal(number, handler)
            return list(arguments)
    os._exit(0)


def _become(streams: Sequence[int], folder: str, environment: dict[str, str]) -> None:
    for theirs, own in zip(streams, _STREAMS, strict=True):
        os.dup2(theirs, own)
        os.close(theirs)
    # Python's own streams were opened on other files, and remember what kind those were.
    sys.stdout = open(1, "w", buffering=1, encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)


def _await(stage: int, line: socket.socket) -> int:
    """The stage's exit status. It gets each signal that comes down the line, and is killed if the line closes."""
    while not (ended := os.waitpid(stage, os.WNOHANG))[0]:
        if select.select([line], [], [], _POLL_S)[0]:
            os.kill(stage, (line.recv(1) or [signal.SIGKILL])[0])
    return os.waitstatus_to_exitcode(ended[1])
