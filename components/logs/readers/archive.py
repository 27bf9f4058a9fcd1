"""Zip and tar archives. Their logs are read as one: those with the same columns as trials, the others as streams."""

import re
import shutil
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from softgate.components.logs.folders import DESCRIPTION, find_logs, is_passed_over, log_name, natural_order
from softgate.components.logs.readers.files import LEAVE_OUT, ZIP, LimitError, LogFile
from softgate.components.logs.readers.layout import NoRowsError
from softgate.components.logs.readers.table import Contents, Table, listing
from softgate.edge.errors import InputError

FORMAT = "zip or tar archive"

MEMBERS = 10_000
DEPTH = 3
"""Of archives within archives, the outermost included."""

_UNPACK = "Unpack it, and give the folder."
_ENCRYPTED, _DEFLATE64 = 1, 9


class _Member(NamedTuple):
    name: PurePosixPath
    size: int
    open: Callable[[], IO[bytes] | None]


def matches(file: LogFile) -> bool:
    return file.head.startswith(ZIP) or file.head[257:263] in (b"ustar\0", b"ustar ")


def read(file: LogFile) -> Contents:
    from softgate.components.logs.readers.formats import read_file  # which imports this module

    if _depth(file) > DEPTH:
        raise LimitError(
            f"{file.name} lies within {DEPTH} other archives, and the limit is {DEPTH} in all. {_UNPACK}"
        )
    folder = Path(tempfile.mkdtemp(prefix="softgate-"))
    weakref.finalize(file, shutil.rmtree, folder, ignore_errors=True)
    with file.refusing_damage(FORMAT):
        _unpack(file, folder)
    logs, texts = dict[str, Contents](), dict[str, NoRowsError]()
    for path in find_logs([folder]):
        name = log_name(path, folder)
        try:
            logs[name] = read_file(replace(file, name=f"{file.name}/{name}", path=path, source=file))[1]
        except NoRowsError as error:
            texts[name] = error
    if not logs:
        raise next(iter(texts.values()))
    if texts:
        name, left_out = (
            next(iter(logs)),
            f"files with no rows of numbers are left out: {listing(list(texts))}",
        )
        logs[name] = replace(logs[name], notes=[*logs[name].notes, left_out])
    notes = [*dict.fromkeys(note for each in logs.values() for note in each.notes)]
    if len(logs) == 1:
        return next(iter(logs.values()))
    return Contents(list(_run_by_run(file, logs)), [*notes, f"logs in the archive: {len(logs)}"])


def _depth(file: LogFile | None) -> int:
    return matches(file) + _depth(file.source) if file else 0


@contextmanager
def _members(file: LogFile) -> Iterator[list[_Member]]:
    """Its ordinary files. Links are never followed."""
    if file.head.startswith(ZIP):
        _check_count(file, len(file.zipped))
        with zipfile.ZipFile(file.path) as zipped:
            entries = [each for each in zipped.infolist() if not each.is_dir()]
            if any(each.flag_bits & _ENCRYPTED or each.compress_type == _DEFLATE64 for each in entries):
                raise InputError(f"{file.name} has a password, or is packed with Deflate64. {_UNPACK}")
            yield [_Member(_within(e.filename), e.file_size, partial(zipped.open, e)) for e in entries]
    else:
        with tarfile.open(file.path, "r:") as tar:
            _check_count(file, len(listed := list(islice(tar, MEMBERS + 1))))
            yield [
                _Member(_within(e.name), e.size, partial(tar.extractfile, e)) for e in listed if e.isfile()
            ]


def _check_count(file: LogFile, count: int) -> None:
    if count > MEMBERS:
        raise LimitError(f"{file.name} holds more than {MEMBERS:,} files, which is the limit. {_UNPACK}")


def _within(name: str) -> PurePosixPath:
    """The name, less whatever could lead out of the folder."""
    return PurePosixPath(*(part.replace(":", "_") for part in re.split(r"[/\\]", name) if part.strip(". ")))


def _unpack(file: LogFile, folder: Path) -> None:
    with _members(file) as members:
        logs = [each for each in members if not any(map(is_passed_over, each.name.parts))]
        if not logs:
            held = listing([str(each.name) for each in members]) or "nothing"
            raise InputError(f"{file.name} is an archive with no logs in it: it holds {held}. {LEAVE_OUT}")
        # A dataset's description and a bag's journal say how the logs beside them are to be read.
        beside = [
            each for each in members if each.name.match(DESCRIPTION.as_posix()) or each.name.match("*-wal")
        ]
        wanted = list(dict.fromkeys(logs + beside))
        file.allowance.spend(sum(each.size for each in wanted))
        for member in wanted:
            (path := folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            if path.exists():
                raise InputError(
                    f"{file.name} holds two files named {log_name(Path(member.name))}. {_UNPACK}"
                )
            source = member.open()
            assert source
            with source, path.open("wb") as copy:
                shutil.copyfileobj(source, copy)


def _run_by_run(file: LogFile, logs: dict[str, Contents]) -> Iterator[Table]:
    """Streams are joined trial by trial, so each kind of file must come once for each run, and in the same order."""
    kinds: dict[frozenset[str], list[str]] = {}
    for name, contents in logs.items():
        kinds.setdefault(frozenset(each for table in contents.tables for each in table.names), []).append(
            name
        )
    runs = [_runs(names) for names in kinds.values()]
    if len({tuple(run for run, _ in own) for own in runs}) > 1:
        raise InputError(
            f"{file.name} holds logs with different columns ({listing([names[0] for names in kinds.values()])}), "
            f"and their names do not show which form one run. {_UNPACK}"
        )
    orders: dict[frozenset[str], tuple[str, ...]] = {}
    for name in (name for own in runs for _, name in own):
        for table in logs[name].tables:
            if (order := orders.setdefault(frozenset(table.names), table.names)) != table.names:
                table = table.keeping(order)
            yield replace(table, title=table.title or PurePosixPath(name).name.partition(".")[0])


def _runs(names: list[str]) -> list[tuple[str, str]]:
    """Each file's run and name, in order. A run is known by the words and numbers in which these paths differ."""
    words = [re.findall(r"\d+|[^\W\d_]+", name.casefold()) for name in names]
    if len(set(map(len, words))) == 1:
        varying = [len(set(each)) > 1 for each in zip(*words, strict=True)]
        words = [[word for word, varies in zip(own, varying, strict=True) if varies] for own in words]
    else:
        usual = set.intersection(*map(set, words))
        words = [[word for word in own if word not in usual] for own in words]
    return sorted(zip(map(" ".join, words), names, strict=True), key=lambda each: natural_order(each[0]))
