"""`twin.json`: what recalibrations have told the pipeline."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, JsonValue

from softgate.components.logs.episodes import Episode
from softgate.edge.json_file import JsonFormat

FORMAT = JsonFormat(
    1, "Restore it from version control. Deleting it forgets every recalibration and acceptance."
)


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
    twin: dict[str, JsonValue] | None = None
    """The `twin` section as it was, if the simulator is a user's twin."""


class FitFile(_Record):
    fit: Fit | None = None
    accepted: list[Acceptance] = []

    def carries(self, episode: Episode) -> bool:
        """Whether it is from before an accepted change."""
        return any(episode.origin and episode.origin.digest in each.logs for each in self.accepted)

    def save(self, path: Path) -> None:
        FORMAT.write(path, {**self.model_dump()})

    @classmethod
    def load(cls, path: Path) -> "FitFile":
        if not path.exists():
            return cls()
        with FORMAT.reading(path) as content:
            return cls.model_validate(content)
