"""What the seal says about one candidate, in words and numbers that a page or a terminal can show."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from softgate.components.benchmark.certificate import Check

SealState = Literal["scored", "not_scored", "waiting"]
"""scored: on the sealed logs. not_scored: it has not passed validation. waiting: no seal can score it."""


@dataclass(frozen=True)
class SealSummary:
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
    """The release checks on the sealed logs alone. The certificate's own checks are the worse of both parts'."""
    drift: tuple[str, ...] = ()
    """A sentence for each figure on which the validation and the sealed logs disagree."""
    remedy: str | None = None
    """What the user must do. While the state is waiting, the candidate is not released whatever its verdict."""
