"""The candidate against the champion, on today's validation logs. It takes no look at the seal."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from softgate.components.augmentation.drawing import draw_ramps
from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.benchmark.comparison import Figure, compare, unseen_by
from softgate.components.field.remounting import tared
from softgate.components.logs.ledger import read_ledger
from softgate.components.logs.store import load_corpus
from softgate.components.twin.calibration import Calibration
from softgate.edge.bundle import Bundle
from softgate.edge.errors import InputError
from softgate.edge.gate import Gate
from softgate.pipelines.augmenting import augmenter_of
from softgate.pipelines.registry.candidate import Candidate
from softgate.pipelines.registry.releases import Release
from softgate.pipelines.registry.shelf import kept_release
from softgate.pipelines.workspace import Workspace

_WORN_RUNS = 24


@dataclass(frozen=True)
class Contest:
    won: bool
    finding: str
    figures: tuple[Figure, ...] = ()


def hold_contest(workspace: Workspace, candidate: Candidate, champion: Release | None) -> Contest:
    if champion is None:
        return Contest(True, "")
    name, new = f"version {champion.version}", candidate.bundle
    if champion.digest == new.digest:
        return Contest(True, f"It is the bundle of {name}, with a new certificate.")
    kept = kept_release(workspace, champion)
    try:
        old = Bundle.load(kept.files if kept else workspace.releases / champion.folder_name)
    except InputError:
        return Contest(True, f"The files of {name} cannot be read, so the two were not compared.")
    if (old.sensors, old.commands, old.rate_hz) != (new.sensors, new.commands, new.rate_hz):
        return Contest(
            True, f"Its channels or rate differ from those of {name}, so the two were not compared."
        )

    # Places in the split never move, but splits.json can be deleted and cut afresh.
    healthy, ledger = load_corpus(workspace.part("validation")), read_ledger(kept.ledger) if kept else None
    healthy = unseen_by(ledger, healthy) if ledger else healthy
    if not healthy.ticks:
        return Contest(True, f"All of the validation logs have trained {name}, so the two were not compared.")
    recorded = [
        run
        for run in load_worn_runs(workspace.degraded("validation"))
        if not ledger or unseen_by(ledger, replace(healthy, episodes=run.episodes)).ticks == run.ticks
    ]
    rng, settings = np.random.default_rng(workspace.settings.seed), workspace.settings
    drawn = draw_ramps(augmenter_of(workspace), healthy, _WORN_RUNS, rng) if new.model.faults else ()
    gates = Gate(new, recalibrate=False), Gate(old, recalibrate=False)
    views = tared(new.model, healthy, workspace.root), tared(old.model, healthy, workspace.root)
    figures = tuple(compare(gates, views, chain(recorded, drawn), settings.release))

    accepted = Calibration.load(workspace.calibration).accepted
    replaced = ledger and (today := read_ledger(workspace.ledger)) and today.reference != ledger.reference
    if replaced or (kept and Calibration.load(kept.calibration).accepted != accepted):
        return Contest(True, f"The robot that counts as healthy has changed since {name}.", figures)
    return decide(figures, candidate.verdict, champion)


def decide(figures: tuple[Figure, ...], verdict: str, champion: Release) -> Contest:
    """Between equals the newer wins, since it has seen more of the robot."""
    name = f"version {champion.version}"
    if any(figure.champion_fails for figure in figures):
        return Contest(True, f"On today's validation logs, {name} breaks a release limit.", figures)
    if worse := [figure.detail for figure in figures if figure.standing == "worse"]:
        return Contest(False, " ".join([f"It is worse than {name} on the same logs.", *worse]), figures)
    if better := [figure.detail for figure in figures if figure.standing == "better"]:
        return Contest(True, " ".join([f"It is better than {name} on the same logs.", *better]), figures)
    if (verdict, champion.verdict) == ("provisional", "certified"):
        return Contest(False, f"It is provisional, and no better than {name}, which is certified.", figures)
    return Contest(True, f"It is level with {name} on the same logs.", figures)
