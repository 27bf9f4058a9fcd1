"""One motion towards a goal: take hold of the object if need be, carry it, and let it settle."""

from typing import NamedTuple

import numpy as np

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.planning.search import Search
from softgate.components.scenes.planning.shapes import Goal
from softgate.components.scenes.planning.taking import take_hold
from softgate.components.scenes.planning.world import World
from softgate.components.scenes.simulator.integrator import State
from softgate.components.threads import one_thread
from softgate.edge.errors import InputError

SECONDS, TOLERANCE_M = 3.0, 0.02
AIM = 0.5
"""The share of the tolerance at which a search is content. The rest is for the model's own error."""
_SHORTEST_S, _LONGEST_S = 0.5, 10.0


class Plan(NamedTuple):
    """A motion, and what the model expects of it."""

    joints: Floats
    """(frames, joints + 1) at the scene's rate, with the opening last. The first row is the present."""
    before: float
    """The object's mean distance from the goal at the first row, in metres."""
    after: float
    """The same at the last row, as the model predicts it."""


class Motion(NamedTuple):
    plan: Plan
    path: Floats
    """(frames, 4) places of the pinch while it carries the object"""
    taken: int
    """The plan's row at which `path` starts."""


def check_options(seconds: float, tolerance: float) -> None:
    if not _SHORTEST_S <= seconds <= _LONGEST_S:
        raise InputError(f"The motion is to take {seconds:g} s. Give from {_SHORTEST_S:g} to {_LONGEST_S:g}.")
    if not 0 < tolerance < 1:
        raise InputError(f"The tolerance is {tolerance:g}. Give it in metres, above 0 and below 1.")


@one_thread()
def plan_motion(world: World, goal: Goal, joints: Floats, seconds: float, tolerance: float) -> Plan:
    """From the object at rest, with no correction on the way. An object that is at the goal is left alone."""
    state = world.started(joints)
    if (before := world.distance(state, goal)) < AIM * tolerance:
        return Plan(np.array([joints, joints]), before, before)
    return new_motion(world, goal, state, joints, seconds, tolerance, np.random.default_rng(0)).plan


def new_motion(
    world: World, goal: Goal, state: State, joints: Floats, seconds: float, tolerance: float, rng: np.random.Generator
) -> Motion:  # fmt: skip
    rows = joints[None] if state.held.any() else take_hold(world, state, joints)
    holding = world.played(state, rows[None]).state
    still = world.reach.places(world.reach.posture(rows[-1:, :-1])).repeat(world.frames(seconds) + 1, axis=0)
    found = Search(world, goal, holding, rows[-1], still, rng).afresh(AIM * tolerance)
    plan = Plan(np.r_[rows[:-1], found.joints], world.distance(state, goal), found.distance)
    return Motion(plan, found.path, len(rows) - 1)
