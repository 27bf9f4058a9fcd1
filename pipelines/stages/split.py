"""Cuts the logs into training, calibration, validation and sealed parts. It only reads the ledger."""

from softgate.components.augmentation.recorded import save_worn_runs
from softgate.components.logs.ledger import read_ledger
from softgate.components.logs.placement import place
from softgate.components.logs.store import load_corpus, save_corpus
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    placement = place(
        load_corpus(workspace.ingested), workspace.settings.split, read_ledger(workspace.ledger)
    )
    for name, part in placement.parts.items():
        save_corpus(part, workspace.part(name))
        save_worn_runs(workspace.degraded(name), ())
    placement.stock.save(workspace.seal_stock)
    sizes = ", ".join(f"{name} {part.duration_s:.0f} s" for name, part in placement.parts.items())
    print(f"Split by {placement.ledger.method}: {sizes}.")
    if placement.repeated_s:
        print(f"  {placement.repeated_s:.1f} s that repeat other logs are left out.")
