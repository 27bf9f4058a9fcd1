"""The Parquet files of a LeRobot dataset, v2 or v3. They are told by their columns, so one reads the same anywhere.

A column is named `observation.state[0]`. Where `meta/info.json` names the elements, a pattern may also spell it
`observation.state.elbow`.
"""

import json
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from softgate.components.logs.folders import DESCRIPTION, description_of
from softgate.components.logs.readers import parquet
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.table import Contents, Table, listing, numbered_apart

FORMAT = "LeRobot dataset"

_EPISODE = "episode_index"
_COUNTERS = (_EPISODE, "frame_index", "index", "task_index")


def matches(file: LogFile) -> bool:
    if not parquet.matches(file):
        return False
    from pyarrow.parquet import read_schema

    with file.refusing_damage(parquet.FORMAT), file.path.open("rb") as source:
        return {_EPISODE, "frame_index", "timestamp"} <= set(read_schema(source).names)


def read(file: LogFile) -> Contents:
    contents = parquet.read(file)
    (table,) = contents.tables
    # A counter may be stored as a list of one.
    episodes = table.numbers(_EPISODE if _EPISODE in table.names else f"{_EPISODE}[0]")
    kept = [
        name for name in table.names if name.removesuffix("[0]") not in _COUNTERS or name in file.patterns
    ]
    table = replace(table.keeping(kept), trials=tuple((np.flatnonzero(np.diff(episodes)) + 1).tolist()))
    notes = list(contents.notes)
    for feature, elements in _element_names(table).items():
        spelled = {f"{feature}[{k}]": f"{feature}.{element}" for k, element in enumerate(elements)}
        if _asks_by_name(file, spelled):
            table = table.renamed(spelled)
        else:
            notes.append(f"{feature}[0] and on may also be chosen as {listing(list(spelled.values()))}")
    return Contents([table], notes)


def _asks_by_name(file: LogFile, spelled: dict[str, str]) -> bool:
    """Whether a pattern fits only the second spelling."""

    def fits(pattern: str, names: list[str]) -> bool:
        return any(fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]")) for name in names)

    return any(fits(each, [*spelled.values()]) and not fits(each, [*spelled]) for each in file.patterns)


def _element_names(table: Table) -> dict[str, list[str]]:
    """For each feature whose description gives as many names as it has columns."""
    if (path := description_of(table.file.path)) is None:
        return {}
    named = {}
    with replace(table.file, name=f"The {DESCRIPTION} of {table.name}").refusing_damage("description"):
        for feature, described in json.loads(path.read_bytes()).get("features", {}).items():
            names = described.get("names") or []
            if isinstance(names, dict):  # grouped, as {"motors": [...]}
                names = [
                    each for key, own in names.items() for each in (own if isinstance(own, list) else [key])
                ]
            elif len(names) == 1 and isinstance(names[0], list):
                names = names[0]
            if names and len(names) == sum(name.startswith(f"{feature}[") for name in table.names):
                named[feature] = numbered_apart(list(map(str, names)))
    return named
