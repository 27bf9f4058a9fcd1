"""The robot's own folder of releases that have passed every check, and what it requires of one.

    accepted/SEQUENCE/latest.json    the announcement
    accepted/SEQUENCE/release/       the release that it announced
    fetch.json, loop.json            notes from the fetching process, and from the control loop

An entry is added or removed by one rename, so no crash leaves half of one. There is no index that could go stale.
"""

import fcntl
import json
import math
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from softgate.edge.atomic import write_json
from softgate.edge.delivery.signatures import LATEST, Announcement, read_keys, verify_folder
from softgate.edge.errors import InputError, ReleaseError
from softgate.edge.json_file import JsonFormat

_METADATA = JsonFormat(2, "Publish the release again.", error=ReleaseError)
_CHANNELS = ("sensors", "commands", "context", "rate_hz")
FORMAT = JsonFormat(1)
FETCH, LOOP, RELEASE = "fetch.json", "loop.json", "release"
_ACCEPTED = "accepted"
_KEPT = 2  # releases, besides the one that the loop runs


@dataclass(frozen=True)
class Release:
    """What a release says of itself, read without loading its model."""

    model: str
    """The robot's name in the registry."""
    version: int
    """Its version in the registry."""
    digest: str
    """The SHA-256 that identifies its bundle."""
    verdict: str
    """One of "certified", "provisional" and "refused", derived from the certificate's checks, not from a label."""

    def __str__(self) -> str:
        return f"{self.model} version {self.version}, {self.verdict}, digest {self.digest[:12]}"


def read_metadata(folder: Path, name: str) -> dict[str, Any]:
    with _METADATA.reading(folder / name) as metadata:
        return metadata


def read_release(folder: Path) -> Release:
    record, certificate = read_metadata(folder, "release.json"), read_metadata(folder, "certificate.json")
    try:
        outcomes = {check["outcome"] for check in certificate["checks"]}
        vouches = certificate["digest"] == record["digest"] and certificate.get("seal") and outcomes
        if not vouches or outcomes - {"passed", "not_enough_data", "withdrawn"}:
            verdict = "refused"
        else:
            verdict = "provisional" if "not_enough_data" in outcomes else "certified"
        return Release(str(record["model"]), int(record["version"]), str(record["digest"]), verdict)
    except (ValueError, LookupError, TypeError) as error:
        raise ReleaseError(f"The release's record or certificate is damaged ({error!r}).") from error


@dataclass(frozen=True)
class Device:
    """What one robot will run. A model, channel list or rate that is None must be as in the previous release."""

    key: str
    """The file of pinned public keys."""
    allow_provisional: bool = False
    budget_ms: float | None = None
    model: str | None = None
    sensors: list[str] | None = None
    commands: list[str] | None = None
    context: list[str] | None = None
    rate_hz: float | None = None

    def __post_init__(self) -> None:
        for name in ("budget_ms", "rate_hz"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be above 0, not {value}.")

    def admit(self, folder: Path, before: Path | None = None) -> Release:
        """Return a verified release if this robot may run it, or raise. `before` is the previous release's folder."""
        release, found = read_release(folder), _identity(folder)
        if release.verdict == "refused":
            raise ReleaseError(f"{release}: its certificate does not vouch for it, so no robot may run it.")
        if read_metadata(folder, "manifest.json").get("digest") != release.digest:
            raise ReleaseError(f"{release}: the bundle is not the one that its certificate names.")
        usual = _identity(before) if before else found
        for name, value in found.items():
            wanted = usual[name] if getattr(self, name) is None else getattr(self, name)
            if value != wanted:
                raise ReleaseError(
                    f"{release} is for another robot: it has {name} {value!r}, not {wanted!r}."
                )
        if release.verdict == "provisional" and not self.allow_provisional:
            raise ReleaseError(
                f"{release}: this robot takes certified releases only. Opt in with allow_provisional=True, or "
                "--allow-provisional."
            )
        return release


def _identity(folder: Path) -> dict[str, Any]:
    manifest = read_metadata(folder, "manifest.json")
    return {"model": read_release(folder).model, **{name: manifest.get(name, []) for name in _CHANNELS}}


@dataclass(frozen=True)
class StoredRelease:
    place: Path
    announcement: Announcement

    @property
    def folder(self) -> Path:
        return self.place / RELEASE


def places_in(root: Path) -> list[Path]:
    """A store's entries, newest first. None in any other folder."""
    try:
        places = [path for path in (root / _ACCEPTED).iterdir() if path.name.isdecimal()]
    except OSError:
        return []
    return sorted(places, key=lambda path: int(path.name), reverse=True)


class Store:
    def __init__(self, root: Path, device: Device) -> None:
        self.root, self.device, self.keys = root, device, read_keys(device.key)
        self.accepted = root / _ACCEPTED

    def places(self) -> list[Path]:
        return places_in(self.root)

    def entries(self) -> list[StoredRelease]:
        """The entries that a pinned key announced, newest first."""
        entries = []
        for place in self.places():
            with suppress(OSError, ReleaseError):
                entries.append(
                    StoredRelease(place, Announcement.read((place / LATEST).read_bytes(), self.keys, place))
                )
        return entries

    def verify(self, entry: StoredRelease) -> None:
        if verify_folder(entry.folder, self.keys) != entry.announcement.contents:
            raise ReleaseError(f"{entry.folder} is not the release that was announced.")

    def vouch(self, entry: StoredRelease) -> Release:
        """Check an entry again. Since it was accepted, its files or `allow_provisional` may have changed."""
        self.verify(entry)
        return self.device.admit(entry.folder)

    def last_good(self) -> tuple[StoredRelease, Release]:
        """The release to start with: the one that ran last, or else the newest usable one. Never one rolled back."""
        entries, ran = self.entries(), self.note(LOOP).get("running")
        errors = [ReleaseError(f"{self.root} holds no release signed by the key in {self.device.key}.")]
        for entry in sorted(entries, key=lambda entry: entry.place.name != ran):
            newest, own = entries[0].announcement, entry.announcement
            if own.contents == newest.contents or not newest.withdraws(own):
                try:
                    return entry, self.vouch(entry)
                except ReleaseError as error:
                    errors.append(error)
        raise errors[-1]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time. It first clears whatever a killed writer has left."""
        self.accepted.mkdir(parents=True, exist_ok=True)
        with (self.root / ".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for leftover in self.accepted.glob(".*.partial"):
                shutil.rmtree(leftover, ignore_errors=True)
            yield

    def prune(self) -> None:
        kept = {entry.place.name for entry in self.entries()[:_KEPT]} | {self.note(LOOP).get("running")}
        for place in self.places():
            if place.name not in kept:
                with suppress(OSError):
                    shutil.rmtree(place.rename(place.with_name(f".{place.name}.partial")))

    def note(self, name: str) -> dict[str, Any]:
        with suppress(InputError), FORMAT.reading(self.root / name) as note:
            return note
        return {}

    def leave_note(self, name: str, **facts: str | None) -> None:
        """Only a change is written, which spares flash memory. A note that cannot be written stops nothing."""
        if facts.items() <= self.note(name).items():
            return
        since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        note = {"format": FORMAT.version, "since": since, **facts}
        try:
            write_json(self.root / name, note)
        except OSError:  # even on a full disk, the old note can be overwritten in place
            with suppress(OSError), (self.root / name).open("r+", encoding="utf-8") as file:
                file.write(json.dumps(note))
                file.truncate()
