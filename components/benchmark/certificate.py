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
class Certificate:
    digest: str
    checks: tuple[Check, ...]
    scored_on: str = "validation"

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
            return cls(
                stored["digest"], tuple(Check(**each) for each in stored["checks"]), stored["scored_on"]
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is not a readable certificate ({error}). `softgate run` writes one."
            ) from error
