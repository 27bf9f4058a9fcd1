"""The options that describe a user's logs, as `init` and `inspect` take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import ValidationError

from softgate.components.logs.settings import Hints, IngestSettings
from softgate.edge.errors import InputError


@dataclass(frozen=True)
class Columns:
    """As they were typed."""

    sensors: Sequence[str]
    commands: Sequence[str]
    time: str | None
    time_unit: str | None
    rate: float | None
    episode: str | None
    decimal: str | None
    sentinels: Sequence[str] = ()
    poses: Sequence[str] = ()
    context: Sequence[str] = ()

    @property
    def given(self) -> bool:
        return any(value not in (None, [], ()) for value in vars(self).values())

    def patterns(self) -> tuple[list[str], list[str]]:
        return _listed(self.sensors), _listed(self.commands)

    def hints(self) -> Hints:
        """A log may be inspected at a rate that no control loop has."""
        return replace(replace(self, sensors=["*"], rate=None).settings().hints, rate_hz=self.rate)

    def settings(self) -> IngestSettings:
        if not _listed(self.sensors):
            raise InputError(
                "--sensors is missing. Name the sensor columns, as in --sensors 'x*,y*': "
                "`softgate inspect LOG` lists them."
            )
        values = {
            "sensors": _listed(self.sensors),
            "commands": _listed(self.commands),
            "poses": _listed(self.poses),
            "context": _listed(self.context),
            "time": self.time,
            "time_unit": self.time_unit,
            "rate_hz": self.rate,
            "episode": self.episode,
            "decimal": self.decimal,
            "sentinels": _listed(self.sentinels),
        }
        try:
            return IngestSettings.model_validate(values)
        except ValidationError as failure:
            error = failure.errors()[0]
            key = str(error["loc"][0])
            option = {"rate_hz": "rate", "sentinels": "sentinel"}.get(key, key).replace("_", "-")
            rule = error["msg"].partition(" ")[2].partition(", unable to parse")[0]
            raise InputError(f"--{option} is {error['input']!r}, but it {rule}. Correct it.") from None


def _listed(options: Sequence[str]) -> list[str]:
    return [part.strip() for option in options for part in option.split(",") if part.strip()]
