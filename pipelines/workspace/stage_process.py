"""A stage or the sealed benchmark in a process of its own, and how it tells a flow that it failed."""

import logging
import os
import pkgutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import NoReturn

import psutil

from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.workspace.failures import UnreachableError
from softgate.pipelines.workspace.interrupts import RESUMES, STEP_VARIABLE, InterruptError
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.process import loading

FLOW_VARIABLE = "SOFTGATE_FLOW_PID"
"""Set for the stages that a flow starts."""

_SOFTGATE = (sys.executable, "-P", "-m", "softgate.pipelines")
_POLL_S = 0.1
_FAILURES: dict[str, type[SoftgateError]] = {
    "interrupted": InterruptError,
    "unreachable": UnreachableError,
    "bad_input": InputError,
    "failure": SoftgateError,
}


def run_stage(workspace: Workspace, name: str) -> None:
    stages = import_module(workspace.stages_package)
    names = [module.name for module in pkgutil.iter_modules(stages.__path__)]
    if name not in names:
        raise InputError(f"There is no stage called {name!r}. The stages are: {', '.join(names)}.")
    run_step(workspace, name, f"{stages.__name__}.{name}")


def run_step(workspace: Workspace, name: str, module: str, reported: bool = True) -> None:
    """Call the module's `run`. Under a flow a failure is left for the flow to report, so that it is shown once."""
    # Outputs are written atomically, so Ctrl-C can end the process on the spot. A KeyboardInterrupt would wait
    # for compiled code, and Lightning would answer it with messages of its own.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if flow := os.environ.get(FLOW_VARIABLE):
        end_with(int(flow), signal.SIGKILL)
    for_flow = bool(flow and reported)
    with _reporting_sigterm(workspace, name, for_flow):
        if for_flow:
            _run_for_flow(workspace, name, module)
        else:
            _run(workspace, module)


@contextmanager
def _reporting_sigterm(workspace: Workspace, name: str, for_flow: bool) -> Iterator[None]:
    """Batch systems and service managers stop a job with SIGTERM. Nothing unwinds, or it would wait for workers."""
    stage, message = os.getpid(), f"The {name} stage was stopped by SIGTERM. {RESUMES}"

    def end(*_: object) -> None:
        with suppress(OSError):
            if os.getpid() == stage and for_flow:  # forked workers inherit the handler, and stay silent
                write_text(workspace.state / "interrupted", message)
            elif os.getpid() == stage:
                os.write(2, f"{message}\n".encode())  # the signal may have landed within a print
        os._exit(InterruptError.exit_code)

    if (previous := signal.getsignal(signal.SIGTERM)) != signal.SIG_IGN:
        signal.signal(signal.SIGTERM, end)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def run_apart(workspace: Workspace, command: str) -> None:
    """Run a hidden command in a process of its own, outside DVC, and raise its failure."""
    take_failure(workspace)  # whatever a killed run left
    ended = subprocess.run(
        [*_SOFTGATE, command],
        cwd=workspace.root,
        env=os.environ | {FLOW_VARIABLE: str(os.getpid()), STEP_VARIABLE: command},
        stdin=subprocess.DEVNULL,
        check=False,
    )
    if status := ended.returncode:
        cause = f"was killed ({signal.strsignal(-status)})" if status < 0 else f"ended with status {status}"
        raise take_failure(workspace) or SoftgateError(
            f"The {command} stage {cause}. `softgate run` tries again."
        )


@contextmanager
def alongside(workspace: Workspace, command: str) -> Iterator[None]:
    """Run a hidden step that only saves time. It may fail unnoticed, and is ended when the block is."""
    env = os.environ | {FLOW_VARIABLE: str(os.getpid()), "OMP_NUM_THREADS": "1"}
    with (
        workspace.log(command).open("wb") as log,
        subprocess.Popen(
            [*_SOFTGATE, command],
            cwd=workspace.root,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        ) as process,
    ):
        try:
            yield
        finally:
            process.kill()


def take_failure(workspace: Workspace) -> SoftgateError | None:
    """The error that the last stage left, if it left one."""
    for kind, error in _FAILURES.items():
        with suppress(FileNotFoundError):
            message = (workspace.state / kind).read_text(encoding="utf-8")
            (workspace.state / kind).unlink()
            return error(message)
    return None


def _run(workspace: Workspace, module: str) -> None:
    _ = workspace.settings  # a mistyped setting should not wait for the stage's libraries to load
    with loading():
        step = import_module(module)
    step.run(workspace)


def _run_for_flow(workspace: Workspace, name: str, module: str) -> None:
    log = workspace.log(name)
    log.parent.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(filename=log, filemode="w", encoding="utf-8", level=logging.WARNING)
    logging.captureWarnings(True)
    try:
        _run(workspace, module)
    except UnreachableError as error:
        _leave(workspace, "unreachable", str(error))
    except InputError as error:
        _leave(workspace, "bad_input", str(error))
    except SoftgateError as error:
        _leave(workspace, "failure", str(error))
    except Exception as error:
        logging.exception("The %s stage failed", name)
        cause = traceback.format_exception_only(error)[0].splitlines()[0]
        _leave(workspace, "failure", f"The {name} stage failed ({cause}). The traceback is in {log}.")


def _leave(workspace: Workspace, kind: str, message: str) -> NoReturn:
    write_text(workspace.state / kind, message)
    raise SystemExit(1)


def end_with(parent: int, number: int) -> None:
    """Send this process the signal `number` once `parent` has died, so that it cannot write into the next run."""

    def await_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_POLL_S)
        os.kill(os.getpid(), number)

    threading.Thread(target=await_parent, daemon=True).start()
