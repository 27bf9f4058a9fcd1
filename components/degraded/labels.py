"""Which ticks of each log are worn, from `params.yaml`, a label column or a label file."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.degraded.kinds import HEALTHY_WORDS
from softgate.components.degraded.settings import DegradedSettings, FileLabel, Label
from softgate.components.logs.episodes import Episode
from softgate.components.logs.folders import EARLIER, is_passed_over, log_name
from softgate.components.logs.ingest import channels
from softgate.components.logs.ingest.resample import Recording
from softgate.components.logs.readers.table import Table, listing
from softgate.components.wear_kinds import KINDS
from softgate.edge.errors import InputError
from softgate.edge.json_file import JsonFormat

FORMAT = JsonFormat(1, "Correct it: without it, the log counts as healthy.")

SIDECAR = ".label.json"
HEALTHY = -1
_PART = r"(?:(?:\s+in\s+|[\s:/_-]+)(.+))?"
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0*")

# A shorter label marks an event or is a mistake, and no wear can be seen in it.
_FEWEST_TICKS = 10
_ROUNDING_S = 1e-6


def sidecar_of(log: Path) -> Path:
    """The label file that lies beside a log, and so moves with it."""
    return log.with_name(log.name + SIDECAR)


def find_sidecars(folder: Path) -> list[Path]:
    """The label files in all the places where logs are looked for. Sorted."""
    found = []
    for top, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_passed_over(name)]
        found += [Path(top, name) for name in names if name.endswith(SIDECAR) and not name.startswith(".")]
    return sorted(found)


def refuse_stray_sidecars(folder: Path, logs: Sequence[Path], root: Path | None = None) -> None:
    """A log that was moved or renamed without its label would count as healthy."""
    if stray := sorted(set(find_sidecars(folder)) - set(map(sidecar_of, logs))):
        raise InputError(
            f"{log_name(stray[0], root)} has no log beside it, so a worn log may count as healthy. Move it beside "
            f"its log, under the log's whole name with {SIDECAR} after it. If the log has gone, delete the label."
        )


def write_sidecar(log: Path, label: FileLabel) -> None:
    FORMAT.write(sidecar_of(log), label.model_dump(exclude={"files"}, exclude_none=True))


def read_sidecar(log: Path) -> FileLabel | None:
    if not (path := sidecar_of(log)).exists():
        return None
    with FORMAT.reading(path) as content:
        return FileLabel.model_validate(content | {"files": log.name})


class RowLabels(NamedTuple):
    labels: list[Label]
    rows: NDArray[np.int64]
    """(rows,) an index into `labels`, or `HEALTHY`"""


def read_labels(
    table: Table, name: str, codes: Mapping[int | str, Label | None], declared: Collection[str]
) -> RowLabels:
    """Each row's label. A cell may name a built-in or `declared` kind; other text may be a remark, and is refused."""
    kinds = [*KINDS, *sorted(set(declared) - set(KINDS))]
    column = table.column(name)
    if pa.types.is_nested(column.type):
        raise table.refusal(0, name, "it holds lists, not labels. Name another column in degraded.column.")
    cells = pc.fill_null(column.cast(pa.string()), "").combine_chunks().dictionary_encode()
    cell_at_row = cells.indices.to_numpy()
    meanings = {_plain(str(code)): means for code, means in codes.items()}
    labels: dict[Label, int] = {}
    indices = []
    for cell, text in enumerate(cells.dictionary.to_pylist()):
        if (plain := _plain(text)) in meanings or plain in HEALTHY_WORDS:
            label = meanings.get(plain)
        elif spelled := _spelled(text.strip(), kinds):
            label = spelled
        else:
            raise table.refusal(
                int(np.argmax(cell_at_row == cell)),
                name,
                f"{text[:60]!r} is not a label. Write healthy, or one of {', '.join(kinds)} with or without a "
                "part after it; or say what the value means in degraded.codes in params.yaml, which may give it "
                "a kind of your own.",
            )
        indices.append(HEALTHY if label is None else labels.setdefault(label, len(labels)))
    return RowLabels(list(labels), np.array(indices)[cell_at_row])


def _spelled(cell: str, kinds: Collection[str]) -> Label | None:
    """The longest kind comes first, so that `leak internal` is not a leak in the part `internal`."""
    for kind in sorted(kinds, key=len, reverse=True):
        words = r"[\s_-]+".join(map(re.escape, re.split(r"[\s_-]+", kind)))
        if found := re.fullmatch(words + _PART, cell, re.IGNORECASE):
            return Label(kind=kind, part=found[1])
    return None


def _plain(cell: str) -> str:
    """One spelling of a code, however a spreadsheet has saved it."""
    cell = cell.strip().casefold()
    return (
        whole[1] if (whole := _WHOLE_NUMBER.fullmatch(cell)) else {"false": "0", "true": "1"}.get(cell, cell)
    )


@dataclass(frozen=True)
class Mark:
    """One degraded run, in ticks through the episodes of its log."""

    label: Label
    start: int
    onset: int
    stop: int
    limit: int | None = None


class Labeller:
    """Collects the marks of each log while it is ingested."""

    def __init__(self, settings: DegradedSettings, folder: Path, logs: Sequence[Path]) -> None:
        self.marks: dict[str, list[Mark]] = {}
        """By `Episode.source`, in order."""
        self.named: set[str] = set()
        """The logs that are labelled by file name. None of their rows counts as healthy."""
        self.column = settings.column
        self._codes, self._column_seen = settings.codes, (folder / EARLIER).exists()
        self._kinds = settings.kinds
        self._by_file: dict[Path, list[tuple[str, FileLabel]]] = {}
        for index, label in enumerate(settings.runs):
            key = f"degraded.runs[{index}]"
            for path in _matching(label.files, folder, logs, key):
                self._by_file.setdefault(path, []).append((key, label))
        for log in logs:
            if beside := read_sidecar(log):
                self._by_file.setdefault(log, []).append((sidecar_of(log).name, beside))

    def read(
        self,
        paths: Sequence[Path],
        table: Table,
        recording: Recording,
        episodes: Sequence[Episode],
        rate_hz: float,
    ) -> None:
        column = channels.find(table, self.column) if self.column else None
        self._column_seen |= column is not None
        if named := dict(entry for path in paths for entry in self._by_file.get(path, ())):
            self.named.add(recording.name)
            self.marks[recording.name] = _by_time(list(named.items()), recording, episodes, rate_hz)
        elif column is not None:
            self.marks[recording.name] = self._by_column(table, column, recording, episodes)

    def require_column(self) -> None:
        """Call once all logs are read. Logs without the column are healthy, but if all lack it, it is misspelt."""
        if self.column and not self._column_seen:
            raise InputError(
                f"params.yaml, degraded.column: no log has a column {self.column!r}. Correct the name, or set it "
                "to null. `softgate inspect LOG` lists a log's columns."
            )

    def _by_column(
        self, table: Table, column: str, recording: Recording, episodes: Sequence[Episode]
    ) -> list[Mark]:
        labels, at_row = read_labels(table, column, self._codes, self._kinds)
        rows = recording.table_rows[_rows_at_ticks(episodes)]
        at_tick, firsts = at_row[rows], np.cumsum([0, *map(len, episodes)])
        marks: list[Mark] = []
        for onset, stop in pairwise([0, *(np.flatnonzero(np.diff(at_tick)) + 1).tolist(), len(at_tick)]):
            if at_tick[onset] == HEALTHY:
                continue
            label = labels[at_tick[onset]]
            if stop - onset < _FEWEST_TICKS:
                raise table.refusal(
                    int(rows[onset]),
                    column,
                    f"'{label.fault}' lasts for fewer than {_FEWEST_TICKS} ticks. Label every row in which the "
                    "robot is worn, since a blank means healthy; or label the file in degraded.runs.",
                )
            episode_start = int(firsts[np.searchsorted(firsts, onset, side="right") - 1])
            marks.append(Mark(label, max(episode_start, marks[-1].stop if marks else 0), onset, stop))
        return marks


def _matching(pattern: str, folder: Path, logs: Sequence[Path], key: str) -> list[Path]:
    """The logs that match by their path in `folder` or by their own name, or that lie in a folder so named."""
    paths = {log.relative_to(folder).as_posix(): log for log in logs}
    typed = pattern.replace("\\", "/").removeprefix("./")
    for glob in (typed, typed.removeprefix(f"{folder.name}/")):
        names = set(channels.match(glob, list({log.name: None for log in logs})))
        found = {*channels.match(glob, list(paths)), *channels.match(glob.rstrip("/") + "/*", list(paths))}
        if matched := [log for path, log in paths.items() if path in found or log.name in names]:
            return matched
    if (folder / EARLIER).exists():  # the labelled log may be there
        return []
    raise InputError(
        f"params.yaml, {key}: {pattern!r} matches no log in {folder.name}/, which holds {listing(list(paths))}. "
        "Correct the pattern, add the log, or remove the label."
    )


def _rows_at_ticks(episodes: Sequence[Episode]) -> np.ndarray:
    return np.concatenate([episode.origin.rows for episode in episodes if episode.origin])


def _by_time(
    labels: list[tuple[str, FileLabel]], recording: Recording, episodes: Sequence[Episode], rate_hz: float
) -> list[Mark]:
    times = recording.elapsed(rate_hz)[_rows_at_ticks(episodes)]
    length_s = times[-1] + 1 / rate_hz

    def tick(time_s: float) -> int:
        return int(np.searchsorted(times, time_s - _ROUNDING_S)) + round(max(time_s - length_s, 0) * rate_hz)

    marks: list[Mark] = []
    earlier = ""
    for key, label in sorted(labels, key=lambda entry: entry[1].onset_s):
        start, onset = marks[-1].stop if marks else 0, tick(label.onset_s)
        stop = len(times) if label.end_s is None else min(tick(label.end_s), len(times))
        if onset >= len(times):
            raise InputError(
                f"params.yaml, {key}: onset_s is {label.onset_s:g}, past the end of {recording.name}, which lasts "
                f"{length_s:.1f} s. Count seconds from the log's first row, or narrow the pattern."
            )
        if stop - onset < _FEWEST_TICKS:
            raise InputError(
                f"params.yaml, {key}: {recording.name} is worn for fewer than {_FEWEST_TICKS} ticks, from "
                f"{label.onset_s:g} s of its {length_s:.1f} s. Correct onset_s or end_s."
            )
        if onset < start:
            raise InputError(
                f"params.yaml: {earlier} and {key} both label {recording.name} at {label.onset_s:g} s. A run has "
                "one fault at a time: narrow a pattern, or give the first an end_s."
            )
        limit = None if label.limit_s is None else max(tick(label.limit_s), onset + 1)
        marks.append(Mark(label, start, onset, stop, limit))
        earlier = key
    return marks
