"""The `ingest`, `validate` and `split` sections of `params.yaml`."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from softgate.components.settings import Section

TimeUnit = Literal["s", "ms", "us", "ns", "ticks"]
DecimalMark = Literal[".", ","]
RotationKind = Literal["radians", "degrees", "quaternion", "rotation_vector", "none"]
Name = Annotated[str, Field(min_length=1)]

LOWEST_RATE_HZ = 0.5
HIGHEST_RATE_HZ = 1000.0
HOLE_S = 0.5


@dataclass(frozen=True)
class Hints:
    """The user's settings for how to read a log. `IngestSettings` explains each."""

    time: str | None = None
    time_unit: TimeUnit | None = None
    rate_hz: float | None = None
    episode: str | None = None
    decimal: DecimalMark | None = None
    hole_s: float = HOLE_S
    series: str | None = None
    sentinels: tuple[float, ...] = ()
    """All that are declared, for any sensor."""


class IngestSettings(Section):
    """Which columns to read from the logs, and the rate to bring them to."""

    sensors: list[Name] = Field(min_length=1)
    """Names or patterns of the sensor columns, such as x*."""
    commands: list[Name] = Field(default=[])
    """Names or patterns of the command columns; may be empty."""
    context: list[Name] = Field(default=[])
    """Columns that are inputs to the model but are not monitored, such as a payload or the temperature."""
    order: list[Name] = Field(default=[])
    """The order of the channels in the gate's arrays, which your controller relies on. Any not listed come last."""
    poses: list[Name] = Field(default=[])
    """The sensors whose zero moves when the robot is re-mounted, such as x*. A tare shifts these alone."""
    mounting: Literal["auto", "day", "folder", "log", "none"] | dict[Name, Name] = "auto"
    """How to tell one mounting of the robot from the next: day, folder, log, none, or labels by file pattern, such as
    {"old_*": "spring"}. auto uses a log's day if its time stamps or its path give one, and else its folder."""
    time: Name | None = None
    """The time column; null finds one with an obvious name."""
    time_unit: TimeUnit | None = None
    """s, ms, us, ns, or ticks for a counter at rate_hz; null reads it from the column's name or steps."""
    rate_hz: float | None = Field(default=None, ge=LOWEST_RATE_HZ, le=HIGHEST_RATE_HZ)
    """The control rate; null takes it from the time column."""
    episode: Name | None = None
    """A column whose value changes when a new episode starts."""
    series: Name | None = None
    """In a table with one row for each signal or marker, the column that names it; null finds one that plainly does."""
    decimal: DecimalMark | None = None
    """The decimal mark of text logs, "." or ","; null takes it from each file's numbers."""
    hole_s: float = Field(default=HOLE_S, gt=0)
    """A gap in time longer than this starts a new episode. A slow log may always skip three samples."""
    sentinels: list[float] | dict[str, list[float]] = Field(default=[])
    """Values logged in place of a reading: [-999] for all sensors, or by pattern, {"p*": [-1]}."""
    rotations: dict[Name, RotationKind | PositiveFloat] = Field(default={})
    """Rotations that are not found by themselves, by pattern: radians, degrees, the counts in one turn, quaternion or
    rotation_vector, such as {"enc*": 4096}. none leaves a channel as it was logged."""

    @property
    def hints(self) -> Hints:
        lists = self.sentinels.values() if isinstance(self.sentinels, dict) else [self.sentinels]
        clock, codes = (
            (self.time, self.time_unit, self.rate_hz),
            tuple(code for each in lists for code in each),
        )
        return Hints(*clock, self.episode, self.decimal, self.hole_s, self.series, codes)


class ValidateSettings(Section):
    """What the logs must satisfy before anything trains on them."""

    ranges: dict[str, tuple[float | None, float | None]] = Field(default={})
    """Lowest and highest possible value by channel pattern, {"p*": [0, 300]}; null leaves a side open."""
    max_gap_s: float = Field(default=10.0, gt=0)
    """The longest that a sensor may go without a reading; raise it for long occlusions."""
    max_stuck_s: float = Field(default=20.0, gt=0)
    """The longest that a sensor may hold one value while the robot moves."""
    may_be_constant: list[Name] = Field(default=[])
    """Patterns of sensors that may hold one value for any time, such as a limit switch."""
    max_scale_ratio: float = Field(default=30.0, gt=1)
    """How many times larger a sensor's values may be in some logs than in the rest."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        for pattern, (low, high) in self.ranges.items():
            if low is not None and high is not None and low >= high:
                raise ValueError(f"the range of {pattern!r} is [{low:g}, {high:g}]: put the lower end first")
        return self


class SplitSettings(Section):
    """How new logs are divided between training and the seal. Logs that splits.json already lists never move."""

    sealed: float = Field(default=0.10, ge=0.01, le=0.5)
    """The share of the data that is kept back as the seal, the final test set. The rest is for training."""
    reserve: float = Field(default=0.15, ge=0, le=0.5)
    """The share of later logs' training data that is instead kept unused, to become the next seal."""
    new_seal_s: float = Field(default=300.0, gt=0)
    """If the reserve was too small, a new seal fills from new logs, up to this length or that of the last seal."""
    min_runs: int = Field(default=10, ge=4)
    """With at least this many runs, whole runs are sealed. With fewer, the runs are cut into blocks."""
    block_s: float = Field(default=10.0, gt=0)
    """The shortest block that a run should be cut into. The logs must add up to four times this."""
    guard_s: float = Field(default=1.0, ge=0)
    """The time left unused on each side of a sealed block; raise it for a robot that settles slowly."""
    seed: int = Field(default=0, ge=0)
    """The random seed that chooses among equally good splits."""

    @model_validator(mode="before")
    @classmethod
    def _drop_retired_keys(cls, values: object) -> object:
        """The `params.yaml` of an earlier release also gives shares to calibration and validation."""
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if key not in ("calibration", "validation")}

    @model_validator(mode="after")
    def _check_guard(self) -> Self:
        if self.guard_s > self.block_s / 2:
            raise ValueError(f"guard_s is {self.guard_s:g}: raise block_s to at least twice that")
        return self
