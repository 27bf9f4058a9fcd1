"""Sensitivity that a champion has shown is never given up without a person's word."""

from collections.abc import Iterator

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.benchmark.replay import Replay, replay
from softgate.components.benchmark.sensitivity import Probe, misses_what_was_found, same_channels
from softgate.components.field.screening import Screen, logs_of
from softgate.components.logs.ledger import read_ledger
from softgate.components.logs.store import load_corpus
from softgate.edge.bundle import Bundle
from softgate.edge.errors import InputError
from softgate.edge.gate import Gate
from softgate.pipelines.registry.moves import History
from softgate.pipelines.registry.releases import Release
from softgate.pipelines.registry.shelf import bundle_of, is_of_another_robot
from softgate.pipelines.workspace import Workspace


def first_gate(workspace: Workspace, champion: Release) -> Release:
    """The first champion of this healthy reference, or the last that a person promoted: so losses cannot add up."""
    history, first = History.load(workspace), champion
    chosen = {move.champion for move in history.changes if move.kind == "promoted" and move.origin != "run"}
    for earlier in reversed(history.line):
        if is_of_another_robot(workspace, earlier):
            break
        if (first := earlier) in chosen:
            break
    return first


def _on_recorded_faults(workspace: Workspace, bundle: Bundle) -> Iterator[tuple[str, Replay]]:
    """The open labelled runs, and the logs that are held aside."""
    gate = Gate(bundle, recalibrate=False)
    for run in load_worn_runs(workspace.degraded("train")):
        gate.acknowledge()
        yield run.episodes[0].source, replay(gate, run.episodes)
    if (ledger := read_ledger(workspace.ledger)) and ledger.held:
        screen = Screen(bundle, corpus := load_corpus(workspace.ingested))
        yield from ((log[0].source, screen.replay(log)) for log in logs_of(corpus, ledger.held))


def lost_sensitivity(workspace: Workspace, new: Bundle, champion: Release) -> str | None:
    """Why `new` must wait for a person, if it must."""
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
                when = "never" if own.first_alarm_s is None else f"after {own.first_alarm_s:.0f} s"
                return (
                    f"It is less sensitive than {name}, which raises the alarm on {source} after "
                    f"{theirs.first_alarm_s:.0f} s. It does so {when}."
                )
    reference = load_corpus(workspace.part("reference"))
    healthy = reference if reference.episodes else load_corpus(workspace.part("train"))
    for name, loss in zip(rivals, Probe(new, healthy).losses(new, list(rivals.values())), strict=True):
        if loss.matters:
            return (
                f"It is less sensitive than {name}: a change must be {loss.overall:.1f} times as large for it to find, "
                f"and in {loss.sensor} {loss.worst:.1f} times. Make sure that the later logs are of a healthy robot."
            )
    return None
