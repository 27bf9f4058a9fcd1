"""Atomic writes: a file or folder is either replaced whole, or left as it was."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _flush_names(folder: Path) -> None:
    """Sync a folder, so that a power cut cannot undo a rename. Some file systems cannot do it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` when the block ends without an error."""
    scratch = _beside(path)
    try:
        yield scratch
        _flush(scratch)
        scratch.replace(path)
        _flush_names(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty scratch folder that replaces `path` when the block ends without an error."""
    scratch, previous = _beside(path), _beside(path)
    scratch.mkdir()
    try:
        yield scratch
        for entry in (*scratch.rglob("*"), scratch):
            if entry.is_file():
                _flush(entry)
            elif entry.is_dir():
                _flush_names(entry)
        if path.exists():
            path.rename(previous)
        try:
            scratch.rename(path)
        except OSError:
            if previous.exists():
                previous.rename(path)
            raise
        _flush_names(path.parent)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: object) -> None:
    """Write strict JSON: NaN and infinity raise, since other readers refuse them."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
