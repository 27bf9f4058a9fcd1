"""Running a Prefect flow from a command."""

import importlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType

from softgate.edge.errors import SoftgateError
from softgate.pipelines.orchestration.prefect_api import connected, prefect_api
from softgate.pipelines.project.upgrade import bring_up_to_date
from softgate.pipelines.versioning.rollbacks import remember
from softgate.pipelines.workspace.failures import failure_behind
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.process import loading
from softgate.pipelines.workspace.stage_process import FLOW_VARIABLE


@contextmanager
def serving(workspace: Workspace, name: str) -> Iterator[ModuleType]:
    """Connect to Prefect, upgrade the workspace, and yield the module `name`, whose flows can then be called."""
    os.environ[FLOW_VARIABLE] = str(os.getpid())
    os.environ["PYTHONUNBUFFERED"] = "1"  # a stage's progress must arrive live through a pipe too
    with prefect_api(workspace) as server:
        for change in bring_up_to_date(workspace):
            print(change, flush=True)
        with loading():  # while the server starts
            module = importlib.import_module(name)
        try:
            with connected(workspace, server):
                yield module
        finally:
            with suppress(OSError):  # a full disk must not hide what it caused
                remember(workspace)


@contextmanager
def details_to_log(workspace: Workspace, name: str) -> Iterator[None]:
    """Send the libraries' warnings, and the traceback of any unexpected error, to a file."""
    log = workspace.log(name)
    log.parent.mkdir(exist_ok=True)
    os.environ.setdefault("MLFLOW_CONFIGURE_LOGGING", "false")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    log.write_bytes(b"")
    # Appending, because a handler that overwrites falls silent once a library has configured logging.
    logging.basicConfig(filename=log, filemode="a", encoding="utf-8", level=logging.WARNING)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # on a full disk, each warning would print a traceback
    try:
        yield
    except SoftgateError:
        raise
    except Exception as error:
        logging.exception("The run failed")
        if failure := failure_behind(error):
            raise failure from error
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise SoftgateError(f"The run failed ({cause}). The traceback is in {log}.") from error
