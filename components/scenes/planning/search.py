"""The search for a path of the pinch that leaves the object in a goal's shape.

A path is a reference plus a spline through a few offsets. A wide sample of paths comes first, since a shape can be
approached from many sides. The best few are then refined by Gauss-Newton steps, whose Jacobian is a regression over
a batch of nearby rollouts. That averages over the jumps of friction and contact, where a gradient would not.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.planning.shapes import Goal
from softgate.components.scenes.planning.world import World
from softgate.components.scenes.simulator.integrator import State

_SETTLING_S = 1.0  # an elastic object creeps on after the gripper has stopped
_KNOT_S = 0.75
_WIDE_STRIDE_S, _STRIDE_S = 0.25, 0.1  # how often the network is asked
_BATCH, _WIDE, _CONFIRMED = 24, 96, 8  # rollouts
_STARTS, _ROUNDS, _REPLANNING_ROUNDS = 3, 5, 2
_SCALE = np.array([1.0, 1.0, 1.0, 10.0])
"""Of a knot's offsets: a turn of 0.1 rad counts as 1 cm."""
_WIDEST_M, _NARROWING, _REPLANNING_M = 0.03, 0.75, 0.02
_STEPS = np.array([1.0, 2.0, 4.0, 8.0])
"""The lengths of the Gauss-Newton steps that are tried, in the sample's widths."""
_TRAVEL_COST = 0.025
"""The distance that each metre of path counts as. It is about the error that the model gathers on the way, and a
search that travels for free finds the motions about which the model is most wrong."""
_LEGS, _LATE = 8, 2.0
"""Travel costs up to `_LATE` times as much towards the end, where no time is left to put an error right."""


class Found(NamedTuple):
    path: Floats
    """(frames, 4) places, from the present one to the last before the object is left to settle"""
    joints: Floats
    """(frames, joints + 1), from the present until it has settled"""
    distance: float


class _Trials(NamedTuple):
    knots: Floats
    residuals: Floats
    joints: Floats
    distances: Floats

    @property
    def costs(self) -> Floats:
        return np.linalg.norm(self.residuals, axis=1)

    def joined(self, other: "_Trials") -> "_Trials":
        return _Trials(*map(np.concatenate, zip(self, other, strict=True)))

    def best(self, count: int = 1) -> "_Trials":
        return _Trials(*(each[self.costs.argsort()[:count]] for each in self))


class Search:
    """From `state`, in which the gripper holds the object, and about a `reference` of (frames, 4) places."""

    def __init__(
        self,
        world: World,
        goal: Goal,
        state: State,
        joints: Floats,
        reference: Floats,
        rng: np.random.Generator,
    ) -> None:
        self._world, self._goal, self._state, self._joints = world, goal, state, joints
        self._reference, self._rng = reference, rng
        count = -(-(len(reference) - 1) // world.frames(_KNOT_S))
        spline = CubicSpline(np.linspace(0, 1, count + 1), np.eye(count + 1)[:, 1:], bc_type="clamped")
        self._basis = spline(np.linspace(0, 1, len(reference)))
        # No lower than lays the held part on the table: the model does not know what it is to be crushed.
        spare = (state.x[:, 2] - world.body.floor)[state.held]
        self._lowest = reference[0, 2] - (float(spare.min()) if len(spare) else np.inf)

    def afresh(self, enough: float) -> Found:
        """It stops at the first start that comes within `enough` metres."""
        found = []
        for knots in self._tried(self._wide(), _WIDE_STRIDE_S).best(_STARTS).knots:
            found.append(self._confirmed(self._refined(knots, _WIDEST_M, _ROUNDS)))
            if found[-1].distances[0] < enough:
                break
        return self._found(min(found, key=lambda each: each.costs[0]))

    def again(self, enough: float) -> Found:
        """The reference is a plan, which is kept if it still comes within `enough` metres."""
        best = self._tried(np.zeros((1, 4 * self._basis.shape[1])))
        if best.distances[0] > enough:
            best = self._refined(best.knots[0], _REPLANNING_M, _REPLANNING_ROUNDS).best()
        return self._found(best)

    def _found(self, best: _Trials) -> Found:
        return Found(self._paths(best.knots)[0], best.joints[0], float(best.distances[0]))

    def _wide(self) -> Floats:
        """Paths that end in the goal, most often at an edge of it, and that come there through it or around it."""
        points, rng, count = self._goal.points, self._rng, self._basis.shape[1]
        here = np.r_[self._reference[0, :3]]
        outlying = np.linalg.norm(points - points.mean(axis=0), axis=1) ** 4
        ends = rng.choice(points, (_WIDE, 1), p=outlying / outlying.sum())
        shares = 1 - np.linspace(1, 0, count + 1)[1:, None] ** 2
        through, bulge = rng.choice(points, (_WIDE, 1)), 4 * shares * (1 - shares)
        places = (
            here + shares * (ends - here) + bulge * rng.random((_WIDE, 1, 1)) * (through - (here + ends) / 2)
        )
        spread = 0.7 * points.std(axis=0).max() * rng.random((_WIDE, 1, 1)) * (1, 1, 0.5)
        places[:, :-1] += spread * rng.normal(size=(_WIDE, count - 1, 3))
        turns = shares * rng.normal(0, 0.6, (_WIDE, 1, 1))
        knots = np.concatenate([places - here, turns], 2) / _SCALE
        knots[0] = 0  # doing nothing may be best
        return knots.reshape(_WIDE, -1)

    def _refined(self, centre: Floats, width: float, rounds: int) -> _Trials:
        """Each batch holds the steps that the last one suggested, and a sample about the likeliest of them."""
        trials = self._tried(np.r_[[centre], self._near(centre, width, _BATCH - 1)])
        for left in reversed(range(rounds)):
            steps = self._steps(trials, width)
            width *= _NARROWING
            sample = self._near(steps[1], width, (_BATCH - len(steps)) * bool(left))
            trials = trials.joined(self._tried(np.r_[steps, sample]))
        return trials

    def _confirmed(self, trials: _Trials) -> _Trials:
        """Of the best few, the one that is also good when the network is asked in every frame, as that gives it."""
        few = trials.best(_CONFIRMED)
        exact = self._tried(few.knots, 0.0)
        return _Trials(*(each[None, (few.costs + exact.costs).argmin()] for each in exact))

    def _near(self, centre: Floats, width: float, count: int) -> Floats:
        return centre + width * self._rng.normal(size=(count, len(centre)))

    def _steps(self, trials: _Trials, width: float) -> Floats:
        """From the best trial, by a linear fit to those about it. Each is damped until it is no longer than asked."""
        best = trials.best()
        offsets = (trials.knots - best.knots) / width
        weights = 1 / (1 + np.square(offsets).mean(axis=1, keepdims=True) / 2)
        inputs = weights * np.c_[offsets, np.ones(len(offsets))]
        ridge = np.diag(np.r_[np.full(offsets.shape[1], 0.05), 0])
        slopes = np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ (weights * trials.residuals))[:-1]
        turn, sizes, back = np.linalg.svd(slopes, full_matrices=False)
        dampings = np.geomspace(1e-4, 1e2, 40)[:, None] * (sizes[0] ** 2 + 1e-20)
        steps = -(sizes / (sizes**2 + dampings) * (back @ best.residuals[0])) @ turn.T
        lengths = np.linalg.norm(steps, axis=1)
        return best.knots + width * steps[np.abs(lengths[:, None] - _STEPS).argmin(axis=0)]

    def _paths(self, knots: Floats) -> Floats:
        paths = self._reference + self._basis @ (knots.reshape(len(knots), -1, 4) * _SCALE)
        paths[..., 2] = paths[..., 2].clip(min=self._lowest)
        return paths

    def _tried(self, knots: Floats, stride_s: float = _STRIDE_S) -> _Trials:
        world, paths = self._world, self._paths(knots)
        held = np.pad(paths[:, 1:], ((0, 0), (0, world.frames(_SETTLING_S)), (0, 0)), "edge")
        angles = world.reach.follow(self._joints[:-1], held)
        joints = np.pad(angles, ((0, 0), (0, 0), (0, 1)), constant_values=self._joints[-1])
        last = world.played(self._state, joints, world.frames(stride_s)).state
        offsets = world.offsets(last, self._goal)
        marks = np.unique(np.linspace(0, paths.shape[1] - 1, _LEGS + 1).astype(int))
        legs = np.diff(paths[:, marks] / _SCALE, axis=1) * np.sqrt(marks[-1] / np.diff(marks))[:, None]
        legs *= np.geomspace(1 / _LATE, _LATE, len(marks) - 1)[:, None]
        parts = np.sqrt(world.outline.shares)[:, None] * offsets, _TRAVEL_COST * legs
        residuals = np.hstack([each.reshape(len(knots), -1) for each in parts])
        return _Trials(knots, residuals, joints, world.outline.distances(offsets))
