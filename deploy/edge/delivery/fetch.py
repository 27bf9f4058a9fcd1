"""Fetching releases into the robot's store. Nothing gets there that has not passed every check."""

import base64
import hashlib
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from typing import IO
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from softgate.edge.atomic import atomic_folder
from softgate.edge.delivery.self_test import try_apart
from softgate.edge.delivery.signatures import (
    CHUNK,
    LARGEST,
    LATEST,
    SIGNATURE,
    Announcement,
    compare,
    measure,
    read_contents,
)
from softgate.edge.delivery.store import FETCH, RELEASE, Release, Store, StoredRelease
from softgate.edge.errors import InputError, ReleaseError

_SILENCE_S = 20.0
_SLOWEST = 2_000  # bytes a second
_HOST_AND_PORT = re.compile(r"[^/]+:\d+(/.*)?")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LONGEST_WAIT_S = 3600.0


class UnreachableError(ReleaseError):
    """The source cannot be reached. The release is not at fault, so the next poll tries again."""


class MissingError(ReleaseError):
    """The source answers, and has no such file."""


class Source:
    """A workspace's `releases/`, as a folder or over HTTP. `str` gives its `address` without the password."""

    def __init__(self, place: str) -> None:
        self._headers, self._remote = {"Cache-Control": "no-cache"}, "://" in place
        self.address = self._place = place if self._remote else str(Path(place).expanduser().absolute())
        if not self._remote:
            if _HOST_AND_PORT.fullmatch(place) and not Path(self._place).exists():
                raise InputError(
                    "The source looks like a server's address. Put http:// or https:// before it."
                )
            return
        try:
            url = urlsplit(place)
            if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
                raise ValueError
        except ValueError:
            raise InputError("The source must be a folder, or an http:// or https:// address.") from None
        self._place = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
        self._opener = build_opener(ProxyHandler({} if url.hostname in _LOOPBACK else None))
        if url.username is not None:
            login = f"{unquote(url.username)}:{unquote(url.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"

    def __str__(self) -> str:
        return self._place

    def _open(self, name: str) -> IO[bytes]:
        if not self._remote:
            return Path(self._place, name).open("rb")
        request = Request(f"{self._place}/{quote(name)}")
        for header, value in self._headers.items():
            request.add_unredirected_header(header, value)  # a password must not follow a redirect
        return self._opener.open(request, timeout=_SILENCE_S)

    def chunks(self, name: str, most: int) -> Iterator[bytes]:
        """The file's bytes. It stops soon after `most`, so that no source can fill the disk."""
        began, taken = time.monotonic(), 0
        try:
            with self._open(name) as file:
                while taken <= most and (chunk := file.read1(CHUNK)):  # type: ignore[attr-defined]
                    taken += len(chunk)
                    if time.monotonic() - began > _SILENCE_S + taken / _SLOWEST:
                        raise TimeoutError("it is too slow")
                    yield chunk
                if taken <= most and getattr(file, "length", None):
                    raise ConnectionError(f"the connection ended in the middle of {name}")
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, HTTPError):
                error.close()
                missing = error.code == 404
            else:
                missing = isinstance(error, FileNotFoundError) and Path(self._place).is_dir()
            if missing:
                raise MissingError(f"{self} has no {name}.") from error
            cause = error if isinstance(error, HTTPError) else getattr(error, "reason", error)
            raise UnreachableError(f"{self} cannot be reached ({cause}).") from error


def check_poll(poll_s: float) -> None:
    if not 0 < poll_s < math.inf:
        raise InputError(f"The time between polls must be above 0 s, not {poll_s}.")


class Fetcher:
    def __init__(self, source: Source, store: Store) -> None:
        self.source, self.store = source, store

    def fetch(self) -> Release:
        """Bring the store up to date, and return the release that is announced."""
        with self._noting():
            return self._take(self._announcement())

    def watch(self, poll_s: float) -> Iterator[Release | ReleaseError]:
        """Fetch for ever, and yield the outcome of each poll.

        A refusal may be temporary, as when a copy was half done, so the release is retried with exponential back-off.
        """
        refused, refusal, wait_s, due = None, ReleaseError(), poll_s, 0.0
        while True:
            signed = None
            try:
                with self._noting():
                    if (signed := self._announcement()) == refused and time.monotonic() < due:
                        raise refusal.with_traceback(None)
                    release = self._take(signed)
                yield release
            except ReleaseError as error:
                if error is not refusal and not isinstance(error, UnreachableError):
                    wait_s = min(2 * (wait_s if signed == refused else poll_s), _LONGEST_WAIT_S)
                    refused, refusal, due = signed, error, time.monotonic() + wait_s
                yield error
            time.sleep(poll_s)

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except ReleaseError as error:
            self.store.leave_note(FETCH, source=str(self.source), problem=str(error))
            raise
        self.store.leave_note(FETCH, source=str(self.source), problem=None)

    def _announcement(self) -> bytes:
        try:
            return b"".join(self.source.chunks(LATEST, LARGEST))
        except MissingError as error:
            raise UnreachableError(
                f"{error} It must be a workspace's releases/, in which a release has been promoted."
            ) from error

    def _take(self, signed: bytes) -> Release:
        latest = Announcement.read(signed, self.store.keys, f"{self.source}/{LATEST}")
        try:
            return self._store(latest, signed)
        except ReleaseError as error:
            for held in (each.announcement for each in self.store.entries()[:1]):
                if latest.withdraws(held) and latest.version < held.version:
                    error.args = (
                        f"{error} This robot is left on version {held.version}, which has been rolled back.",
                    )
            raise

    def _store(self, latest: Announcement, signed: bytes) -> Release:
        store = self.store
        try:
            with store.locked():
                entries = store.entries()
                if entries and latest == entries[0].announcement:
                    if _is_intact(store, entries[0]):
                        store.prune()  # in case the last fetch was killed before it could
                        return store.device.admit(entries[0].folder)
                elif entries:
                    self._check_order(latest, entries[0].announcement)
                before = next((each.folder for each in entries if _is_intact(store, each)), None)
                with atomic_folder(store.accepted / str(latest.sequence)) as scratch:
                    self._download(latest, scratch / RELEASE)
                    release = store.device.admit(scratch / RELEASE, before)
                    try:
                        try_apart(scratch / RELEASE, store.device.budget_ms)
                    except InputError as error:
                        cause = str(error).replace(str((scratch / RELEASE).absolute()), latest.folder)
                        raise ReleaseError(f"{release}: {cause}") from error
                    (scratch / LATEST).write_bytes(signed)
                store.prune()
        except OSError as error:
            raise ReleaseError(
                f"{latest.folder} cannot be stored in {store.root} ({error.strerror or error})."
            ) from error
        return release

    def _check_order(self, latest: Announcement, last: Announcement) -> None:
        wanted = self.store.device.model or last.model
        if latest.model != wanted:
            raise ReleaseError(
                f"{latest.folder} is for another robot: it has model {latest.model!r}, not {wanted!r}."
            )
        if latest.model == last.model:  # versions of two models cannot be compared
            latest.check_follows(last)

    def _download(self, latest: Announcement, folder: Path) -> None:
        place = f"{self.source}/{latest.folder}"
        try:
            signature = b"".join(self.source.chunks(f"{latest.folder}/{SIGNATURE}", LARGEST))
        except MissingError as error:
            raise ReleaseError(f"{place} is not signed: it has no {SIGNATURE}.") from error
        contents = read_contents(signature, self.store.keys, f"{place}/{SIGNATURE}")
        if hashlib.sha256(signature).hexdigest() != latest.contents:
            raise ReleaseError(f"{place} is not the release that was announced.")
        folder.mkdir()
        (folder / SIGNATURE).write_bytes(signature)
        for name, entry in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as file:
                file.writelines(self.source.chunks(f"{latest.folder}/{name}", entry.size))
            compare(measure(folder / name), entry, f"{place}/{name}")


def _is_intact(store: Store, entry: StoredRelease) -> bool:
    with suppress(ReleaseError):
        store.verify(entry)
        return True
    return False
