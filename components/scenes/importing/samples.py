"""A few moments from all over the recordings, on which the cameras are checked and the table's looks are learnt."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.importing.cutting import Cut
from softgate.components.scenes.importing.gripper import Gripper
from softgate.components.scenes.importing.reading.recording import Signal
from softgate.components.scenes.importing.views import Shot, View, read_shots
from softgate.edge.errors import InputError

_CUTS, _MOMENTS = 12, 30


class Sample(NamedTuple):
    shot: Shot
    joints: Mapping[str, Signal]
    grasp: Floats
    """(3,) where the gripper closes in its sequence"""
    first: bool
    """Whether it is from before that."""


def take_samples(cuts: Sequence[Cut], views: Sequence[View], gripper: Gripper) -> list[list[Sample]]:
    """For each view."""
    chosen = np.unique(np.linspace(0, len(cuts) - 1, _CUTS).round().astype(int))
    samples: list[list[Sample]] = [[] for _ in views]
    for number, cut in enumerate(cuts[k] for k in chosen):
        later = _MOMENTS // len(chosen)
        shares = (np.arange(later) + (0.5 + 0.618 * number) % 1) / later
        lead = cut.grasp - cut.start
        times: Floats = np.r_[
            cut.start + lead * np.array([0.1, 0.4]), cut.grasp + shares * (cut.end - cut.grasp)
        ]
        grasp = gripper.path(cut.recording.joints, np.array([cut.grasp]))[0]
        shots = read_shots(cut.recording, views, dict.fromkeys(cut.recording.devices, times))
        for own, seen in zip(samples, shots, strict=True):
            own += [Sample(s, cut.recording.joints, grasp, True) for s in seen[:2] if s][:1]
            own += [Sample(s, cut.recording.joints, grasp, False) for s in seen[2:] if s]
    for view, own in zip(views, samples, strict=True):
        if not own:
            raise InputError(
                f"The camera {view.camera.name} has no masks with its pictures' stamps. Give a mask for every "
                "picture, with the same stamp."
            )
        if view.deep and not any(np.any(each.shot.depth) for each in own if each.shot.depth is not None):
            raise InputError(
                f"The depth of the camera {view.camera.name} is blank. Give it in millimetres or metres, with its "
                "colour pictures' stamps."
            )
    return samples
