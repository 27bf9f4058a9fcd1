"""Running a command, and stopping it at an exact write. `crashes.py` has its mishaps there."""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from softgate.pipelines import cli

FORK = multiprocessing.get_context("fork")
PATIENCE_S = 1800

# Every Python that a command starts loads this. The first to reach the point stops there until it is woken or killed.
TRIPWIRE = """
import os, re, signal, sys

WHEN, PATTERN = os.environ["TRIP_AT"].split(" ", 1)
FLAG = os.environ["TRIP_FLAG"]

def hook(event, arguments):
    if event == "os.rename" and WHEN == "before":
        path = arguments[1]
    elif event == "open" and WHEN == "writing" and arguments[2] & os.O_TRUNC:
        path = arguments[0]
    else:
        return
    if isinstance(path, int) or not re.search(PATTERN, os.path.abspath(os.fsdecode(path))):
        return
    try:
        os.symlink(str(os.getpid()), FLAG)
    except FileExistsError:
        return
    if WHEN == "writing":
        open(path, "w").close()  # as the call is about to
    os.kill(os.getpid(), signal.SIGSTOP)

sys.addaudithook(hook)
"""


class Command:
    """`softgate ...` in a fork of this process, which has paid for the imports once. `fetch` is the robot's."""

    def __init__(self, arguments: list[str], folder: Path, **variables: str) -> None:
        descriptor, self.errors = tempfile.mkstemp(suffix=".err")
        self.process = FORK.Process(target=self._run, args=(arguments, folder, variables, descriptor))
        self.process.start()
        os.close(descriptor)

    @staticmethod
    def _run(arguments: list[str], folder: Path, variables: dict[str, str], errors: int) -> None:
        os.chdir(folder)
        os.environ.update(variables)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(errors, 2)
        if arguments[0] == "fetch":
            os.execv(sys.executable, [sys.executable, "-m", "softgate.edge.delivery.cli", *arguments])
        if "TRIP_AT" in variables:
            exec(TRIPWIRE, {})
        cli.main(arguments)

    def end(self, within_s: float = PATIENCE_S) -> tuple[int, str]:
        self.process.join(within_s)
        assert self.process.exitcode is not None, "it hangs"
        said = Path(self.errors).read_text()
        Path(self.errors).unlink()
        return self.process.exitcode, said


def complete(arguments: list[str], folder: Path) -> None:
    status, said = Command(arguments, folder).end()
    assert status == 0, f"`{arguments[0]}` then ended with {status}: {said}"


@contextmanager
def stopped_at(
    point: str, arguments: list[str], folder: Path, scratch: Path
) -> Iterator[tuple[Command, psutil.Process]]:
    """Yields the command, and the one of its processes that stands at the point. None may outlive the block."""
    (scratch / "sitecustomize.py").write_text(TRIPWIRE)
    (flag := scratch / "tripped").unlink(missing_ok=True)
    command = Command(arguments, folder, PYTHONPATH=str(scratch), TRIP_AT=point, TRIP_FLAG=str(flag))
    while not flag.is_symlink():
        assert command.process.is_alive(), f"the point was never reached: {command.end()}"
        time.sleep(0.05)
    family = [parent := psutil.Process(command.process.pid), *parent.children(recursive=True)]
    try:
        while (halted := psutil.Process(int(flag.readlink().name))).status() != psutil.STATUS_STOPPED:
            time.sleep(0.01)
        yield command, halted
        deadline = time.monotonic() + 60
        while left := [each for each in family if is_alive(each)]:
            assert time.monotonic() < deadline, f"processes were left behind: {left}"
            time.sleep(0.1)
    finally:
        for each in filter(is_alive, family):
            each.kill()


def kill(command: Command, halted: psutil.Process) -> None:
    command.process.kill()
    with suppress(psutil.NoSuchProcess):
        halted.kill()


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
