"""The ledger, `splits.json`: which rows of which log belong to which set of the split."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from softgate.components.logs.folders import VOUCHED, category_of
from softgate.edge.atomic import write_json, write_text
from softgate.edge.json_file import JsonFormat

FORMAT = JsonFormat(
    1,
    "Restore it from version control. Deleting it splits all logs anew, sealed ones included.",
    key="version",
)

Subset = Literal["train", "validation", "sealed"]
SUBSETS: tuple[Subset, ...] = get_args(Subset)
Place = Literal[Subset, "reserve"]
"""The reserve waits for the next seal. Nothing reads it."""
PLACES: tuple[Place, ...] = get_args(Place)
Recorded = Literal[Place, "calibration"]
"""The names that a stored span may have. `PlacedLog.place_of` gives the set that each counts as."""
Method = Literal["runs", "blocks"]

_AFTER_ROTATION: dict[Recorded, Recorded] = {"sealed": "train", "reserve": "sealed"}


class PlacedLog(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    digest: str
    name: str
    """What the log was called when it was placed. A later log that takes its name counts as an edit of it."""
    spans: tuple[tuple[NonNegativeInt, NonNegativeInt, Recorded], ...]
    """(first data row, one past the last, set), in order. Rows in no span are guard gaps."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        edges = [edge for start, stop, _ in self.spans for edge in (start, stop)]
        if edges != sorted(edges):
            raise ValueError(f"the spans of {self.name} overlap or are out of order")
        return self

    def place_of(self, recorded: Recorded) -> Place:
        """Earlier releases held logs out for calibration and validation. Now only vouched logs stay out of training."""
        if recorded == "calibration" or (recorded == "validation" and category_of(self.name) != VOUCHED):
            return "train"
        return recorded

    def rotated(self) -> "PlacedLog":
        spans: list[tuple[int, int, Recorded]] = []
        for start, stop, before in self.spans:
            place = _AFTER_ROTATION.get(before, before)
            if spans and spans[-1][2] == place == "train":  # the gap between them guards nothing now
                start = spans.pop()[0]
            spans.append((start, stop, place))
        return PlacedLog(digest=self.digest, name=self.name, spans=tuple(spans))


class DoubtedLog(BaseModel):
    """A new log on which the champion raised the alarm. It is held aside until a person calls it healthy."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    digest: str
    name: str
    finding: str
    answer: Literal["healthy", "worn", "changed"] | None = None


class Ledger(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    method: Method
    """How the first logs were split, which later ones follow."""
    logs: tuple[PlacedLog, ...]
    """In the order of their recording. Of two that share data, the earlier keeps it."""
    seal: PositiveInt = 1
    """Which seal the sealed spans form."""
    retired_s: float = Field(default=0.0, ge=0, allow_inf_nan=False)
    """The length of the seal before it."""
    reference: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The start and stop, in `logs`, of the healthy reference of the present robot. None means all of them."""
    degraded: tuple[PlacedLog, ...] = ()
    """One entry for each degraded run."""
    doubted: tuple[DoubtedLog, ...] = ()

    @property
    def held(self) -> set[str]:
        """The digests of the logs that are held aside."""
        return {log.digest for log in self.doubted if log.answer != "healthy"}

    @property
    def unanswered(self) -> list[DoubtedLog]:
        return [log for log in self.doubted if log.answer is None]

    @property
    def awaits_reference(self) -> bool:
        """Whether the next logs are split as the first were."""
        return self.reference == (len(self.logs), len(self.logs))

    def adopting(self, logs: Iterable[PlacedLog]) -> "Ledger":
        """With those of `logs` that it lacks and does not hold aside."""
        known = {log.digest for log in self.logs} | self.held
        return self.model_copy(
            update={"logs": (*self.logs, *(log for log in logs if log.digest not in known))}
        )

    def rotated(self, retired_s: float) -> "Ledger":
        """The seal's rows join training, and the reserve's become the next seal."""
        logs, degraded = (tuple(log.rotated() for log in logs) for logs in (self.logs, self.degraded))
        return self.model_copy(
            update={"logs": logs, "seal": self.seal + 1, "retired_s": retired_s, "degraded": degraded}
        )


def read_ledger(path: Path) -> Ledger | None:
    """None when nothing has been recorded yet."""
    if not path.exists():
        return None
    with FORMAT.reading(path) as content:
        return Ledger.model_validate(content)


def write_ledger(ledger: Ledger, path: Path) -> None:
    """One line for each log, so that a diff shows new logs and nothing else."""
    fields = {FORMAT.key: FORMAT.version, **ledger.model_dump(exclude={"logs", "degraded", "doubted"})}
    entries = [f'  "{name}": {json.dumps(value)}' for name, value in fields.items()]
    for name in ("logs", "degraded", "doubted"):
        if (logs := getattr(ledger, name)) or name == "logs":
            lines = ",\n".join(f"    {json.dumps(log.model_dump(), ensure_ascii=False)}" for log in logs)
            entries.append(f'  "{name}": [\n{lines}\n  ]')
    write_text(path, "{\n" + ",\n".join(entries) + "\n}\n")


class SealStock(BaseModel):
    """How much data the seal has, and how much the next will have. It reveals nothing of the readings."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    number: int
    """Which seal, from 1."""
    sealed_s: float
    missing_s: float
    """The seconds that the seal lacks before it can score anything."""
    reserve_s: float
    next_missing_s: float
    """What the next seal would need, if this one retired now."""
    unrecorded: tuple[PlacedLog, ...]
    """The places given to logs that the ledger lacks. A model may have been trained on them since."""

    def save(self, path: Path) -> None:
        write_json(path, self.model_dump())

    @classmethod
    def load(cls, path: Path) -> "SealStock | None":
        """None until this release has cut the split."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
