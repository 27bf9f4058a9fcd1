"""From a source into the store. Nothing gets there that has not passed every check."""

import hashlib
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from softgate.edge.atomic import atomic_folder
from softgate.edge.delivery.announcement import LATEST, Announcement
from softgate.edge.delivery.contents import SIGNATURE, compare, measure, read_contents
from softgate.edge.delivery.papers import Release
from softgate.edge.delivery.signing import LARGEST
from softgate.edge.delivery.sources import MissingError, Source, UnreachableError
from softgate.edge.delivery.store import FETCH, RELEASE, Entry, Store
from softgate.edge.delivery.trial import try_apart
from softgate.edge.errors import InputError, ReleaseError

_LONGEST_WAIT_S = 3600.0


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

        A refusal may pass, as when a copy was half done. So the release is fetched again, but ever more seldom.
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
        news = Announcement.read(signed, self.store.keys, f"{self.source}/{LATEST}")
        try:
            return self._store(news, signed)
        except ReleaseError as error:
            for held in (each.announcement for each in self.store.entries()[:1]):
                if news.withdraws(held) and news.version < held.version:
                    error.args = (
                        f"{error} This robot is left on version {held.version}, which has been rolled back.",
                    )
            raise

    def _store(self, news: Announcement, signed: bytes) -> Release:
        store = self.store
        try:
            with store.locked():
                entries = store.entries()
                if entries and news == entries[0].announcement:
                    if _is_whole(store, entries[0]):
                        store.prune()  # in case the last fetch was killed before it could
                        return store.device.admit(entries[0].folder)
                elif entries:
                    self._check_order(news, entries[0].announcement)
                before = next((each.folder for each in entries if _is_whole(store, each)), None)
                with atomic_folder(store.accepted / str(news.sequence)) as scratch:
                    self._download(news, scratch / RELEASE)
                    release = store.device.admit(scratch / RELEASE, before)
                    try:
                        try_apart(scratch / RELEASE, store.device.budget_ms)
                    except InputError as error:
                        cause = str(error).replace(str((scratch / RELEASE).absolute()), news.folder)
                        raise ReleaseError(f"{release}: {cause}") from error
                    (scratch / LATEST).write_bytes(signed)
                store.prune()
        except OSError as error:
            raise ReleaseError(
                f"{news.folder} cannot be stored in {store.root} ({error.strerror or error})."
            ) from error
        return release

    def _check_order(self, news: Announcement, last: Announcement) -> None:
        wanted = self.store.device.model or last.model
        if news.model != wanted:
            raise ReleaseError(
                f"{news.folder} is for another robot: it has model {news.model!r}, not {wanted!r}."
            )
        if news.model == last.model:  # versions of two models cannot be compared
            news.check_follows(last)

    def _download(self, news: Announcement, folder: Path) -> None:
        place = f"{self.source}/{news.folder}"
        try:
            signature = b"".join(self.source.chunks(f"{news.folder}/{SIGNATURE}", LARGEST))
        except MissingError as error:
            raise ReleaseError(f"{place} is not signed: it has no {SIGNATURE}.") from error
        contents = read_contents(signature, self.store.keys, f"{place}/{SIGNATURE}")
        if hashlib.sha256(signature).hexdigest() != news.contents:
            raise ReleaseError(f"{place} is not the release that was announced.")
        folder.mkdir()
        (folder / SIGNATURE).write_bytes(signature)
        for name, entry in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as file:
                file.writelines(self.source.chunks(f"{news.folder}/{name}", entry.size))
            compare(measure(folder / name), entry, f"{place}/{name}")


def _is_whole(store: Store, entry: Entry) -> bool:
    with suppress(ReleaseError):
        store.verify(entry)
        return True
    return False
