"""The set that each sequence belongs to, recorded once by its content. Seven in ten train, and the rest are unseen."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from softgate.components.scenes.capture.description import Scene, digest_of
from softgate.edge.errors import InputError
from softgate.edge.json_file import JsonFormat

Subset = Literal["train", "validation", "sealed"]
FORMAT = JsonFormat(1, "Restore it from version control.", key="version")
FEWEST = 5
_UNSEEN = 0.3


class Place(BaseModel):
    name: str
    part: Subset


class Places(BaseModel):
    version: Literal[1] = 1
    seal: int = 1
    sequences: dict[str, Place] = {}
    """By digest."""

    @classmethod
    def load(cls, path: Path) -> "Places":
        if not path.exists():
            return cls()
        with FORMAT.reading(path, with_version=True) as stored:
            return cls.model_validate(stored)

    def save(self, path: Path) -> None:
        FORMAT.write(path, self.model_dump())

    def folders(self, present: Mapping[str, Path], part: Subset) -> list[Path]:
        return sorted(
            path
            for digest, path in present.items()
            if digest in self.sequences and self.sequences[digest].part == part
        )

    def with_new(self, present: Mapping[str, Path]) -> "Places":
        """New sequences fill the seal first. One that replaces another of its name joins that one's set."""
        if len(present) < FEWEST:
            raise InputError(
                f"There are {len(present)} different sequences, and it takes {FEWEST}. Record more."
            )
        unseen = max(round(_UNSEEN * len(present)), 2)
        wanted: dict[Subset, int] = {"sealed": (unseen + 1) // 2, "validation": unseen // 2}
        earlier = {each.name: each.part for each in self.sequences.values()}
        placed = self.model_copy(deep=True)
        for digest in sorted(
            present.keys() - self.sequences.keys(), key=lambda d: (present[d].name not in earlier, d)
        ):
            lacking = (part for part, count in wanted.items() if len(placed.folders(present, part)) < count)
            part: Subset = earlier.get(present[digest].name) or next(lacking, "train")
            placed.sequences[digest] = Place(name=present[digest].name, part=part)
        return placed

    def rotated(self) -> "Places":
        """The split with the sealed sequences moved to training, and an empty next seal."""
        opened = {
            d: Place(name=p.name, part="train") if p.part == "sealed" else p
            for d, p in self.sequences.items()
        }
        return Places(seal=self.seal + 1, sequences=opened)


def by_digest(scene: Scene) -> dict[str, Path]:
    """A copy counts once."""
    return {digest_of(path): path for path in reversed(scene.sequences)}
