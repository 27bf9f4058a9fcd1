"""The record of each scoring on the seal (a look). It is written before scoring starts, so a crash still counts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from filelock import FileLock
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.seal.settings import SealSettings
from softgate.edge.errors import InputError
from softgate.edge.json_file import JsonFormat

FORMAT = JsonFormat(1)
_GROWN = 1.25
"""A seal that has grown by this factor may score a bundle again."""


class Look(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    digest: str = Field(pattern=r"^[0-9a-f]{64}$")
    """The bundle's."""
    at: AwareDatetime
    sealed_s: float = Field(gt=0, allow_inf_nan=False)
    """The length of the seal at that time."""


class Seal(BaseModel):
    """The history of one sealed set."""

    model_config = ConfigDict(extra="forbid")

    looks: list[Look] = []
    retired: AwareDatetime | None = None
    """When its runs were handed to training. No setting opens it again."""

    def has_seen(self, digest: str, sealed_s: float = 0.0) -> bool:
        """Whether it has scored the bundle while it was nearly that long."""
        return any(look.digest == digest and look.sealed_s * _GROWN > sealed_s for look in self.looks)

    def expiry(self, settings: SealSettings) -> datetime | None:
        return self.looks[0].at + timedelta(days=settings.max_days) if self.looks else None

    def is_spent(self, settings: SealSettings, now: datetime) -> bool:
        """Whether it may score no new bundle."""
        expiry = self.expiry(settings)
        return bool(self.retired or len(self.looks) >= settings.max_looks or (expiry and now >= expiry))


@dataclass(frozen=True)
class Answer:
    """A finished look, with its scorecard."""

    seal: int
    count: int
    """Which of that seal's looks it was, from 1."""
    look: Look
    card: Scorecard

    def is_outgrown(self, number: int, sealed_s: float) -> bool:
        """Whether the same seal, now `sealed_s` long, has grown enough to score the bundle again."""
        return number == self.seal and sealed_s >= _GROWN * self.card.scored_s


@dataclass(frozen=True)
class LookLedger:
    """The looks at all of a workspace's seals, and their scorecards, on disk."""

    folder: Path
    lock: Path
    """Outside `folder`, which is versioned."""

    @property
    def path(self) -> Path:
        return self.folder / "looks.json"

    def seal(self, number: int) -> Seal:
        """The history of the seal that the split holds."""
        return self._current(self._read(), number)

    def record_look(self, number: int, look: Look, settings: SealSettings, edited: bool = False) -> bool:
        """Whether the bundle may be scored. It uses up one look, and another if the seal grew or was `edited`."""
        with self._editing(number) as seal:
            if seal.has_seen(look.digest, look.sealed_s) and not edited:
                return not seal.retired
            if seal.is_spent(settings, look.at):
                return False
            seal.looks.append(look)
            return True

    def record_answer(self, number: int, card: Scorecard) -> None:
        """Keep the scorecard. The first one stands, unless the new one is from a longer seal."""
        with self._editing(number):
            if (first := self._card(number, card.digest)) is None or card.scored_s > first.scored_s:
                card.save(self.answer_path(number, card.digest))

    def retire(self, number: int, now: datetime) -> None:
        with self._editing(number) as seal:
            seal.retired = seal.retired or now

    def answer(self, digest: str) -> Answer | None:
        """What the latest seal to score this bundle measured."""
        for number, seal in reversed(list(enumerate(self._read(), start=1))):
            for count, look in reversed(list(enumerate(seal.looks, start=1))):
                if look.digest == digest and (card := self._card(number, digest)):
                    return Answer(number, count, look, card)
        return None

    def answer_path(self, number: int, digest: str) -> Path:
        return self.folder / str(number) / f"{digest[:16]}.json"

    def _card(self, number: int, digest: str) -> Scorecard | None:
        """None if the look did not finish, or measured less than this release checks."""
        try:
            card = Scorecard.load(self.answer_path(number, digest))
        except InputError:
            return None
        return card if (card.digest, card.scored_on) == (digest, "sealed") else None

    def _current(self, seals: list[Seal], number: int) -> Seal:
        # The last one may have retired already, if a run ended before it could rewrite the split.
        if len(seals) not in (number - 1, number) or not all(seal.retired for seal in seals[: number - 1]):
            raise InputError(
                f"splits.json holds seal {number}, which does not follow from the history in {self.path}. "
                f"{self._remedy}"
            )
        if len(seals) < number:
            seals.append(Seal())
        return seals[-1]

    @property
    def _remedy(self) -> str:
        return (
            f"Restore splits.json and {self.folder.name}/ from the same commit. Deleting both starts afresh, with "
            "a seal that earlier models have seen."
        )

    @contextmanager
    def _editing(self, number: int) -> Iterator[Seal]:
        self.lock.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.lock):
            seals = self._read()
            seal = self._current(seals, number)
            before = seal.model_dump()
            yield seal
            if seal.model_dump() != before:
                write_seals(self.path, seals)
                for folder in (self.folder, self.folder.parent):
                    _sync(folder)

    def _read(self) -> list[Seal]:
        return read_seals(self.path, self._remedy)


def read_seals(path: Path, remedy: str = "Restore it from version control.") -> list[Seal]:
    """Oldest first. There are none before the first look."""
    if not path.exists():
        return []
    with FORMAT._replace(remedy=remedy).reading(path) as content:
        return TypeAdapter(dict[str, list[Seal]]).validate_python(content)["seals"]


def write_seals(path: Path, seals: list[Seal]) -> None:
    FORMAT.write(path, {"seals": [each.model_dump(mode="json") for each in seals]})


def _sync(folder: Path) -> None:
    """A rename survives a power cut only once its folder is on disk."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
