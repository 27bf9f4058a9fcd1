"""A batch of attempts at a goal shape, stepped together: what the Gymnasium environments are made of."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.planning.reach import FASTEST, FASTEST_TURN, checked_joints
from softgate.components.scenes.planning.shapes import Goal, read_start
from softgate.components.scenes.planning.world import World
from softgate.components.scenes.simulator.hierarchy import Skin
from softgate.components.scenes.simulator.integrator import State
from softgate.components.scenes.video import draw_frame
from softgate.components.threads import one_thread

ACTIONS = 5
"""The pinch's velocity along x, y and z and about z, as shares of the fastest; and above 0 to close."""
_PARTS = 3  # of a step: in one, the pinch would stray from its line, and nothing would bring it back
Observation = dict[str, NDArray[np.float32]]


class Episodes:
    BOUNDS: ClassVar = {"points": 20.0, "velocities": 20.0, "pinch": 20.0, "joints": 1e3, "goal": 20.0}

    def __init__(
        self, model: SceneModel, goals: Sequence[Goal], joints: ArrayLike, start: Path | str | None,
        seconds: float, tolerance: float, count: int,
    ) -> None:  # fmt: skip
        if not (len(goals) and count > 0 and 0 < seconds < np.inf and tolerance >= 0):
            raise ValueError(
                "there must be a goal and an environment, and seconds and tolerance must be positive"
            )
        self._model, self._goals, self._first = model, goals, checked_joints(model.rig, joints)
        self._world = world = World(model, read_start(model, start), self._first)
        self._cloud, self._tolerance, self._last = world.splats.cloud(), tolerance, world.frames(seconds)
        self._skin, self._copies = Skin.of(self._cloud.means, world.body.fine), world.copies(count)
        self._state = self._start = self._copies.repeated(world.started(self._first))
        self._start_distances = np.array([world.distance(world.started(self._first), each) for each in goals])
        self._joints, (self._frames, self._chosen) = (
            np.tile(self._first, (count, 1)),
            np.zeros((2, count), int),
        )
        self.distances = self._start_distances[self._chosen]

    @property
    def reached(self) -> NDArray[np.bool_]:
        return self.distances <= self._tolerance

    @property
    def overdue(self) -> NDArray[np.bool_]:
        return (self._frames >= self._last) & ~self.reached

    def restart(self, which: NDArray[np.bool_], rng: np.random.Generator) -> None:
        if not which.any():
            return
        rows = torch.from_numpy(which.repeat(len(self._world.body.floor)))
        pairs = zip(self._state, self._start, strict=True)
        self._state = State(*(now.index_put((rows,), first[rows]) for now, first in pairs))
        self._joints[which], self._frames[which] = self._first, 0
        self._chosen[which] = rng.integers(len(self._goals), size=which.sum())
        self.distances[which] = self._start_distances[self._chosen[which]]

    @one_thread()
    def step(self, actions: Floats) -> None:
        if actions.shape != (len(self._joints), ACTIONS) or not np.isfinite(actions).all():
            raise ValueError(f"each action must be {ACTIONS} finite numbers, and these are {actions}")
        world, reach = self._world, self._world.reach
        posture = reach.posture(self._joints[:, :-1])
        travel = actions[:, :4].clip(-1, 1) * (FASTEST, FASTEST, FASTEST, FASTEST_TURN) * reach.period
        here = reach.places(posture)
        for part in range(1, _PARTS + 1):
            posture = reach.step(posture, here + travel * part / _PARTS, 1 / _PARTS)
        opening, most = self._joints[:, -1], reach.opening_step
        joints = np.c_[
            posture.angles, np.clip(reach.open * (actions[:, 4] <= 0), opening - most, opening + most)
        ]
        self._state = self._copies.rollout(
            self._state, world.drive(np.stack([self._joints, joints], 1))
        ).state
        self._joints, self._frames, points = joints, self._frames + 1, world.outline.points(self._state)
        for k in np.unique(self._chosen):
            own = self._chosen == k
            self.distances[own] = world.outline.distances(world.outline.offsets(points[own], self._goals[k]))

    def observed(self) -> Observation:
        reach, count = self._world.reach, len(self._joints)
        seen = {
            "points": self._state.x.numpy().reshape(count, -1, 3),
            "velocities": self._state.v.numpy().reshape(count, -1, 3),
            "pinch": reach.places(reach.posture(self._joints[:, :-1])),
            "joints": self._joints,
            "goal": np.array([self._goals[k].points for k in self._chosen]),
        }
        return {name: seen[name].clip(-most, most).astype(np.float32) for name, most in self.BOUNDS.items()}

    def drawn(self, k: int) -> NDArray[np.uint8]:
        x, rotations = (each.unflatten(0, (len(self._joints), -1))[k] for each in self._state[:3:2])
        fingers = self._model.rig.action(self._joints[None, k]).points[0]
        cloud = self._skin.carry(self._cloud, x, rotations)
        return draw_frame(self._model, cloud, fingers, self._goals[self._chosen[k]].points)
