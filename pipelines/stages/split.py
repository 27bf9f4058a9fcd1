"""Cuts the logs into training, calibration, validation and sealed parts. It only reads the ledger."""

from dataclasses import replace

from softgate.components.augmentation.recorded import load_worn_runs, save_worn_runs
from softgate.components.degraded.parts import with_known_parts
from softgate.components.degraded.sharing import share_runs
from softgate.components.logs.episodes import walk
from softgate.components.logs.ledger import read_ledger
from softgate.components.logs.placement import place
from softgate.components.logs.store import load_corpus, save_corpus, spool
from softgate.components.twin.calibration import Calibration
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, corpus = workspace.settings, load_corpus(workspace.ingested)
    runs = with_known_parts(load_worn_runs(workspace.labelled), settings.wear, corpus.commands)
    placement = place(corpus, settings.split, read_ledger(workspace.ledger))
    degraded, _ = share_runs(runs, placement.ledger)
    parts = placement.parts
    if accepted := Calibration.load(workspace.calibration).accepted:
        from softgate.components.recalibration.carrying import Carrier  # it loads the simulator

        carrier = Carrier(accepted, parts["train"], workspace.root)
        parts = {
            name: replace(part, episodes=spool(map(carrier, walk(part.episodes)), workspace.artifacts))
            for name, part in parts.items()
        }
        degraded = {
            name: [replace(run, episodes=tuple(map(carrier, run.episodes))) for run in own]
            for name, own in degraded.items()
        }
        print(
            f"Logs from before recalibration {accepted[-1].recalibration} are carried over to the accepted robot."
        )
    for name, part in parts.items():
        save_corpus(part, workspace.part(name))
        save_worn_runs(workspace.degraded(name), degraded[name])
    placement.stock.save(workspace.seal_stock)
    sizes = ", ".join(f"{name} {part.duration_s:.0f} s" for name, part in placement.parts.items())
    print(f"Split by {placement.ledger.method}: {sizes}.")
    if runs:
        print(f"  Degraded runs: {', '.join(f'{name} {len(own)}' for name, own in degraded.items())}.")
    if placement.repeated_s:
        print(f"  {placement.repeated_s:.1f} s that repeat other logs are left out.")
