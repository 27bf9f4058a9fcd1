"""The certificate: a verdict on one bundle, and the checks behind it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Literal, get_args

from softgate.edge.capabilities import CAPABILITIES
from softgate.edge.json_file import JsonFormat

FORMAT = JsonFormat(2, "`softgate run` writes a new certificate.")

Outcome = Literal["passed", "failed", "not_enough_data", "withdrawn"]
"""A withdrawn check has failed. The gate loses that capability, but may still be released."""
Verdict = Literal["certified", "provisional", "refused"]
WORST_FIRST: tuple[Outcome, ...] = ("failed", "withdrawn", "not_enough_data", "passed")
SealState = Literal["scored", "not_scored", "waiting"]
"""scored: on the sealed logs. not_scored: it has not passed validation. waiting: no seal can score it."""


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Outcome
    detail: str
    """What was measured, against which limit, and what more is needed."""
    capability: str | None = None
    """The capability that it certifies; None if it is about the gate as a whole."""
    cause: str | None = None
    """Of a failure: the logs and the channels in which it shows most."""
    remedy: str | None = None
    """Of a failure: the next thing to do."""

    def __post_init__(self) -> None:
        if self.outcome not in get_args(Outcome):
            raise ValueError(f"{self.outcome!r} is not one of {get_args(Outcome)}")

    @property
    def explained(self) -> str:
        return " ".join(filter(None, (self.detail, self.cause, self.remedy)))


def worst(checks: Iterable[Check]) -> Check:
    """The first of those with the worst outcome."""
    return min(checks, key=lambda each: WORST_FIRST.index(each.outcome))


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
    """The release checks of the bundle with that digest."""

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

    @property
    def capabilities(self) -> dict[str, Outcome]:
        """Each capability's worst outcome. One with no checks does not apply to this robot, and is left out."""
        checks = {name: [each for each in self.checks if each.capability == name] for name in CAPABILITIES}
        return {name: worst(own).outcome for name, own in checks.items() if own}

    @property
    def next_step(self) -> str | None:
        """What to do about the check that matters most, if any has failed."""
        failed = sorted(
            (each for each in self.checks if each.remedy), key=lambda each: WORST_FIRST.index(each.outcome)
        )
        return " ".join(filter(None, (failed[0].cause, failed[0].remedy))) if failed else None

    def save(self, path: Path) -> None:
        FORMAT.write(path, {"verdict": self.verdict, "capabilities": self.capabilities, **asdict(self)})

    @classmethod
    def load(cls, path: Path) -> "Certificate":
        with FORMAT.reading(path) as stored:  # format 2 only adds to format 1
            checks, seal = tuple(Check(**each) for each in stored["checks"]), stored.get("seal")
            look = SealedLook(**{**seal, "drift": tuple(seal["drift"])}) if seal else None
            return cls(stored["digest"], checks, stored["scored_on"], look)


@dataclass(frozen=True)
class SealSummary:
    """A candidate's result on the seal, for a page or a terminal."""

    state: SealState
    finding: str
    """One sentence that says what happened."""
    number: int
    """Which of the workspace's seals, from 1."""
    duration_s: float
    """The length of its logs."""
    looks_used: int
    looks_allowed: int
    retires_on: date | None
    """None until its first look, and once it has retired."""
    checks: tuple[Check, ...] = ()
    """The release checks on the sealed logs alone. The certificate's own checks are the worse of both sets'."""
    drift: tuple[str, ...] = ()
    """A sentence for each figure on which the validation and the sealed logs disagree."""
    remedy: str | None = None
    """What the user must do. While the state is waiting, the candidate is not released whatever its verdict."""
