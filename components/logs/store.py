"""A corpus on disk: one index and three arrays, however many episodes it has."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus, Episode, Origin, Overlap
from softgate.edge.atomic import atomic_folder, write_json
from softgate.edge.errors import InputError

FORMAT_VERSION = 1
_REMEDY = "Delete the folder and run the pipeline again."


def save_corpus(corpus: Corpus, folder: Path) -> None:
    """Replace `folder` with the corpus. The same corpus always gives the same bytes."""
    episodes = corpus.episodes
    index = {
        "version": FORMAT_VERSION,
        "sensors": corpus.sensors,
        "commands": corpus.commands,
        "rate_hz": float(corpus.rate_hz),
        "sentinels": [[float(value) for value in values] for values in corpus.sentinels],
        "notes": corpus.notes,
        "overlaps": [asdict(overlap) for overlap in corpus.overlaps],
        "episodes": [_describe(episode) for episode in episodes],
    }
    rows = [np.full(len(e), -1) if e.origin is None else e.origin.rows for e in episodes]
    with atomic_folder(folder) as scratch:
        write_json(scratch / "corpus.json", index)
        _write_joined(scratch / "sensors.npy", [e.sensors for e in episodes], "<f8", (len(corpus.sensors),))
        _write_joined(
            scratch / "commands.npy", [e.commands for e in episodes], "<f8", (len(corpus.commands),)
        )
        _write_joined(scratch / "rows.npy", rows, "<i8", ())


def load_corpus(folder: Path) -> Corpus:
    """Read what `save_corpus` wrote. The episodes are views of shared arrays."""
    if not (folder / "corpus.json").is_file():
        raise InputError(f"{folder} holds no ingested logs. Run `softgate run` or `dvc repro` first.")
    try:
        index = json.loads((folder / "corpus.json").read_text(encoding="utf-8"))
        if index["version"] != FORMAT_VERSION:
            raise InputError(
                f"{folder} is in format {index['version']}; this release reads {FORMAT_VERSION}. {_REMEDY}"
            )
        return Corpus(
            sensors=tuple(index["sensors"]),
            commands=tuple(index["commands"]),
            rate_hz=index["rate_hz"],
            sentinels=tuple(tuple(values) for values in index["sentinels"]),
            episodes=_read_episodes(folder, index["episodes"]),
            overlaps=tuple(Overlap(**overlap) for overlap in index["overlaps"]),
            notes=tuple(index["notes"]),
        )
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is damaged ({error}). {_REMEDY}") from error


def _describe(episode: Episode) -> dict[str, object]:
    entry: dict[str, object] = {"source": episode.source, "ticks": len(episode)}
    if origin := episode.origin:
        entry |= {"digest": origin.digest, "start": origin.start, "stop": origin.stop}
    return entry


def _write_joined(path: Path, arrays: Sequence[NDArray], dtype: str, row_shape: tuple[int, ...]) -> None:
    """Write the arrays end to end as one .npy file, without joining them in memory."""
    shape = (sum(len(array) for array in arrays), *row_shape)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
        for array in arrays:
            if array.shape[1:] != row_shape:
                raise ValueError(f"{path.stem} of shape {array.shape} do not fit the corpus's {row_shape}")
            np.ascontiguousarray(array, dtype=dtype).tofile(file)


def _read_episodes(folder: Path, entries: list[dict]) -> tuple[Episode, ...]:
    sensors, commands, rows = (
        np.load(folder / f"{name}.npy", allow_pickle=False) for name in ("sensors", "commands", "rows")
    )
    if not len(sensors) == len(commands) == len(rows) == sum(entry["ticks"] for entry in entries):
        raise ValueError("its arrays and its index differ in length")
    episodes, first = [], 0
    for entry in entries:
        ticks = slice(first, first + entry["ticks"])
        origin = None
        if "digest" in entry:
            origin = Origin(entry["digest"], entry["start"], entry["stop"], rows[ticks])
        episodes.append(Episode(entry["source"], sensors[ticks], commands[ticks], origin))
        first = ticks.stop
    return tuple(episodes)
