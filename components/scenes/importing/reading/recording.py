"""What bags and folders of frames have in common. Times are in seconds, on the recording's own clock."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.importing.reading.lens import Lens
from softgate.components.scenes.importing.reading.pictures import Kind, read_picture
from softgate.components.scenes.importing.reading.transforms import Transforms

LONGEST_STEP_S = 0.25
"""Joints that are silent for longer were not being recorded, or report only changes."""


@dataclass(frozen=True, eq=False)
class Feed:
    """One topic or folder of pictures."""

    name: str
    kind: Kind
    times: Floats
    """Rising."""
    size: tuple[int, int]
    """Width and height."""
    frame: str = ""
    lens: Lens | None = None
    files: Sequence[Path] = ()
    """One for each time, unless they are in a bag."""

    @property
    def period(self) -> float:
        """Lost frames and pauses do not count."""
        steps = np.diff(self.times)
        usual = np.quantile(steps, 0.5, method="lower")
        return float(steps[np.abs(steps - usual) < 0.4 * usual].mean())

    def nearest(self, times: Floats) -> NDArray[np.intp]:
        return np.searchsorted((self.times[1:] + self.times[:-1]) / 2, times)


class Device(NamedTuple):
    """One camera's feeds. One that lacks colour is known only by its other topics."""

    colour: Feed | None = None
    depth: Feed | None = None
    mask: Feed | None = None


class Signal(NamedTuple):
    times: Floats
    values: Floats

    @classmethod
    def of(cls, times: Floats, values: Floats) -> "Signal":
        """In order of time, without blanks and repeats."""
        known = np.isfinite(times) & np.isfinite(values)
        times, rows = np.unique(times[known], return_index=True)
        return cls(times, values[known][rows])

    def at(self, times: Floats) -> Floats:
        """Interpolated, but held over a silence."""
        before = (np.searchsorted(self.times, times, "right") - 1).clip(0)
        silence = self.times[(before + 1).clip(max=len(self.times) - 1)] - self.times[before]
        return np.where(silence > LONGEST_STEP_S, self.values[before], np.interp(times, *self))


Wanted = Mapping[Feed, Sequence[int]]
Pictures = Iterator[tuple[Feed, int, NDArray]]


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    devices: dict[str, Device]
    joints: dict[str, Signal]
    transforms: Transforms = field(default_factory=Transforms)
    urdf: bytes | None = None
    from_bag: Callable[[Wanted], Pictures] | None = None
    joint_topics: Mapping[str, bool] = field(default_factory=dict)
    """Those of a bag that were read, and whether each is used."""

    def read(self, wanted: Wanted) -> Pictures:
        """Each picture once, in any order."""
        for feed, numbers in wanted.items():
            for number in sorted(set(numbers)) if feed.files else ():
                yield feed, number, read_picture(feed.files[number], feed.kind)
        if self.from_bag:
            yield from self.from_bag({feed: each for feed, each in wanted.items() if not feed.files})
