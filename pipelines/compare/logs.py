"""Choosing the logs on which both gates are scored. Sealed and reserved rows are dropped before anything sees them."""

import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.benchmark.cases import excerpts
from softgate.components.benchmark.certification.comparison import Spans, cut_to, spans_of
from softgate.components.benchmark.statistics import spoken
from softgate.components.compare.contestant import Contestant, horizon_s
from softgate.components.compare.logs import Logs, read_named, settings_for, suits
from softgate.components.compare.pair import LETTERS, Pair
from softgate.components.compare.rows import (
    closed_rows,
    fairest,
    files_of,
    open_rows,
    trained_rows,
    within,
)
from softgate.components.degraded.settings import DegradedSettings
from softgate.components.degraded.split import RowRange, ingest_labelled
from softgate.components.logs.episodes import Episode
from softgate.components.logs.folders import GATE_JUDGED, category_of, find_logs, log_name
from softgate.components.logs.ingest.channels import MissingChannelError
from softgate.components.logs.readers.table import listing
from softgate.components.logs.split.ledger import Ledger
from softgate.components.logs.split.rows import origin_of
from softgate.components.logs.split.split_bags import with_split_bags
from softgate.components.logs.store import load_corpus
from softgate.components.twin.fit_file import FitFile
from softgate.edge.errors import InputError
from softgate.edge.model.student import Model
from softgate.pipelines.commands.paths import workspace_around
from softgate.pipelines.compare.records import NamedGate, ledger_in_use
from softgate.pipelines.workspace.paths import Workspace

_MOST_TICKS, _PIECE_TICKS = 1_000_000, 20_000
_WHOLE = ((0, sys.maxsize),)
_FEWEST_S, _FEWEST_HORIZONS = 10.0, 4


@dataclass(frozen=True)
class Asked:
    """The options that name logs, and that say how to read them."""

    paths: Sequence[Path] = ()
    time: str | None = None
    episode: str | None = None


class Choice(NamedTuple):
    contestants: Pair[Contestant]
    trained: Pair[Spans | None]
    notes: list[str]


@dataclass(frozen=True)
class _Reading:
    """The logs as one gate reads them."""

    wanted: Logs
    """Those that may be scored."""
    unsealed: Sequence[Episode]
    """The healthy episodes on which it may be tared."""
    notes: list[str] = field(default_factory=list)


def choose_logs(gates: Pair[NamedGate], workspace: Workspace | None, asked: Asked) -> Choice:
    """The logs that were asked for, or else the fairest of the workspace's."""
    chooser = _Chooser(gates, workspace, asked)
    readings = chooser.read_for_both()
    first, notes = readings.a.wanted, readings.a.notes
    trained = gates.map(
        lambda each: trained_rows(each.build, first.healthy, first.worn_episodes, each.format > 1)
    )
    healthy = first.healthy
    if not asked.paths:
        fewest_s = max(_FEWEST_S, *(_FEWEST_HORIZONS * horizon_s(each.bundle) for each in gates))
        whole = fairest(healthy, trained, fewest_s)
        if (healthy := excerpts(whole, _MOST_TICKS, _PIECE_TICKS)).ticks < whole.ticks:
            notes.append(f"The healthy logs are evenly spaced excerpts of {spoken(whole.duration_s)}.")
    if not healthy.episodes and not first.worn:
        raise InputError(" ".join(["No log is left to score the gates on.", *notes]))
    if workspace and any(map(FitFile.load(workspace.calibration).carries, healthy.episodes)):
        notes.append(
            "Some logs are from before a recalibration that you accepted. They are played as recorded, which counts "
            "against a gate that was built since."
        )
    rows = spans_of(healthy.episodes)

    def contestant(gate: NamedGate, reading: _Reading) -> Contestant:
        own = healthy if reading is readings.a else cut_to(rows, reading.wanted.healthy)
        return Contestant(gate.bundle, Logs(own, reading.wanted.worn), reading.unsealed)

    return Choice(Pair(contestant(gates.a, readings.a), contestant(gates.b, readings.b)), trained, notes)


class _Chooser:
    def __init__(self, gates: Pair[NamedGate], workspace: Workspace | None, asked: Asked) -> None:
        self.gates, self.workspace, self.asked = gates, workspace, asked
        self.today = ledger_in_use(workspace) if workspace else None

    def read_for_both(self) -> Pair[_Reading]:
        first = self._read(self.gates.a.bundle.model, LETTERS.a)
        if suits(first.wanted.healthy, self.gates.b.bundle.model):
            return Pair(first, first)
        readings = Pair(first, self._read(self.gates.b.bundle.model, LETTERS.b))
        held = readings.map(
            lambda each: (
                {_digest(episode) for episode in each.wanted.healthy.episodes},
                [_digest(run.episodes[0]) for run in each.wanted.worn],
            )
        )
        if held.a != held.b:
            raise InputError(
                "The gates take their channels from different files or streams of the logs, so their rows cannot be "
                "matched. Export the logs with all channels in one table, and name those with --logs."
            )
        return readings

    def _read(self, model: Model, letter: str) -> _Reading:
        try:
            return self._named(model) if self.asked.paths else self._usual(model)
        except MissingChannelError as error:
            raise InputError(
                f"{letter} needs a channel that a log lacks. {str(error).partition('. Its columns')[0]}. "
                "Name logs that hold the channels of both gates with --logs."
            ) from None

    def _usual(self, model: Model) -> _Reading:
        if self.workspace is None or self.today is None or not self.workspace.data.is_dir():
            raise InputError("There are no split logs in a workspace's data/. Name some with --logs.")
        logs = self._unsealed(_workspace_logs(self.workspace, self.today, model))
        scored = tuple(each for each in logs.healthy.episodes if category_of(each.source) != GATE_JUDGED)
        return _Reading(logs._replace(healthy=replace(logs.healthy, episodes=scored)), logs.healthy.episodes)

    def _named(self, model: Model) -> _Reading:
        """A log that the workspace has is taken as it is there: with its labels, its mounting and its split."""
        workspace, today, notes = self.workspace, self.today, []
        settings = settings_for(model, workspace.settings.ingest if workspace else None)
        stated = {"time": self.asked.time, "episode": self.asked.episode}
        stated = {key: value for key, value in stated.items() if value}
        settings = settings.model_copy(update=stated | ({"time_unit": None} if self.asked.time else {}))
        root = workspace.root.absolute() if workspace else Path.cwd()
        paths = self.asked.paths
        named = read_named(
            paths, settings, workspace.settings.degraded if workspace else DegradedSettings(), root
        )
        ledger = with_split_bags(today, named.healthy.split_bags) if today else None
        placed = {log.digest for log in (*ledger.logs, *ledger.degraded)} if ledger else set()
        if waiting := self._not_yet_split(named, placed, paths):
            notes.append(
                f"Left out, since the split may yet seal them: {listing(sorted(waiting.values()))}. "
                "`softgate run` splits new logs."
            )
        digests = _digests(named) - waiting.keys()
        whole = _only(named, digests)
        if workspace and today and digests & placed and workspace.data.is_dir():
            own = _only(_workspace_logs(workspace, today, model), placed)
            away = _only(whole, digests - _digests(own))
            healthy = replace(own.healthy, episodes=(*own.healthy.episodes, *away.healthy.episodes))
            whole = Logs(healthy, (*own.worn, *away.worn))
        unsealed = self._unsealed(whole, digests - placed)
        wanted, before = _only(unsealed, digests), _only(_once(whole), digests)
        if dropped := _ticks(before) - _ticks(wanted):
            notes.append(
                f"{spoken(dropped / model.rate_hz)} of these logs are sealed, reserved or beside such rows, and are "
                "left out."
            )
        return _Reading(wanted, unsealed.healthy.episodes, notes)

    def _not_yet_split(self, named: Logs, placed: set[str], paths: Sequence[Path]) -> dict[str, str]:
        """The names, by digest, of the logs in `data/` that have no place. One that is held aside gets none."""
        if self.workspace is None:
            return {}
        root, exempt = self.workspace.root.absolute(), placed | (self.today.held if self.today else set())
        inside = (
            {each.resolve() for each in find_logs([root / "data"])} if any(root.glob("data/*")) else set()
        )
        names = {log_name(each, root) for each in find_logs(paths) if each.resolve() in inside}
        return {
            _digest(each): each.source
            for each in (*named.healthy.episodes, *named.worn_episodes)
            if _digest(each) not in exempt and names.intersection(files_of(each))
        }

    def _unsealed(self, logs: Logs, foreign: Collection[str] = ()) -> Logs:
        """The rows that today's split leaves open, and the `foreign` logs, less whatever any seal in force holds."""
        healthy, worn = _once(logs)
        # Logs that are named in another workspace are under its seal.
        homes = dict.fromkeys(workspace_around(each.resolve() / "log") for each in self.asked.paths)
        present = [self.today, *(ledger_in_use(home) for home in homes if home)]
        past = [each.build.ledger for each in self.gates]
        closed = closed_rows(list(filter(None, present)), filter(None, past), healthy)
        allowed = {**(open_rows(self.today, healthy) if self.today else {}), **dict.fromkeys(foreign, _WHOLE)}
        return Logs(
            cut_to(closed, cut_to(allowed, healthy), inside=False),
            tuple(run for run in worn if within(allowed, run.episodes) and not within(closed, run.episodes)),
        )


def _workspace_logs(workspace: Workspace, ledger: Ledger, model: Model) -> Logs:
    """As the pipeline last ingested them, if the model can take those and no log is missing. Else read anew."""
    with suppress(InputError):
        stored = Logs(load_corpus(workspace.ingested), load_worn_runs(workspace.labelled))
        latest = {log.name: log.digest for log in (*ledger.logs, *ledger.degraded)}
        present = {
            digest for name, digest in latest.items() if (workspace.root / name.split(" + ")[0]).exists()
        }
        if suits(stored.healthy, model) and present <= _digests(stored):
            return stored
    settings, root = workspace.settings, workspace.root
    return Logs(
        *ingest_labelled(workspace.data, settings_for(model, settings.ingest), settings.degraded, root)
    )


def _digest(episode: Episode) -> str:
    return origin_of(episode).digest


def _digests(logs: Logs) -> set[str]:
    return set(map(_digest, (*logs.healthy.episodes, *logs.worn_episodes)))


def _only(logs: Logs, digests: Collection[str]) -> Logs:
    healthy = tuple(each for each in logs.healthy.episodes if _digest(each) in digests)
    worn = tuple(run for run in logs.worn if _digest(run.episodes[0]) in digests)
    return Logs(replace(logs.healthy, episodes=healthy), worn)


def _once(logs: Logs) -> Logs:
    """A file that is there twice counts once."""
    healthy = {RowRange.of([each]): each for each in logs.healthy.episodes}
    worn = {RowRange.of(run.episodes): run for run in logs.worn}
    return Logs(replace(logs.healthy, episodes=tuple(healthy.values())), tuple(worn.values()))


def _ticks(logs: Logs) -> int:
    return logs.healthy.ticks + sum(run.ticks for run in logs.worn)
