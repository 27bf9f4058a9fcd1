"""The page of overlays: the robot's outline on each camera's pictures, and the masks of each sequence."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from softgate.components.report.html import render
from softgate.components.scenes.importing.alignment import Fit
from softgate.components.scenes.importing.drawing import Figure
from softgate.components.scenes.importing.reading.recording import Recording
from softgate.components.scenes.importing.takes import Take

_ROBOT, _OBJECT = (255, 40, 200), (0, 255, 255)
_SHOWN, _LARGE, _SMALL = 3, 560, 320


class CameraEntry(NamedTuple):
    fit: Fit
    feeds: list[str]
    given: list[str]
    corrected: list[str]


class SequenceEntry(NamedTuple):
    name: str
    """Blank if it was left out."""
    recording: str
    start_s: float
    frames: int = 0
    pictures: Sequence[str] = ()
    why_not: str = ""


@dataclass
class Findings:
    """What an import found, as far as it got."""

    cameras: list[CameraEntry] = field(default_factory=list)
    sequences: list[SequenceEntry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rate_hz: float = 0.0

    @property
    def kept(self) -> list[SequenceEntry]:
        return [each for each in self.sequences if each.name]

    def page(self, refusal: str = "") -> str:
        return render("scene_import.html", found=self, refusal=refusal)


def _overlaid(rgb: NDArray, width: int, *outlines: tuple[NDArray, tuple[int, int, int]]) -> str:
    size = width, round(width * rgb.shape[0] / rgb.shape[1])
    picture, packed = cv2.resize(rgb, size), io.BytesIO()
    for mask, colour in outlines:
        large = (cv2.resize(mask.astype(np.uint8) * 255, size) > 127).view(np.uint8)
        contours = cv2.findContours(large, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        cv2.drawContours(picture, contours, -1, colour, 1 + (width > _SMALL))
    Image.fromarray(picture).save(packed, "JPEG", quality=80, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(packed.getvalue()).decode()


def camera_entry(fit: Fit, figure: Figure, recording: Recording) -> CameraEntry:
    given, corrected = [], []
    for sample in (fit.samples[k] for k in np.linspace(0, len(fit.samples) - 1, _SHOWN, dtype=int)):
        stamped = figure.poses(sample.joints, np.array([sample.shot.time]))[0]
        given.append(
            _overlaid(sample.shot.rgb, _LARGE, (figure.draw(stamped, fit.view.camera).face >= 0, _ROBOT))
        )
        if fit.view.deep and not fit.fault:
            drawn = figure.draw(fit.robot(sample)[0], fit.camera)
            corrected.append(_overlaid(sample.shot.rgb, _LARGE, (drawn.face >= 0, _ROBOT)))
    feeds = [feed.name for feed in recording.devices[fit.camera.name] if feed]
    return CameraEntry(fit, feeds, given, corrected)


def strip_of(take: Take) -> list[str]:
    """Each camera's first frame, and one from late in the motion."""
    shots = (own[k] for k in (0, 2 * len(take.times) // 3) for own in take.footage.values())
    return [_overlaid(each.rgb, _SMALL, (each.robot, _ROBOT), (each.object, _OBJECT)) for each in shots]
