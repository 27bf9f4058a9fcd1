"""The certificate: a verdict on one bundle, and the checks behind it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, get_args

from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError

FORMAT = 1

Outcome = Literal["passed", "failed", "not_enough_data"]
Verdict = Literal["certified", "provisional", "refused"]


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Outcome
    detail: str
    """What was measured, against which limit, and what more is needed."""

    def __post_init__(self) -> None:
        if self.outcome not in get_args(Outcome):
            raise ValueError(f"{self.outcome!r} is not one of {get_args(Outcome)}")


@dataclass(frozen=True)
class SealedLook:
    """The look at a seal that a certificate rests on."""

    number: int
    """Which of the workspace's seals, from 1."""
    look: int
    """Which of its looks, from 1."""
    at: str
    """ISO 8601, with the time zone."""
    drift: tuple[str, ...]
    """A sentence for each figure on which the validation and the sealed logs disagree."""


@dataclass(frozen=True)
class Certificate:
    digest: str
    checks: tuple[Check, ...]
    scored_on: str = "validation"
    seal: SealedLook | None = None
    """Without it the bundle is not released, whatever its verdict."""

    @property
    def verdict(self) -> Verdict:
        """It follows from the checks, so editing the verdict in the file changes nothing."""
        outcomes = {check.outcome for check in self.checks}
        if "failed" in outcomes or not outcomes:
            return "refused"
        return "provisional" if "not_enough_data" in outcomes else "certified"

    def save(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, "verdict": self.verdict, **asdict(self)})

    @classmethod
    def load(cls, path: Path) -> "Certificate":
        try:
            stored = json.loads(path.read_text(encoding="utf-8"))
            if stored["format"] != FORMAT:
                raise InputError(
                    f"{path} has certificate format {stored['format']!r}, and this release reads format {FORMAT}. "
                    "Upgrade Softgate."
                )
            checks, seal = tuple(Check(**each) for each in stored["checks"]), stored.get("seal")
            look = SealedLook(**{**seal, "drift": tuple(seal["drift"])}) if seal else None
            return cls(stored["digest"], checks, stored["scored_on"], look)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is not a readable certificate ({error}). `softgate run` writes one."
            ) from error
