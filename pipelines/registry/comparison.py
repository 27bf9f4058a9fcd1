"""Comparing the candidate with the champion on today's unsealed logs. It takes no look at the seal.

Both have trained on most of those logs, so on each log a gate is represented by the fold that held it out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.augmentation.samples import draw_ramps
from softgate.components.benchmark.cases import excerpts
from softgate.components.benchmark.certification.comparison import Figure, PairedRun, Spans, compare, cut_to
from softgate.components.benchmark.certification.sensitivity import (
    Probe,
    misses_what_was_found,
    same_channels,
)
from softgate.components.benchmark.held_out import HeldOut
from softgate.components.benchmark.replay import Replay, replay
from softgate.components.benchmark.tares import tared
from softgate.components.field.screen import Screen, logs_of
from softgate.components.logs.split.ledger import Ledger, read_ledger
from softgate.components.logs.store import load_corpus
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate
from softgate.pipelines.artifacts.augmenter import augmenter_of
from softgate.pipelines.artifacts.folds import FoldGates, cross_validation
from softgate.pipelines.registry.history import History
from softgate.pipelines.registry.local_versions import (
    LocalVersion,
    bundle_of,
    is_of_another_robot,
    kept_release,
)
from softgate.pipelines.workspace.candidate import Candidate
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release

_MOST_TICKS, _PIECE_TICKS = 1_000_000, 20_000  # of each fold
_WORN_RUNS = 24


def first_gate(workspace: Workspace, champion: Release) -> Release:
    """The first champion of this healthy reference, or the last that a person promoted. It stops losses adding up."""
    history, first = History.load(workspace), champion
    chosen = {move.champion for move in history.changes if move.kind == "promoted" and move.origin != "run"}
    for earlier in reversed(history.line):
        if is_of_another_robot(workspace, earlier):
            break
        if (first := earlier) in chosen:
            break
    return first


def _on_recorded_faults(workspace: Workspace, bundle: Bundle) -> Iterator[tuple[str, Replay]]:
    """Replay the unsealed labelled runs, and the logs that are held aside."""
    gate = Gate(bundle, recalibrate=False)
    for run in load_worn_runs(workspace.degraded("train")):
        gate.acknowledge()
        yield run.episodes[0].source, replay(gate, run.episodes)
    if (ledger := read_ledger(workspace.ledger)) and ledger.held:
        screen = Screen(bundle, corpus := load_corpus(workspace.ingested))
        yield from ((log[0].source, screen.replay(log)) for log in logs_of(corpus, ledger.held))


def lost_sensitivity(workspace: Workspace, new: Bundle, champion: Release) -> str | None:
    """How `new` is less sensitive than earlier champions, if it is. Only a person may then promote it."""
    rivals = {}
    for release in dict.fromkeys([champion, first_gate(workspace, champion)]):
        name = f"version {release.version}"
        try:
            rivals[name] = old = bundle_of(workspace, release)
        except InputError:
            return f"The files of {name} cannot be read, so its sensitivity cannot be compared."
        if not same_channels(old, new):
            return f"Its channels or rate differ from those of {name}, so its sensitivity cannot be compared."
    ours = list(_on_recorded_faults(workspace, new))
    for name, old in rivals.items():
        for (source, own), (_, theirs) in zip(ours, _on_recorded_faults(workspace, old), strict=True):
            if misses_what_was_found(own, theirs):
                when = "never does" if own.first_alarm_s is None else f"takes {own.first_alarm_s:.0f} s"
                return (
                    f"It is less sensitive than {name}, which raises the alarm on {source} after "
                    f"{theirs.first_alarm_s:.0f} s. The new gate {when}."
                )
    reference = load_corpus(workspace.subset("reference"))
    healthy = reference if reference.episodes else load_corpus(workspace.subset("train"))
    probe, others = Probe(new, healthy), list(rivals.values())
    for name, loss in zip(rivals, probe.losses(new, others), strict=True):
        if loss.matters:
            return (
                f"It is less sensitive than {name}: a change must be {loss.overall:.1f} times as large for it to find, "
                f"and in {loss.sensor} {loss.worst:.1f} times. Make sure that the later logs are of a healthy robot."
            )
    for name, worn in zip(rivals, probe.wear_losses(new, others, augmenter_of(workspace)), strict=True):
        if worn and worn.matters:
            return (
                f"It is less sensitive than {name}: it finds {worn.fault} only at {abs(worn.own):.0%} of its limit, "
                f"where that one needs {abs(worn.other):.0%}. Inspect that part, as the later logs may hold its wear."
            )
    return None


@dataclass(frozen=True)
class Comparison:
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


def _paired_runs(
    workspace: Workspace, new: Bundle, old: Bundle, kept: LocalVersion | None, ledger: Ledger | None
) -> Iterator[PairedRun]:
    """Both gates on logs that neither has seen. With no `ledger`, all of today's training logs count as seen."""
    training, today = load_corpus(workspace.subset("train")), read_ledger(workspace.ledger)
    old_folds = FoldGates.load(kept.folds, old) if kept and kept.folds.exists() else None
    theirs = list(zip(old_folds.bundles, old_folds.spans, strict=True)) if old_folds else []
    learned = _learned(ledger or today, today, bool(theirs)) if today else {}
    folds = cross_validation(workspace, FoldGates.load(workspace.folds("thresholds"), new))
    vouched = tared(
        new.model, load_corpus(workspace.subset("validation")), training.mountings, workspace.root
    )
    rng, augmenter = np.random.default_rng(workspace.settings.seed), augmenter_of(workspace)
    held_out = [*folds, HeldOut(Gate(new, recalibrate=False), training, vouched)]
    for index, own in enumerate(held_out):
        logs, unseen = excerpts(own.logs, _MOST_TICKS, _PIECE_TICKS), dict(learned)
        for _, spans in theirs:
            unseen |= {digest: [*unseen.get(digest, ()), *rows] for digest, rows in spans.items()}
        # On logs that are new to the champion, compare a fold with a fold: each has had less data than its gate.
        rival = theirs[index % len(theirs)][0] if theirs and index < len(folds) else old
        opponents = [*((each, spans, True) for each, spans in theirs), (rival, unseen, False)]
        for bundle, spans, inside in opponents:
            healthy = cut_to(spans, logs, inside)
            worn = [
                run
                for run in own.worn
                if cut_to(spans, replace(logs, episodes=run.episodes), inside).ticks == run.ticks
            ]
            if healthy.episodes:
                share = healthy.ticks / sum(min(each.logs.ticks, _MOST_TICKS) for each in held_out)
                drawn = draw_ramps(
                    augmenter, healthy, round(_WORN_RUNS * share) * bool(new.model.faults), rng, share=share
                )
                known = healthy.mountings if old.model.zero == new.model.zero else ()
                views = healthy, tared(bundle.model, healthy, known, workspace.root)
                yield PairedRun((own.gate, Gate(bundle, recalibrate=False)), views, chain(worn, drawn))


def compare_with_champion(workspace: Workspace, candidate: Candidate, champion: Release | None) -> Comparison:
    if champion is None:
        return Comparison(True, "")
    name, new = f"version {champion.version}", candidate.bundle
    if champion.digest == new.digest:
        return Comparison(True, f"It is the bundle of {name}, with a new certificate.")
    if is_of_another_robot(workspace, champion):
        return Comparison(True, f"The robot that counts as healthy has changed since {name}.")
    try:
        old = bundle_of(workspace, champion)
    except InputError:
        return Comparison(False, f"The files of {name} cannot be read, so the two cannot be compared.")
    if not same_channels(old, new):
        return Comparison(
            False, f"Its channels or rate differ from those of {name}, so the two cannot be compared."
        )

    kept = kept_release(workspace, champion)
    if not (
        pairs := list(_paired_runs(workspace, new, old, kept, read_ledger(kept.ledger) if kept else None))
    ):
        return Comparison(False, f"Every unsealed log has trained {name}, so the two cannot be compared.")
    comparison = decide(tuple(compare(pairs, workspace.settings.release)), candidate.verdict, champion)
    if comparison.won and (loss := lost_sensitivity(workspace, new, champion)):
        return Comparison(False, loss, comparison.figures)
    return comparison


def decide(figures: tuple[Figure, ...], verdict: str, champion: Release) -> Comparison:
    """Between equals the newer wins, since it has seen more of the robot."""
    name = f"version {champion.version}"
    if any(figure.champion_fails for figure in figures):
        return Comparison(True, f"On today's logs, {name} breaks a release limit.", figures)
    if worse := [figure.detail for figure in figures if figure.standing == "worse"]:
        return Comparison(False, " ".join([f"It is worse than {name} on the same logs.", *worse]), figures)
    if better := [figure.detail for figure in figures if figure.standing == "better"]:
        return Comparison(True, " ".join([f"It is better than {name} on the same logs.", *better]), figures)
    if (verdict, champion.verdict) == ("provisional", "certified"):
        return Comparison(
            False, f"It is provisional, and no better than {name}, which is certified.", figures
        )
    return Comparison(True, f"It is level with {name} on the same logs.", figures)
