"""The `degraded` section of `params.yaml`."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from softgate.components.degraded.kinds import checked_kind
from softgate.components.logs.settings import Name
from softgate.components.settings import Section
from softgate.edge.faults import STIFFNESS, Fault


class Label(Section):
    """What is worn."""

    kind: Name
    """A built-in kind of wear, or a name of your own."""
    part: Name | None = None
    """Null for the robot as a whole, or when the part is not known."""
    severity: float | None = None
    """For steady wear, as a share of its kind's limit."""

    @property
    def fault(self) -> Fault:
        return Fault(self.kind, self.part)

    @field_validator("kind")
    @classmethod
    def _check_kind(cls, kind: str) -> str:
        return checked_kind(kind)

    @model_validator(mode="after")
    def _check_severity(self) -> Self:
        if self.severity == 0 or (self.severity and self.severity < 0 and self.kind != STIFFNESS):
            raise ValueError(
                f"severity is {self.severity:g}, but it is a share of the limit, above 0 (or below, for "
                "stiffness that falls). Correct it, or leave it out"
            )
        return self


class FileLabel(Label):
    """Times are in seconds from each log's first row."""

    files: Name
    """The logs that it labels: a name or a pattern, such as "leak_*.csv"."""
    onset_s: float = Field(default=0.0, ge=0)
    """When the wear begins. The rows before it are healthy."""
    end_s: float | None = None
    """When the wear ends; null means the end of the log."""
    limit_s: float | None = None
    """When growing wear reaches its limit, if that is known."""

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        for key, time_s in (("end_s", self.end_s), ("limit_s", self.limit_s)):
            if time_s is not None and time_s <= self.onset_s:
                raise ValueError(
                    f"{key} is {time_s:g}, which is not after onset_s ({self.onset_s:g}). Count both from the "
                    "log's first row"
                )
        if self.limit_s is not None and self.severity is not None:
            raise ValueError(
                "limit_s is for wear that grows, and severity for steady wear. Keep one of the two"
            )
        return self


class DegradedSettings(Section):
    """Which of the logs show a worn robot."""

    runs: list[FileLabel] = Field(default=[])
    """Labels by file name, such as [{"files": "leak_*.csv", "kind": "leak", "part": "wrist", "onset_s": 40}]. Each
    may add end_s, and limit_s (when the wear reached its limit) or a steady severity. A kind may be your own."""
    column: Name | None = None
    """A column that labels each row: blank, 0 or healthy; or a kind and a part, such as "leak wrist"."""
    codes: dict[int | Name, Label | None] = Field(default={})
    """What the column's other values mean: {1: {"kind": "leak", "part": "wrist"}}; null is healthy."""

    @property
    def kinds(self) -> set[str]:
        """The kinds of wear that the labels name."""
        return {label.kind for label in (*self.runs, *self.codes.values()) if label}

    @model_validator(mode="after")
    def _check_column(self) -> Self:
        if self.codes and self.column is None:
            raise ValueError("codes are given, but no column. Set column to the one that holds them")
        return self
