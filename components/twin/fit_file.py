"""`twin.json`: what recalibrations have told the pipeline."""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from softgate.components.logs.episodes import Episode
from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError

FORMAT = 1


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Fit(_Record):
    """The healthy robot, as the latest recalibration knows it."""

    recalibration: int
    simulator: str | list[str]
    draws: list[dict[str, float]]


class Acceptance(_Record):
    """A change that the user has declared healthy."""

    recalibration: int
    simulator: str | list[str]
    before: dict[str, float]
    after: dict[str, float]
    logs: list[str]
    """The digests of the logs from before the change."""
    code: str | None = None
    """The digest of the simulator's files, to which `before` and `after` belong."""


class Calibration(_Record):
    fit: Fit | None = None
    accepted: list[Acceptance] = []

    def carries(self, episode: Episode) -> bool:
        """Whether it is from before an accepted change."""
        return any(episode.origin and episode.origin.digest in each.logs for each in self.accepted)

    def save(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, **self.model_dump()})

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        if not path.exists():
            return cls()
        try:
            content = json.loads(path.read_text(encoding="utf-8-sig"))
            if (version := content.pop("format")) != FORMAT:
                raise InputError(
                    f"{path.name} has the format {version}, of a later release. Upgrade Softgate."
                )
            return cls.model_validate(content)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise InputError(
                f"{path.name} is damaged ({cause}). Restore it from version control. "
                "Deleting it forgets every recalibration and acceptance."
            ) from error
