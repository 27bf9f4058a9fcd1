"""Which logs a trend is drawn from, in what order, and which robot each is of."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby
from pathlib import Path
from typing import NamedTuple

from softgate.components.logs.folders import find_logs, log_name, natural_order
from softgate.components.logs.ingest.mountings import day_of
from softgate.components.logs.readers.bag_parts import group_parts
from softgate.edge.errors import InputError
from softgate.edge.recorder.folder import ALARMS, FIELD, LOG
from softgate.pipelines.trend.dates import days_in
from softgate.pipelines.workspace.paths import Workspace

_RECORDED = re.compile(r"\d{8}_(\d{4}-\d\d-\d\dT\d\d)(\d\d)(\d\d)Z")


class Source(NamedTuple):
    """One run."""

    paths: tuple[Path, ...]
    name: str
    day: str | None
    """By its name or its folder's."""
    recorder: Path | None = None
    """The folder of the recorder that wrote it."""
    at: str = ""
    """When that began it, in ISO 8601."""
    readings: tuple[str, ...] = ()
    """The days that its name could mean, if the names do not settle which."""


def default_paths(workspace: Workspace) -> list[Path]:
    """The workspace's recordings, or else its logs."""
    for folder in (workspace.recordings, workspace.data):
        try:
            find_logs([folder])
        except InputError:
            continue
        return [folder]
    raise InputError(
        "There are no logs in recordings/ or data/. Copy a recorder's folder into recordings/, "
        "or name the logs: `softgate trend PATH...`."
    )


def _source(paths: tuple[Path, ...], name: str) -> Source:
    entry = paths[0].parent if paths[0].name == LOG else paths[0]
    stamp = _RECORDED.match(entry.name)
    if stamp and entry.parent.name in (FIELD, ALARMS):
        at = "{}:{}:{}Z".format(*stamp.groups())
        return Source(paths, name, day_of(at, None), entry.parent.parent, at)
    return Source(paths, name, None)


def _dated(sources: Sequence[Source]) -> Iterator[Source]:
    names = [each.name if each.recorder is None else "" for each in sources]
    for source, days in zip(sources, days_in(names), strict=True):
        yield (
            source._replace(readings=days) if days[1:] else source._replace(day=next(iter(days), source.day))
        )


def doubt_of_dates(sources: Sequence[Source], refuse: bool) -> list[str]:
    """A note, if logs with no other date have names that can be read in several ways.

    Raises:
        InputError: It is to `refuse` them, and they are not in order under every reading.
    """
    doubted = [each for each in sources if each.readings]
    if not (example := next((each for each in doubted if len(set(each.readings)) > 1), None)):
        return []
    note = (
        f"The date in {example.name} could be {' or '.join(sorted(set(example.readings)))}, and no other name "
        "settles it. Write the dates as in 2026-03-14"
    )
    readings = zip(*(each.readings for each in doubted), strict=False)
    if refuse and any(list(days) != sorted(days) for days in readings):
        raise InputError(f"{note}, or name the logs in their order and add `--by run`.")
    return [f"{note}."]


def _in_order(paths: Sequence[Path]) -> Iterator[Path]:
    """As given, except that a shell's `run_1 run_10 run_2` is put right."""
    for _, group in groupby(paths, lambda path: path.parent):
        own = list(group)
        numbered = len({re.sub(r"\d+", "", each.name) for each in own}) == 1 and own == sorted(own)
        yield from sorted(own, key=lambda each: natural_order(each.name)) if numbered else own


def find_sources(paths: Sequence[Path], root: Path) -> list[Source]:
    """Names are relative to `root`. An alarm's log repeats rows of the field logs, so it counts only without them."""
    places: dict[Path, int] = {}
    for path in _in_order(paths):
        for file in sorted(find_logs([path]), key=lambda each: natural_order(each.as_posix())):
            places.setdefault(file.absolute(), len(places))
    runs = sorted(group_parts(list(places)), key=lambda run: places[run[0]])
    sources = list(_dated([_source(run, log_name(run[0], root)) for run in runs]))
    covered = {(each.recorder, each.day) for each in sources if each.recorder and each.paths[0].name != LOG}
    return [each for each in sources if each.paths[0].name != LOG or (each.recorder, each.day) not in covered]


def by_robot(sources: Sequence[Source], root: Path) -> dict[str, list[Source]]:
    """Recorders that wrote on several of the same days are on different robots. Otherwise all is one robot's."""
    days: dict[Path | None, set[str | None]] = defaultdict(set)
    for each in sources:
        days[each.recorder].add(each.day)
    recorded = [own - {None} for recorder, own in days.items() if recorder]
    if all(len(one & other) < 2 for one, other in combinations(recorded, 2)):
        return {"": list(sources)}
    return {
        log_name(recorder, root) if recorder else "other logs": [s for s in sources if s.recorder == recorder]
        for recorder in days
    }
