"""Retiring a seal: its runs join training, and the reserve becomes the next one."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.degraded.split import record_in_use
from softgate.components.logs.split.ledger import SealStock, read_ledger, write_ledger
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.sealing.status import look_ledger
from softgate.pipelines.workspace.paths import Workspace


def keep_places_in_use(workspace: Workspace) -> int:
    """Record the logs that `dvc repro` has split, where it put them, and return their number.

    It may have trained on them, so they must have their places before a new seal looks for fresh runs.
    """

    def runs_in(*names: str) -> list[WornRun]:
        folders = filter(Path.exists, map(workspace.degraded, names))
        return [run for folder in folders for run in load_worn_runs(folder)]

    # An earlier release's split has calibration and validation too.
    opened = runs_in("train", "calibration", "validation")
    record_in_use({"train": opened, "sealed": runs_in("sealed")}, workspace.ledger)
    ledger, stock = read_ledger(workspace.ledger), SealStock.load(workspace.seal_stock)
    if ledger is None or stock is None or (kept := ledger.adopting(stock.unrecorded)) == ledger:
        return 0
    write_ledger(kept, workspace.ledger)
    return len(kept.logs) - len(ledger.logs)


def rotate_if_due(workspace: Workspace, now: datetime, bundle_is_current: Callable[[], bool]) -> int | None:
    """Hand a used-up seal's runs to training, and return its number.

    That waits until there is a new bundle to score, so a run with nothing changed still builds nothing.
    """
    ledger, looks = read_ledger(workspace.ledger), look_ledger(workspace)
    if ledger is None:
        if looks.path.exists():
            raise InputError(
                f"{workspace.ledger} is missing, and a new split would seal logs that models have trained on. "
                f"Restore it from version control, or delete {workspace.looks.name}/ too to accept that."
            )
        return None
    seal = looks.seal(ledger.seal)
    if not seal.is_spent(workspace.settings.seal, now):
        return None
    if not seal.retired and bundle_is_current() and seal.has_seen(Bundle.load(workspace.bundle).digest):
        return None
    # In this order, a run that ends between the two leaves a closed seal, which the next run hands over.
    looks.retire(ledger.seal, now)
    write_ledger(ledger.rotated(max((look.sealed_s for look in seal.looks), default=0.0)), workspace.ledger)
    return ledger.seal
