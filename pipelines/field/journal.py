"""`maintenance.json`: what people found, and what they decided."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from softgate.components.field.repair import Answer
from softgate.edge.json_file import JsonFormat
from softgate.pipelines.workspace.paths import Workspace

FORMAT = JsonFormat(1, "Restore it from version control.")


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
    """The digest of the gate that checked the log."""
    answer: Answer
    finding: str


class Reference(_Entry):
    event: Literal["reference"] = "reference"
    number: int
    logs: tuple[str, ...]
    note: str = ""


Entry = Outcome | Checked | Reference
_CONTENT = TypeAdapter(dict[str, list[Annotated[Entry, Field(discriminator="event")]]])


def read_journal(workspace: Workspace) -> list[Entry]:
    """Oldest first."""
    if not workspace.journal.exists():
        return []
    with FORMAT.reading(workspace.journal) as content:
        return _CONTENT.validate_python(content)["entries"]


def note_down(workspace: Workspace, entry: Entry) -> None:
    """Append an entry to the journal. The caller holds the run's lock."""
    entries = [each.model_dump(mode="json") for each in (*read_journal(workspace), entry)]
    FORMAT.write(workspace.journal, {"entries": entries})
