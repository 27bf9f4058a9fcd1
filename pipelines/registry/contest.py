"""The candidate against the champion, on today's open logs. It takes no look at the seal.

Both have learned from most of those logs, so on each of them a gate is stood in for by the fold that held it out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from softgate.components.augmentation.drawing import draw_ramps
from softgate.components.benchmark.comparison import Bout, Figure, Spans, compare, within
from softgate.components.benchmark.excerpts import excerpts
from softgate.components.benchmark.held_out import HeldOut
from softgate.components.benchmark.sensitivity import same_channels
from softgate.components.field.remounting import tared
from softgate.components.logs.ledger import Ledger, read_ledger
from softgate.components.logs.store import load_corpus
from softgate.edge.bundle import Bundle
from softgate.edge.errors import InputError
from softgate.edge.gate import Gate
from softgate.pipelines.augmenting import augmenter_of
from softgate.pipelines.folds import FoldGates, cross_validation
from softgate.pipelines.registry.candidate import Candidate
from softgate.pipelines.registry.releases import Release
from softgate.pipelines.registry.sensitivity import lost_sensitivity
from softgate.pipelines.registry.shelf import Kept, bundle_of, is_of_another_robot, kept_release
from softgate.pipelines.workspace import Workspace

_MOST_TICKS, _PIECE_TICKS = 1_000_000, 20_000  # of each fold
_WORN_RUNS = 24


@dataclass(frozen=True)
class Contest:
    won: bool
    finding: str
    figures: tuple[Figure, ...] = ()


def _learned(then: Ledger, today: Ledger, cross_fitted: bool) -> Spans:
    """The rows that the champion has learned from, also where a log has since been edited or extended."""
    learned: dict[str, list[tuple[int, int]]] = {}
    lengths = {log.name: log.spans[-1][1] for log in then.logs if log.spans}
    for log in (*then.logs, *then.degraded):
        # A champion with no folds is of format 1, and did not learn from what its ledger calls validation.
        used = (
            span[:2]
            for span in log.spans
            if log.place_of(span[2]) == "train" and (cross_fitted or span[2] != "validation")
        )
        learned.setdefault(log.digest, []).extend(used)
    return {log.digest: [(0, lengths[log.name])] for log in today.logs if log.name in lengths} | learned


def _bouts(
    workspace: Workspace, new: Bundle, old: Bundle, kept: Kept | None, ledger: Ledger | None
) -> Iterator[Bout]:
    """A champion whose `ledger` is lost may have learned from all that today's gives to training."""
    training, today = load_corpus(workspace.part("train")), read_ledger(workspace.ledger)
    stand_ins = FoldGates.load(kept.folds, old) if kept and kept.folds.exists() else None
    theirs = list(zip(stand_ins.bundles, stand_ins.spans, strict=True)) if stand_ins else []
    learned = _learned(ledger or today, today, bool(theirs)) if today else {}
    folds = cross_validation(workspace, FoldGates.load(workspace.folds("thresholds"), new))
    vouched = tared(new.model, load_corpus(workspace.part("validation")), training.mountings, workspace.root)
    rng, augmenter = np.random.default_rng(workspace.settings.seed), augmenter_of(workspace)
    held_out = [*folds, HeldOut(Gate(new, recalibrate=False), training, vouched)]
    for index, own in enumerate(held_out):
        logs, unseen = excerpts(own.logs, _MOST_TICKS, _PIECE_TICKS), dict(learned)
        for _, spans in theirs:
            unseen |= {digest: [*unseen.get(digest, ()), *rows] for digest, rows in spans.items()}
        # On logs that are new to it, a fold meets a fold, since each has learned from less than its gate has.
        rival = theirs[index % len(theirs)][0] if theirs and index < len(folds) else old
        for bundle, spans, inside in [
            *((each, spans, True) for each, spans in theirs),
            (rival, unseen, False),
        ]:
            healthy = within(spans, logs, inside)
            worn = [
                run
                for run in own.worn
                if within(spans, replace(logs, episodes=run.episodes), inside).ticks == run.ticks
            ]
            if healthy.episodes:
                share = healthy.ticks / sum(min(each.logs.ticks, _MOST_TICKS) for each in held_out)
                drawn = draw_ramps(
                    augmenter, healthy, round(_WORN_RUNS * share) * bool(new.model.faults), rng
                )
                known = healthy.mountings if old.model.zero == new.model.zero else ()
                views = healthy, tared(bundle.model, healthy, known, workspace.root)
                yield Bout((own.gate, Gate(bundle, recalibrate=False)), views, chain(worn, drawn))


def hold_contest(workspace: Workspace, candidate: Candidate, champion: Release | None) -> Contest:
    if champion is None:
        return Contest(True, "")
    name, new = f"version {champion.version}", candidate.bundle
    if champion.digest == new.digest:
        return Contest(True, f"It is the bundle of {name}, with a new certificate.")
    if is_of_another_robot(workspace, champion):
        return Contest(True, f"The robot that counts as healthy has changed since {name}.")
    try:
        old = bundle_of(workspace, champion)
    except InputError:
        return Contest(False, f"The files of {name} cannot be read, so the two cannot be compared.")
    if not same_channels(old, new):
        return Contest(
            False, f"Its channels or rate differ from those of {name}, so the two cannot be compared."
        )

    kept = kept_release(workspace, champion)
    if not (bouts := list(_bouts(workspace, new, old, kept, read_ledger(kept.ledger) if kept else None))):
        return Contest(False, f"All of the open logs have trained {name}, so the two cannot be compared.")
    contest = decide(tuple(compare(bouts, workspace.settings.release)), candidate.verdict, champion)
    if contest.won and (loss := lost_sensitivity(workspace, new, champion)):
        return Contest(False, loss, contest.figures)
    return contest


def decide(figures: tuple[Figure, ...], verdict: str, champion: Release) -> Contest:
    """Between equals the newer wins, since it has seen more of the robot."""
    name = f"version {champion.version}"
    if any(figure.champion_fails for figure in figures):
        return Contest(True, f"On today's logs, {name} breaks a release limit.", figures)
    if worse := [figure.detail for figure in figures if figure.standing == "worse"]:
        return Contest(False, " ".join([f"It is worse than {name} on the same logs.", *worse]), figures)
    if better := [figure.detail for figure in figures if figure.standing == "better"]:
        return Contest(True, " ".join([f"It is better than {name} on the same logs.", *better]), figures)
    if (verdict, champion.verdict) == ("provisional", "certified"):
        return Contest(False, f"It is provisional, and no better than {name}, which is certified.", figures)
    return Contest(True, f"It is level with {name} on the same logs.", figures)
