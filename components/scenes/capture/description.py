"""A scene's folder: what `scene.json` says, and its sequences. See docs/reference/files.md for the format."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationError, model_validator

from softgate.components.scenes.capture.cameras import Camera, load_cameras, read_json
from softgate.components.settings import Section
from softgate.edge.errors import InputError

FORMAT = 1
Point = tuple[float, float, float]
Row = tuple[float, float, float, float]
Positive = Annotated[float, Field(gt=0)]


class RobotDescription(Section):
    gripper_link: str
    """The link of `robot.urdf` whose frame the fingers are given in."""
    pinch: Point = (0.0, 0.0, 0.0)
    """Where the fingers meet, in that frame."""
    pointing: Point = (1.0, 0.0, 0.0)
    opening_along: Point = (0.0, 1.0, 0.0)
    closed_below: Positive = 0.02
    """The opening, in metres, under which the gripper holds."""


class Ruler(Section):
    """Two points in the cameras' frame, and how far apart they really are."""

    ends: tuple[Point, Point]
    metres: Positive


class Anchor(Section):
    """One camera's pose in the robot's base frame."""

    camera: str
    camera_to_robot: tuple[Row, Row, Row, Row]


class Table(Section):
    """In the robot's base frame, or in the markers'."""

    point: Point
    normal: Point


class Markers(Section):
    held: list[str] = Field(min_length=1)
    metres: Positive = 1.0
    """For each unit of the file."""
    rope: bool | None = None
    """Whether they lie along a rope, which is then simulated as a rod. By default, their distances decide."""


class Description(Section):
    format: int
    rate_hz: float = Field(ge=1, le=1000)
    simulated: bool = False
    robot: RobotDescription | None = None
    ruler: Ruler | None = None
    anchor: Anchor | None = None
    table: Table | None = None
    markers: Markers | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if (self.robot is None) == (self.markers is None):
            raise ValueError("give either robot, for a filmed scene, or markers")
        return self


@dataclass(frozen=True)
class Scene:
    folder: Path
    description: Description

    @classmethod
    def open(cls, folder: Path) -> "Scene":
        return cls(folder, describe(read_json(folder / "scene.json"), folder / "scene.json"))

    @cached_property
    def cameras(self) -> tuple[Camera, ...]:
        return load_cameras(self.folder / "cameras.json") if self.description.robot else ()

    @property
    def sequences(self) -> list[Path]:
        found = sorted(path for path in (self.folder / "sequences").glob("[!.]*") if path.is_dir())
        if not found:
            raise InputError(
                f"{self.folder / 'sequences'} holds no sequences. Give each a folder of its own there."
            )
        return found


def describe(content: object, path: Path) -> Description:
    if isinstance(content, dict) and content.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path} has format {content['format']!r}, and this release reads {FORMAT}.")
    try:
        return Description.model_validate(content)
    except ValidationError as failure:
        error = min(failure.errors(), key=lambda each: each["type"] != "extra_forbidden")
        place = ".".join(map(str, error["loc"])) or "the top"
        raise InputError(
            f"{path}, at {place}: {error['msg'].removeprefix('Value error, ')}. Correct it."
        ) from None


def digest_of(sequence: Path) -> str:
    """Of its files' names and bytes. Its own name and the true positions play no part."""
    whole = hashlib.sha256()
    for path in sorted(sequence.rglob("[!.]*")):
        if path.is_file() and path.name != "truth.npy":
            with path.open("rb") as file:
                whole.update(bytes(path.relative_to(sequence)) + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
