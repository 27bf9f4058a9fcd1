"""Which files belong to one run, when each holds only some of the channels."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import combinations
from pathlib import Path

from softgate.components.logs.finding import log_name
from softgate.components.logs.readers.table import listing
from softgate.edge.errors import InputError

Kind = frozenset[str]


def group_files(held: Mapping[Path, Kind], root: Path | None) -> list[tuple[Path, ...]] | None:
    """`held` has each file's channels. None if the files are not whole runs and parts that complete each other."""
    everything = frozenset[str]().union(*held.values())
    parts = {path: kind for path, kind in held.items() if kind != everything}
    kinds = set(parts.values())
    if len(kinds) < 2 or not all(kinds) or any(a & b for a, b in combinations(kinds, 2)):
        return None
    if sum(map(len, kinds)) != len(everything):
        return None
    runs: list[tuple[Path, ...]] = [(path,) for path in held if path not in parts]
    crowded = Counter(path.parent for path in parts)

    def folder(path: Path) -> Path:
        """What is left over in a folder of several runs does not belong together."""
        return path.parent if crowded[path.parent] == len(kinds) else path

    for key_of in (
        _shared_words(parts, r"[^\W_]+"),
        _shared_words(parts, r"\d+|[^\W\d_]+"),
        folder,
    ):
        groups: dict[Hashable, list[Path]] = defaultdict(list)
        for path in parts:
            groups[key_of(path)].append(path)
        for paths in groups.values():
            if len(paths) == len({parts[path] for path in paths}) == len(kinds):
                runs.append(tuple(paths))
        parts = {path: kind for path, kind in parts.items() if not any(path in run for run in runs)}
    if parts:
        path, kind = next(iter(parts.items()))
        raise InputError(
            f"{log_name(path, root)} lacks {listing(sorted(everything - kind))}, and no one file that has them "
            "goes with it. Put the files of each run in a folder of their own, or number them alike, as in "
            "commands_3.csv and poses_3.csv."
        )
    return sorted(runs)


def _shared_words(parts: Mapping[Path, Kind], word: str) -> Callable[[Path], Hashable]:
    """A run is known by the words of a path that files of every kind use, and by any number in it."""

    def words(path: Path) -> list[str]:
        return re.findall(word, str(path.parent / path.name.partition(".")[0]).casefold())

    by_kind: dict[Kind, list[Path]] = defaultdict(list)
    for path, kind in parts.items():
        by_kind[kind].append(path)
    used = [{each for path in paths for each in words(path)} for paths in by_kind.values()]
    shared = set.intersection(*used)
    # A number in all of a kind's names, as in imu1, tells kinds apart. Any other tells runs apart.
    constant = {kind: _in_all(map(words, paths)) for kind, paths in by_kind.items()}

    alike = Counter((path.parent, kind) for path, kind in parts.items())

    def key(path: Path) -> Hashable:
        usual = constant[parts[path]]
        kept = tuple(w for w in words(path) if w in shared or (w not in usual and not w.isalpha()))
        own = set(words(Path(path.name))) - usual
        # Among several runs, cmd_ramp is not obs_step's partner just because neither name has a match.
        return path if alike[path.parent, parts[path]] > 1 and own and own.isdisjoint(kept) else kept

    return key


def _in_all(lists: Iterable[list[str]]) -> set[str]:
    return set.intersection(*map(set, lists))
