"""What the simulator must beat. The two that learn are fitted to the same tracks of the same sequences."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy import optimize
from scipy.spatial.distance import cdist
from scipy.stats import qmc
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.sequences import Motion, PreparedSequence, drive_of
from softgate.components.scenes.simulator.hierarchy import together
from softgate.components.scenes.simulator.integrator import State, advance, grasp, rotations_along
from softgate.components.scenes.simulator.spring_mass import SpringMass
from softgate.components.scenes.splatting.reconstruction import farthest_points

Predictor = Callable[[Sequence[PreparedSequence]], list[Motion]]

_LAGS_S = (0.0, 0.05, 0.1, 0.2, 0.4, 0.8)
_CENTRES, _MOST_ROWS = 16, 30_000
_PENALTIES = np.logspace(-3, 2, 6)
# Logits: structural, shear and bending springs; damping; drag; friction; the two kinds of tether, and their slope.
_SPRINGS = np.array([0.0, -2.0, -3.0, -1.0, -3.0, -1.5, 1.0, -4.0, -4.0])
_REACH_M = 0.06
_SPAN, _POPULATION, _GENERATIONS, _POLISHING = 7.0, 16, 16, 120


class Fitted(NamedTuple):
    centres: Floats
    """(n, 3) places on the object, from the grasp, at which the ridge has weights of its own"""
    slopes: Floats
    springs: Floats

    def predictors(self, h: float) -> dict[str, Predictor]:
        return {
            "standing still": partial(_each, _still),
            "following the gripper": partial(_each, _rigid),
            "ridge": partial(_each, partial(_ridge, self.centres, self.slopes)),
            "spring-mass": partial(_each_of, partial(_spring_mass, self.springs, h)),
        }


def fit_baselines(takes: Sequence[PreparedSequence], h: float) -> Fitted:
    offsets = np.concatenate([_from_grasp(take) for take in takes])
    centres = offsets[farthest_points(offsets, min(_CENTRES, len(takes[0].body.floor)))]
    return Fitted(centres, _fit_ridge(takes, centres), _fit_springs(takes, h))


def _each(positions: Callable[[PreparedSequence], Floats], takes: Sequence[PreparedSequence]) -> list[Motion]:
    return _each_of(lambda own: list(map(positions, own)), takes)


def _each_of(
    positions: Callable[[Sequence[PreparedSequence]], list[Floats]], takes: Sequence[PreparedSequence]
) -> list[Motion]:
    motions = []
    for take, own in zip(takes, positions(takes), strict=True):
        x = torch.tensor(own, dtype=torch.float32)
        x[..., 2] = x[..., 2].maximum(take.body.floor)
        if take.driven is not None:
            x[:, take.driven] = torch.tensor(take.action.points, dtype=torch.float32)
        motions.append(Motion(x, rotations_along(take.body.fine, x)))
    return motions


def _still(take: PreparedSequence) -> Floats:
    return np.tile(take.body.fine.rest.double().numpy(), (len(take), 1, 1))


def _holding(take: PreparedSequence) -> np.ndarray:
    """(frames,) closed, from the first closing near the object on. A gripper may approach closed."""
    closed, pinches = take.action.closed, take.action.poses[:, :3, 3]
    near = cdist(pinches, take.body.fine.rest).min(axis=1) < _REACH_M
    closings = np.diff(closed, prepend=False) & closed & (near | (take.driven is not None))
    return closed & np.maximum.accumulate(closings)


def _carried(take: PreparedSequence) -> Floats:
    """(frames, 4, 4): how the gripper has moved while it was closed."""
    poses, closed, total = take.action.poses, _holding(take), [np.eye(4)]
    for before, after, holds in zip(poses, poses[1:], closed, strict=False):
        total.append(after @ np.linalg.inv(before) @ total[-1] if holds else total[-1])
    return np.array(total)


def _rigid(take: PreparedSequence) -> Floats:
    moves = _carried(take)
    return _still(take) @ moves[:, :3, :3].mT + moves[:, None, :3, 3]


def _from_grasp(take: PreparedSequence) -> Floats:
    return take.body.fine.rest.double().numpy() - take.action.poses[_holding(take).argmax(), :3, 3]


def _features(take: PreparedSequence, centres: Floats) -> Floats:
    """(frames, K, n): the gripper's recent travel and turn, for each of a few regions of the object."""
    action, moves = take.action, _carried(take)
    grasped = action.poses[_holding(take).argmax(), :3, 3]
    travel = moves[:, :3, :3] @ grasped + moves[:, :3, 3] - grasped
    if take.driven is not None:
        travel = (action.points - action.points[0]).reshape(len(take), -1)
    released = np.maximum.accumulate(_holding(take)) & ~action.closed
    now = np.c_[travel, 0.05 * (moves[:, :3, 0] - (1, 0, 0)), released * travel[:, 2]]
    lags = np.unique(np.rint(np.array(_LAGS_S) * take.rig.description.rate_hz).astype(int))
    history = np.hstack([now[(np.arange(len(take)) - lag).clip(0)] for lag in lags])
    distances = cdist(_from_grasp(take), centres)
    regions = np.exp(-np.square(distances / np.sort(cdist(centres, centres))[:, 1].mean()).clip(max=50))
    regions /= regions.sum(axis=1, keepdims=True)
    return (history[:, None, None] * regions[..., None]).reshape(len(take), len(regions), -1)


def _ridge(centres: Floats, slopes: Floats, take: PreparedSequence) -> Floats:
    return _still(take) + _features(take, centres) @ slopes


def _fit_ridge(takes: Sequence[PreparedSequence], centres: Floats) -> Floats:
    """The penalty is chosen on held-out sequences."""
    rng, parts = np.random.default_rng(0), []
    for index, take in enumerate(takes):
        rows = rng.permutation(take.tracks.weights.size)[: _MOST_ROWS // len(takes)]
        own = _features(take, centres), take.tracks.positions - _still(take), take.tracks.weights[..., None]
        parts.append([*(each.reshape(-1, each.shape[2])[rows] for each in own), np.full(len(rows), index)])
    inputs, targets, weights, groups = map(np.concatenate, zip(*parts, strict=True))

    def fit(penalty: float, rows: np.ndarray) -> Floats:
        return Ridge(penalty, fit_intercept=False).fit(inputs[rows], targets[rows], weights[rows, 0]).coef_.T

    def miss(penalty: float) -> float:
        folds = GroupKFold(min(3, len(takes))).split(inputs, groups=groups)
        return sum(
            weights[b, 0] @ np.linalg.norm(inputs[b] @ fit(penalty, a) - targets[b], axis=1) for a, b in folds
        )

    return fit(min(_PENALTIES, key=miss), np.arange(len(inputs)))


@torch.no_grad()
def _spring_mass(values: Floats, h: float, takes: Sequence[PreparedSequence]) -> list[Floats]:
    body = together([t.body for t in takes])
    drive = drive_of([t.action for t in takes])
    springs, state = SpringMass(values, takes[0].rig.description.rate_hz, h), State.at_rest(body)
    level, positions, period = body.fine, [state.x], springs.period
    forces_in = springs.forces(body, state, drive)
    body = body._replace(fine=level._replace(ring=level.ring[:, :1].contiguous(), bend=0 * level.bend[:, :1]))
    for frame in range(len(drive.closed) - 1):
        state = grasp(level, state, drive.at(frame))
        forces = forces_in(state)
        state = advance(body, state, forces, drive.at(frame), drive.at(frame + 1), takes[0].driven, period, h)
        positions.append(state.x)
    found = torch.stack(positions).unflatten(1, (len(takes), -1)).double().numpy()
    return [found[: len(take), k] for k, take in enumerate(takes)]


def _fit_springs(takes: Sequence[PreparedSequence], h: float) -> Floats:
    def miss(values: Floats) -> float:
        pairs = zip(takes, _spring_mass(values, h, takes), strict=True)
        misses = [
            np.average(np.linalg.norm(x - t.tracks.positions, axis=2), weights=t.tracks.weights)
            for t, x in pairs
        ]
        return float(np.mean(misses))

    # The miss has many local minima, so a global search comes first.
    start = _SPRINGS + _SPAN * qmc.LatinHypercube(len(_SPRINGS), seed=0).random(_POPULATION) - _SPAN / 2
    start[0], bounds = _SPRINGS, [(each - _SPAN, each + _SPAN) for each in _SPRINGS]
    rough = optimize.differential_evolution(
        miss, bounds, maxiter=_GENERATIONS, init=start, seed=0, polish=False
    )
    options = {"maxfev": _POLISHING, "initial_tr_radius": 1.0, "final_tr_radius": 0.05}
    return optimize.minimize(miss, rough.x, method="COBYQA", options=options).x
