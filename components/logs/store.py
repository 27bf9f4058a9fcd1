"""Episodes on disk: one index and three arrays, however many there are. Loading maps the arrays into memory."""

import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus, Episode, Origin, Overlap, Rotation, SplitBag, walk
from softgate.edge.atomic import atomic_folder
from softgate.edge.errors import InputError
from softgate.edge.json_file import JsonFormat

FORMAT = JsonFormat(1, "Delete the folder and run the pipeline again.", key="version")
_ARRAYS = {"sensors": "<f8", "commands": "<f8", "rows": "<i8"}


def save_corpus(corpus: Corpus, folder: Path) -> None:
    """Replace `folder` with the corpus. The same corpus always gives the same bytes."""
    index = {
        "sensors": corpus.sensors,
        "commands": corpus.commands,
        "context": corpus.context,
        "poses": corpus.poses,
        "frame": corpus.frame,
        "zero": corpus.zero,
        "rate_hz": float(corpus.rate_hz),
        "sentinels": [[float(value) for value in values] for values in corpus.sentinels],
        "notes": corpus.notes,
        "overlaps": [asdict(overlap) for overlap in corpus.overlaps],
        "rotations": corpus.rotations,
        "split_bags": corpus.split_bags,
    }
    save_episodes(folder / "corpus.json", index, corpus.episodes, len(corpus.sensors), len(corpus.commands))


def load_corpus(folder: Path) -> Corpus:
    """Read the logs that a pipeline stage has stored.

    Args:
        folder: The folder that holds `corpus.json` and its arrays.

    Returns:
        The episodes at the control rate, with the channels' names. Each has `sensors` (ticks, sensors) and `commands`
            (ticks, commands) in the logs' units. The arrays are read-only, and take memory only when they are read.

    Raises:
        InputError: The folder is missing or damaged, or a newer Softgate wrote it.
    """
    with stored_episodes(folder / "corpus.json") as (index, episodes):
        return Corpus(
            sensors=tuple(index["sensors"]),
            commands=tuple(index["commands"]),
            rate_hz=index["rate_hz"],
            sentinels=tuple(tuple(values) for values in index["sentinels"]),
            episodes=episodes,
            overlaps=tuple(Overlap(**overlap) for overlap in index["overlaps"]),
            notes=tuple(index["notes"]),
            context=tuple(index["context"]),
            poses=tuple(index["poses"]),
            frame=index["frame"],
            zero=index["zero"],
            split_bags=tuple(
                SplitBag(each[0], *map(tuple, each[1:])) for each in index.get("split_bags", ())
            ),
            rotations=tuple(
                Rotation(kind, tuple(places), period, tuple(reference), *rest)
                for kind, places, period, reference, *rest in index.get("rotations", ())
            ),
        )


def save_episodes(
    path: Path, index: dict[str, Any], episodes: Sequence[Episode], sensors: int, commands: int
) -> None:
    """Replace the folder of `path` with `index` at that path, and the episodes' arrays beside it."""
    ticks = sum(map(len, episodes))
    with atomic_folder(path.parent) as scratch, ExitStack() as stack:
        files = [stack.enter_context((scratch / f"{name}.npy").open("wb")) for name in _ARRAYS]
        for file, dtype, shape in zip(
            files, _ARRAYS.values(), _shapes(ticks, sensors, commands), strict=True
        ):
            np.lib.format.write_array_header_1_0(
                file, {"descr": dtype, "fortran_order": False, "shape": shape}
            )
        entries = [_append(files, episode, sensors, commands) for episode in walk(episodes)]
        FORMAT.write(scratch / path.name, {**index, "episodes": entries})


@contextmanager
def stored_episodes(path: Path) -> Iterator[tuple[dict[str, Any], tuple[Episode, ...]]]:
    """Open what `save_episodes` wrote. If the `with` body fails on the index, the store is reported as damaged."""
    folder = path.parent
    if not path.is_file():
        raise InputError(f"{folder} holds no ingested logs. Run `softgate run` or `dvc repro` first.")
    with FORMAT.reading(path) as index:
        arrays = [np.asarray(np.load(folder / f"{name}.npy", "r", allow_pickle=False)) for name in _ARRAYS]
        yield index, _views(index["episodes"], *arrays)


def spool(episodes: Iterable[Episode], scratch: Path | None = None) -> tuple[Episode, ...]:
    """The same episodes, moved one by one out of memory into nameless files that last as long as they do.

    `scratch` is a folder on a disk with room for them; None is the system's temporary folder.
    """
    entries, widths = [], None
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(dir=scratch)) for _ in _ARRAYS]
        for episode in episodes:
            widths = widths or (episode.sensors.shape[1], episode.commands.shape[1])
            entries.append(_append(files, episode, *widths))
            del episode  # or it would stay in memory while the next log is read
        shapes = _shapes(sum(entry["ticks"] for entry in entries), *(widths or (0, 0)))
        return _views(entries, *map(_mapped, files, _ARRAYS.values(), shapes))


def _shapes(ticks: int, sensors: int, commands: int) -> tuple[tuple[int, ...], ...]:
    return (ticks, sensors), (ticks, commands), (ticks,)


def _append(files: Sequence[IO[bytes]], episode: Episode, sensors: int, commands: int) -> dict[str, Any]:
    """Write the episode's arrays, and return its entry in the index."""
    origin = episode.origin
    arrays = episode.sensors, episode.commands, origin.rows if origin else np.full(len(episode), -1)
    shapes = _shapes(len(episode), sensors, commands)
    for file, (name, dtype), array, shape in zip(files, _ARRAYS.items(), arrays, shapes, strict=True):
        if array.shape != shape:
            raise ValueError(f"{name} of shape {array.shape} do not fit the corpus's {shape[1:]}")
        file.write(np.ascontiguousarray(array, dtype).data)
    entry: dict[str, Any] = {"source": episode.source, "ticks": len(episode), "mounting": episode.mounting}
    if origin:
        entry |= {"digest": origin.digest, "start": origin.start, "stop": origin.stop}
    return entry


def _mapped(file: IO[bytes], dtype: str, shape: tuple[int, ...]) -> NDArray:
    if not math.prod(shape):  # an empty file cannot be mapped
        return np.empty(shape, dtype)
    file.flush()
    return np.ndarray(shape, dtype, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _views(entries: list[dict], sensors: NDArray, commands: NDArray, rows: NDArray) -> tuple[Episode, ...]:
    if not len(sensors) == len(commands) == len(rows) == sum(entry["ticks"] for entry in entries):
        raise ValueError("its arrays and its index differ in length")
    episodes, first = [], 0
    for entry in entries:
        ticks = slice(first, first + entry["ticks"])
        origin = None
        if "digest" in entry:
            origin = Origin(entry["digest"], entry["start"], entry["stop"], rows[ticks])
        episodes.append(Episode(entry["source"], sensors[ticks], commands[ticks], origin, entry["mounting"]))
        first = ticks.stop
    return tuple(episodes)
