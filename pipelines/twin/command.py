"""`softgate twin check`"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import asdict, replace
from pathlib import Path

from softgate.components.logs.episodes import Corpus
from softgate.components.logs.store import load_corpus
from softgate.components.recalibration.cost import cost_of
from softgate.components.recalibration.simulators import load_simulator, name_of, source_of
from softgate.components.report.twin_check.page import render_twin_check
from softgate.components.report.twin_check.words import Trial, describe
from softgate.components.twin.check import compare_with_logs, judge
from softgate.components.twin.guard import guarded
from softgate.components.twin.interface import Floats, Twin
from softgate.components.twin.loading.wear_check import with_wear_checked
from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError
from softgate.pipelines.artifacts.twin import named_twin, stated_wear
from softgate.pipelines.commands.arguments import check_page
from softgate.pipelines.commands.paths import current_workspace, shown
from softgate.pipelines.orchestration.launch import details_to_log, serving
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.interrupts import interruptibly
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.run_lock import only_run

_PAGE = "twin.html"


def check(as_json: bool, page: Path | None) -> None:
    if page:
        check_page(page)
    workspace = current_workspace(announced=not as_json)
    if not (workspace.settings.twin_named or workspace.settings.recalibrate.simulator):
        raise InputError(
            'params.yaml names no twin. Name your simulator as twin.simulator, such as "sim.py:MyTwin", or describe '
            "a MuJoCo model under twin.mjcf."
        )
    remarks = sys.stderr if as_json else sys.stdout
    with _printing_aside() if as_json else nullcontext():
        _split_if_needed(workspace)
        trial = try_twin(workspace, load_corpus(workspace.subset("train")))
    page = page or workspace.reports / _PAGE
    write_text(page, render_twin_check(trial))
    if as_json:
        facts = {"twin": trial.name, "recalibration": trial.recalibration, "parameters": trial.values}
        cost = asdict(trial.cost) if trial.cost else None
        print(json.dumps({**facts, **trial.check.model_dump(), "cost": cost}, indent=2, allow_nan=False))
    else:
        print(describe(trial) + "\n")
    print(f"Wrote {shown(page)}", file=remarks)


@contextmanager
def _printing_aside() -> Iterator[None]:
    """Send to standard error what the stages' processes print, and the user's module as it loads."""
    sys.stdout.flush()
    saved = os.dup(1)
    try:
        os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _split_if_needed(workspace: Workspace) -> None:
    if all(dvc_repo.is_current(workspace, stage) for stage in ("ingest", "split")):
        return

    def work() -> None:
        with serving(workspace, "softgate.pipelines.twin.flow") as module:
            module.split_logs(workspace.root)

    with only_run(workspace), details_to_log(workspace, "twin"):
        interruptibly(work)
    print()


def try_twin(workspace: Workspace, logs: Corpus) -> Trial:
    """The twin with the parameters that a run would use, or else the simulator that only recalibration uses."""
    settings = workspace.settings.recalibrate
    source = source_of(settings.simulator, workspace.settings.twin_named)
    assert source is not None

    def tried(name: str, twin: Twin, theta: Floats, recalibration: int | None = None) -> Trial:
        comparison = compare_with_logs(twin, logs, theta)
        values = dict(zip(twin.parameters, theta.tolist(), strict=True))
        check = with_wear_checked(judge(comparison), twin, theta, logs, stated_wear(workspace, twin))
        return Trial(name, twin, values, recalibration, comparison, check, is_twin=bool(fitted))

    if fitted := named_twin(workspace):
        number = fitted.fit.recalibration if fitted.fit else None
        trial = tried(fitted.name, fitted.twin, fitted.typical, number)
        if fitted.fit and not trial.check.fits:
            guessed = tried(fitted.name, fitted.twin, replace(fitted, fit=None).typical)
            trial = guessed if guessed.check.fits else trial
        if name_of(source) != fitted.name:
            return trial
    else:
        simulator, name = load_simulator(source, settings.parameters, logs, workspace.root), name_of(source)
        twin = guarded(simulator.twin, settings.timeout_s, gaps=True)
        trial = tried(name if isinstance(name, str) else " ".join(name), twin, simulator.guess)
    commands = trial.comparison.stretches[0].commands
    return replace(trial, cost=cost_of(trial.twin, list(trial.values.values()), commands, settings))
