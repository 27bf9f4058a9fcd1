"""One sequence, ready to be simulated: its splats, their hierarchy, the action, and the tracks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.capture.settings import HierarchySettings, SplatSettings
from softgate.components.scenes.rig import Action, Rig
from softgate.components.scenes.simulator.hierarchy import Body, Skin, body_of_markers, body_of_splats
from softgate.components.scenes.simulator.integrator import Drive
from softgate.components.scenes.splatting.reconstruction import reconstruct
from softgate.components.scenes.splatting.splats import Cloud, Splats
from softgate.components.scenes.tracking import Tracks, track
from softgate.edge.errors import InputError


class Motion(NamedTuple):
    """Of one body's fine clusters, from the first frame on."""

    positions: Tensor
    """(frames, K, 3)"""
    deformations: Tensor
    """(frames, K, 3, 3)"""

    @classmethod
    def of_markers(cls, positions: Floats) -> "Motion":
        """Markers are points, which nothing deforms."""
        return cls(torch.tensor(positions, dtype=torch.float32), torch.eye(3).expand(*positions.shape, 3))


@dataclass(frozen=True, eq=False)
class PreparedSequence:
    rig: Rig
    folder: Path
    splats: Splats | None
    """None with markers."""
    hierarchy: HierarchySettings
    saved_tracks: Tracks | None = None

    @cached_property
    def action(self) -> Action:
        return self.rig.action_of(self.folder) if self.rig.filmed else self.rig.holding(self.sightings)

    @cached_property
    def sightings(self) -> Floats:
        return self.rig.sightings(self.folder)

    @cached_property
    def footage(self) -> list[Footage]:
        return self.rig.footage(self.folder)

    @cached_property
    def cloud(self) -> Cloud:
        assert self.splats
        return self.splats.cloud()

    @cached_property
    def body(self) -> Body:
        if self.splats:
            return body_of_splats(self.cloud, self.hierarchy)
        return body_of_markers(self.sightings[0], self.hierarchy)

    @cached_property
    def skin(self) -> Skin:
        return Skin.of(self.cloud.means, self.body.fine)

    @cached_property
    def driven(self) -> Tensor | None:
        return None if self.splats else torch.tensor(self.rig.held)

    @cached_property
    def tracks(self) -> Tracks:
        if self.saved_tracks:
            return self.saved_tracks
        if self.splats:
            return track(self.body, self.cloud, self.action, self.rig.cameras, self.footage)
        markers = self.sightings.astype(np.float32)
        markers[:, self.rig.held] = self.action.points
        return Tracks(np.nan_to_num(markers), np.array(np.isfinite(markers).all(axis=2), np.float32))

    def __len__(self) -> int:
        return len(self.action.closed)


def first_splats(rig: Rig, folder: Path, settings: SplatSettings) -> Splats:
    shots = [each[0] for each in rig.footage(folder)]
    try:
        return reconstruct(rig.cameras, shots, settings.count, settings.steps)
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None


def drive_of(actions: Sequence[Action], frames: np.ndarray | None = None) -> Drive:
    """At (n, bodies) `frames`, or at all. One that has ended holds still."""
    if frames is None:
        frames = np.arange(max(len(each.closed) for each in actions))[:, None].repeat(len(actions), 1)
    rows = [own.clip(max=len(each.closed) - 1) for each, own in zip(actions, frames.T, strict=True)]
    poses, closed, points = (
        torch.from_numpy(np.stack([field[own] for field, own in zip(fields, rows, strict=True)], 1))
        for fields in zip(*actions, strict=True)
    )
    return Drive(poses.float(), closed, points.float())


def track_error(take: PreparedSequence, motion: Motion) -> float:
    """The mean distance from the tracks in metres, by how well each was seen."""
    positions, weights = take.tracks
    return float(np.average(np.linalg.norm(motion.positions.numpy() - positions, axis=2), weights=weights))
