"""How much fresh data the seal has, and the next one will have. It says nothing of the readings."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from softgate.components.logs.ledger import PlacedLog
from softgate.edge.atomic import write_json


class SealStock(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    number: int
    """Which seal, from 1."""
    sealed_s: float
    missing_s: float
    """What the seal needs before it can score anything."""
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
