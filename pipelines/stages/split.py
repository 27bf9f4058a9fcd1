"""Split the logs into the training, validation (vouched) and sealed sets. It only reads `splits.json`."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from softgate.components.augmentation.recorded import load_worn_runs, save_worn_runs
from softgate.components.degraded.parts import with_known_parts
from softgate.components.degraded.split import share_runs
from softgate.components.logs.episodes import Episode, walk
from softgate.components.logs.ingest.mountings import AS_TARED
from softgate.components.logs.split.align_poses import aligned, mounting_offsets
from softgate.components.logs.split.assign import place
from softgate.components.logs.split.ledger import SUBSETS, read_ledger
from softgate.components.logs.split.references import as_the_model_sees, with_references
from softgate.components.logs.store import load_corpus, save_corpus, spool
from softgate.components.twin.fit_file import FitFile
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    settings, corpus = workspace.settings, load_corpus(workspace.ingested)
    runs = with_known_parts(load_worn_runs(workspace.labelled), settings.wear, corpus.steered)
    placement = place(corpus, settings.split, read_ledger(workspace.ledger))
    shared, _ = share_runs(runs, placement.ledger)
    sets, degraded = placement.subsets, {name: shared[name] for name in ("train", "sealed")}

    def apply(change: Callable[[Episode], Episode]) -> None:
        for name, subset in sets.items():
            sets[name] = replace(
                subset, episodes=spool(map(change, walk(subset.episodes)), workspace.artifacts)
            )
        for name, own in degraded.items():
            degraded[name] = [replace(run, episodes=tuple(map(change, run.episodes))) for run in own]

    if rotations := with_references(sets["train"]):
        sets.update({name: replace(subset, rotations=rotations) for name, subset in sets.items()})
        apply(partial(as_the_model_sees, corpus=sets["train"]))
    changes: list[Callable[[Episode], Episode]] = []
    if offsets := mounting_offsets(sets):
        changes.append(partial(aligned, offsets=offsets, corpus=corpus))
        print(f"Mountings tared to match {sets['train'].frame or 'the first'}: {len(offsets)}.")
    if accepted := FitFile.load(workspace.calibration).accepted:
        from softgate.components.recalibration.carry_over import Carrier

        changes.append(Carrier(accepted, sets["train"], workspace.root))
        print(
            f"Logs from before recalibration {accepted[-1].recalibration} are carried over to the accepted robot."
        )
    for change in changes:
        apply(change)
    for name, subset in sets.items():
        save_corpus(subset, workspace.subset(name))
    for name, own in degraded.items():
        save_worn_runs(workspace.degraded(name), own)
    # An earlier release wrote these, and DVC leaves what is no longer an output.
    for stale in (workspace.subset("calibration"), *map(workspace.degraded, ("calibration", "validation"))):
        shutil.rmtree(stale, ignore_errors=True)
    placement.stock.save(workspace.seal_stock)
    sizes = ", ".join(
        f"{name} {sets[name].duration_s:.0f} s"
        for name in SUBSETS
        if name != "validation" or sets[name].episodes
    )
    print(f"Split by {placement.ledger.method}: {sizes}.")
    if runs:
        print(f"  Degraded runs: {', '.join(f'{name} {len(own)}' for name, own in degraded.items())}.")
    unknown = {each.mounting for run in runs for each in run.episodes} - set(corpus.mountings)
    if corpus.poses and (untared := sorted(each for each in unknown if not each.endswith(AS_TARED))):
        print(
            f"  Warning: the degraded runs of {', '.join(each or 'data/' for each in untared)} cannot be tared. "
            "If the robot was re-mounted for them, add a healthy log of the same mounting."
        )
    if placement.repeated_s:
        print(f"  {placement.repeated_s:.1f} s that repeat other logs are left out.")
