"""`maintenance.json`: what people found, and what they decided."""

import json
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from softgate.components.field.repair import Answer
from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError
from softgate.pipelines.workspace.paths import Workspace

FORMAT = 1


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))


class Outcome(_Entry):
    event: Literal["outcome"] = "outcome"
    alarm: str
    """The name of its folder."""
    outcome: Literal["false", "repaired", "replaced"]
    kind: str | None = None
    part: str | None = None
    note: str = ""


class Checked(_Entry):
    event: Literal["check"] = "check"
    log: str
    digest: str
    """Of the gate that it was checked by."""
    answer: Answer
    finding: str


class Reference(_Entry):
    event: Literal["reference"] = "reference"
    number: int
    logs: tuple[str, ...]
    note: str = ""


Entry = Outcome | Checked | Reference
_ENTRIES = TypeAdapter(list[Annotated[Entry, Field(discriminator="event")]])


def read_journal(workspace: Workspace) -> list[Entry]:
    """Oldest first."""
    path, remedy = workspace.journal, "Restore it from version control."
    if not path.exists():
        return []
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        if content["format"] != FORMAT:
            raise InputError(
                f"{path} is in format {content['format']!r}, and this release reads {FORMAT}. Upgrade it."
            )
        return _ENTRIES.validate_python(content["entries"])
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, ("entries", *first["loc"])))
        raise InputError(f"{path} is damaged at {place} ({first['msg']}). {remedy}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). {remedy}") from error


def note_down(workspace: Workspace, entry: Entry) -> None:
    """The caller holds the run's lock."""
    entries = [each.model_dump(mode="json") for each in (*read_journal(workspace), entry)]
    write_json(workspace.journal, {"format": FORMAT, "entries": entries})
