"""`softgate run`"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from softgate.edge.errors import SoftgateError
from softgate.pipelines.collector import loading
from softgate.pipelines.commands.whereabouts import current_workspace, shown
from softgate.pipelines.orchestration.interrupts import InterruptError, interruptibly
from softgate.pipelines.orchestration.last_run import LastRun, only_run
from softgate.pipelines.orchestration.prefect_api import connected, prefect_api
from softgate.pipelines.orchestration.stage_process import FLOW_VARIABLE
from softgate.pipelines.project.upkeep import bring_up_to_date
from softgate.pipelines.registry.releases import champion_folder
from softgate.pipelines.workspace import Workspace

if TYPE_CHECKING:
    from softgate.pipelines.registry.promotion import Promotion
    from softgate.pipelines.sealing.assessment import Assessment


def run() -> None:
    workspace = current_workspace()
    _ = workspace.settings  # a mistake there is reported before anything is started or written
    with only_run(workspace):
        record = LastRun.starting()
        record.save(workspace)
        try:
            with _details_to_log(workspace):
                promotion, found = interruptibly(partial(_run_flow, workspace))
        except SoftgateError as error:
            stopped = isinstance(error, InterruptError)
            replace(record, outcome="interrupted" if stopped else "failed", message=str(error)).save(
                workspace
            )
            raise
        replace(record, outcome="completed", message=promotion.headline).save(workspace)

    _conclude(workspace, promotion, found)


def _conclude(workspace: Workspace, promotion: "Promotion", found: "Assessment") -> None:
    seal = found.seal
    print(f"\n{promotion.headline}")
    if promotion.outcome == "waiting":
        print(seal.finding)
    elif promotion.grounds and promotion.outcome == "champion":
        print("It is provisional because these need more data:")
    for sentence in promotion.grounds:
        print(f"  - {sentence}")
    for sentence in seal.drift:
        print(f"Warning: {sentence}")
    if seal.remedy:
        print(seal.remedy)
    if promotion.outcome != "champion":
        print(
            f"The champion stays {promotion.champion}." if promotion.champion else "There is no champion yet."
        )
    if promotion.champion:
        print(f"Robots load: {shown(champion_folder(workspace))}")
    print(f"Seal:        {found.standing}")
    print(f"Report:      {shown(workspace.report)}")


def _run_flow(workspace: Workspace) -> "tuple[Promotion, Assessment]":
    os.environ[FLOW_VARIABLE] = str(os.getpid())
    os.environ["PYTHONUNBUFFERED"] = "1"  # a stage's progress must arrive live through a pipe too
    with prefect_api(workspace) as server:
        for change in bring_up_to_date(workspace):
            print(change, flush=True)
        with loading():  # while the server starts
            from softgate.pipelines.orchestration.flow import build_and_release

        with connected(workspace, server):
            return build_and_release(workspace.root)


@contextmanager
def _details_to_log(workspace: Workspace) -> Iterator[None]:
    """Send the libraries' remarks, and the traceback of anything unforeseen, to a file."""
    log = workspace.log("run")
    log.parent.mkdir(exist_ok=True)
    os.environ.setdefault("MLFLOW_CONFIGURE_LOGGING", "false")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    log.write_bytes(b"")
    # Appending, because a handler that overwrites falls silent once a library has configured logging.
    logging.basicConfig(filename=log, filemode="a", encoding="utf-8", level=logging.WARNING)
    logging.captureWarnings(True)
    try:
        yield
    except SoftgateError:
        raise
    except Exception as error:
        logging.exception("The run failed")
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise SoftgateError(f"The run failed ({cause}). The traceback is in {log}.") from error
