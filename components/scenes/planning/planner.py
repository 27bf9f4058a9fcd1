"""Steering the object to a goal shape, with a plan that is made again as frames come in."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.planning.motion import (
    AIM,
    SECONDS,
    TOLERANCE_M,
    Motion,
    Plan,
    check_options,
    new_motion,
)
from softgate.components.scenes.planning.observer import Observer
from softgate.components.scenes.planning.reach import checked_joints
from softgate.components.scenes.planning.search import Search
from softgate.components.scenes.planning.shapes import Goal, checked_shots, splats_in
from softgate.components.scenes.planning.world import World
from softgate.components.scenes.simulator.copies import Dynamics
from softgate.components.threads import one_thread

__all__ = ["Footage", "Goal", "Plan", "SceneModel", "ScenePlanner"]

_REPLAN_S, _MOTIONS = 0.5, 4
_GOOD = 0.85  # of the tolerance: from there, a further motion is as likely to do harm
_WORTHWHILE = 0.75  # of the distance: what a motion must promise to leave, once within the tolerance
_SLIPPED_M = 0.03


class ScenePlanner:
    """Brings the object to a goal shape, and plans again as the cameras show where it has gone.

    It reconstructs the object from the first frame and makes the first plan, which takes some seconds.

    Args:
        model: from `SceneModel.load`.
        goal: the shape to reach.
        joints: (joints + 1,) the present angles in radians, and last the gripper's opening in metres.
        shots: the present frame from each camera, in the order of `cameras.json`, with the object at rest.
        seconds: for which one motion carries the object. Raise it if the goal is far or the joints are slow.
        tolerance: the mean distance from the goal, in metres, that counts as reached.
        dynamics: another simulator of the same clusters, in place of the model's.

    Raises:
        ValueError: `joints` has the wrong length or is not finite, or there is not one picture for each camera.
        InputError: the pictures do not locate the object, a joint is past its limit or in the wrong unit, or the
            object is out of reach.
    """

    @one_thread()
    def __init__(
        self,
        model: SceneModel,
        goal: Goal,
        joints: ArrayLike,
        shots: Sequence[Footage],
        *,
        seconds: float = SECONDS,
        tolerance: float = TOLERANCE_M,
        dynamics: Dynamics | None = None,
    ) -> None:
        check_options(seconds, tolerance)
        rig, self._goal, self._seconds, self._tolerance = model.rig, goal, seconds, tolerance
        self._joints, shots = checked_joints(rig, joints), checked_shots(rig, shots)
        splats = splats_in(model, shots)
        self._world = world = World(model, splats, self._joints, dynamics)
        self._observer = Observer(rig.cameras, splats.cloud(), world.body, shots)
        self._state, self._rng = world.started(self._joints), np.random.default_rng(0)
        self._motions, self._frame = 0, 0
        self._motion = self._idle(self._joints)
        if self.distance > AIM * tolerance:
            self._start_motion()

    @property
    def plan(self) -> Plan:
        """What is left of the present motion."""
        return Plan(self._motion.plan.joints[self._frame :].copy(), self.distance, self._motion.plan.after)

    @property
    def finished(self) -> bool:
        """Whether the last motion is over. The gripper still holds the object."""
        return self._frame + 1 >= len(self._motion.plan.joints)

    @property
    def command(self) -> Floats:
        """(joints + 1,) where the robot should be one frame from now."""
        return self._motion.plan.joints[self._frame + (not self.finished)].copy()

    @property
    def distance(self) -> float:
        """The object's present mean distance from the goal, in metres, as last corrected by the cameras."""
        return self._world.distance(self._state, self._goal)

    @property
    def reached(self) -> bool:
        """Whether `distance` is within the tolerance."""
        return self.distance <= self._tolerance

    @one_thread()
    def step(self, joints: ArrayLike, shots: Sequence[Footage] | None = None) -> None:
        """Take in the next frame. Twice in each second of motion it checks the plan, which takes longer than a frame.

        Args:
            joints: (joints + 1,) the angles that the robot has reached, and last the gripper's opening.
            shots: one frame from each camera, or None if there is no new one.

        Raises:
            ValueError: `joints` has the wrong length or is not finite, or there is not one picture for each camera.
            InputError: `joints` is not in radians and metres, or the object has slipped out of reach.
        """
        world, joints = self._world, checked_joints(self._world.rig, joints)
        shots = None if shots is None else checked_shots(world.rig, shots)
        self._state = world.played(self._state, np.array([[self._joints, joints]])).state
        self._joints = joints
        if shots:
            self._state = self._observer.corrected(self._state, shots)
        if self.finished:
            return
        self._frame += 1
        carried, interval = self._frame - self._motion.taken, world.frames(_REPLAN_S)
        if carried > 0 and self._slipped():
            self._state = self._state._replace(tethers=self._state.tethers * np.nan)
            self._start_motion()
        elif self.finished and self.distance > _GOOD * self._tolerance:
            self._start_motion()
        elif shots and interval <= carried < len(self._motion.path) - 1 - interval // 2:
            self._replan(self._motion.path[carried:])

    @property
    def _commanded(self) -> Floats:
        """Plans go on from here, so that the commands keep to the limits however the robot lags."""
        return self._motion.plan.joints[self._frame]

    def _idle(self, joints: Floats) -> Motion:
        return Motion(Plan(joints[None], self.distance, self.distance), np.empty((0, 4)), 0)

    def _start_motion(self) -> None:
        """Or stop, if they are used up or none would help."""
        world, joints, distance = self._world, self._commanded, self.distance
        self._motion, self._frame, self._motions = self._idle(joints), 0, self._motions + 1
        if self._motions > _MOTIONS:
            return
        motion = new_motion(world, self._goal, self._state, joints, self._seconds, self._tolerance, self._rng)
        if motion.plan.after < distance * (_WORTHWHILE if self.reached else 1.0):
            self._motion = motion

    def _replan(self, path: Floats) -> None:
        search = Search(self._world, self._goal, self._state, self._commanded, path, self._rng)
        found = search.again(AIM * self._tolerance)
        plan = Plan(found.joints, self.distance, found.distance)
        self._motion, self._frame = Motion(plan, found.path, 0), 0

    def _slipped(self) -> bool:
        """Whether the closed gripper holds nothing, as when the cameras show the held part well away from it."""
        state, now = self._state, self._world.drive(self._joints[None, None]).at(0)
        slack = ((state.x - now.poses[0, :3, 3]).norm(dim=1) - state.tethers[:, 0])[state.held]
        return bool(state.closed.all() and (not len(slack) or slack.mean() > _SLIPPED_M))
