"""One frame of motion under gravity, the table, the gripper and given forces. It is differentiable in the forces."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from softgate.components.scenes.simulator import kernels
from softgate.components.scenes.simulator.hierarchy import Body, Level

GRIP_POINTS = 4
"""The pinch, and three points about it. A tether to the first is a ball joint, and tethers to all are a weld."""
_GRIP = torch.tensor([[0, 0, 0], [-0.03, 0, 0], [0, 0.03, 0], [0, 0, 0.03]])
_REACH_M, _REACH_SPACINGS, _SLACK_SPACINGS = 0.02, 1.5, 1.3


class Drive(NamedTuple):
    """One frame of the action, for B bodies. With a further first axis, many frames."""

    poses: Tensor
    """(B, 4, 4)"""
    closed: Tensor
    """(B,)"""
    points: Tensor
    """(B, P, 3)"""

    def at(self, frames: int | slice) -> "Drive":
        return Drive(*(each[frames] for each in self))

    @property
    def grip(self) -> Tensor:
        """(B, GRIP_POINTS, 3)"""
        return _GRIP @ self.poses[..., :3, :3].mT + self.poses[..., None, :3, 3]


class State(NamedTuple):
    """Of the M fine clusters of B bodies."""

    x: Tensor
    v: Tensor
    rotations: Tensor
    """(M, 3, 3) from rest"""
    tethers: Tensor
    """(M, GRIP_POINTS) the distances at which the gripper took it; NaN if it is not held"""
    closed: Tensor
    """(M,) whether its body's gripper was closed in the frame before"""

    @classmethod
    def at_rest(cls, body: Body) -> "State":
        rest = body.fine.rest
        loose = torch.full((len(rest), GRIP_POINTS), torch.nan)
        rotations = torch.eye(3).repeat(len(rest), 1, 1)
        return cls(rest, 0 * rest, rotations, loose, torch.zeros(len(rest), dtype=torch.bool))

    @property
    def held(self) -> Tensor:
        return ~self.tethers[:, 0].isnan()


class Forces(NamedTuple):
    """`kernels` names the columns."""

    nodes: Tensor
    """(M, 10)"""
    edges: Tensor
    """(E, 2)"""
    springs: Tensor
    """(E, 4)"""
    grip: Tensor
    """(M, GRIP_POINTS) each tether's stiffness, should it be held"""


def grasp(level: Level, state: State, now: Drive) -> State:
    """A gripper that has just closed takes the nearest cluster within reach, and those about as near."""
    closed = now.closed.repeat_interleave(len(state.x) // len(now.closed))
    if torch.equal(closed, state.closed):
        return state
    distances = torch.cdist(state.x.detach().view(len(now.closed), -1, 3), now.grip)
    nearest = distances[..., :1].amin(1, keepdim=True).expand(-1, distances.shape[1], 1).flatten()
    distances = distances.flatten(0, 1)
    taken = (nearest < _REACH_M + _REACH_SPACINGS * level.spacing) & ~state.closed
    taken &= distances[:, 0] < nearest + _SLACK_SPACINGS * level.spacing
    tethers = torch.where(taken[:, None], distances, state.tethers).where(closed[:, None], torch.nan)
    return state._replace(tethers=tethers, closed=closed)


def tethers(state: State, forces: Forces, bodies: int, h: float) -> tuple[Tensor, Tensor]:
    """The (T, 2) edges and (T, 4) springs that hold clusters. Each body's grip points come after all the clusters."""
    count, held = len(state.x), state.held.nonzero()[:, 0]
    ends = count + GRIP_POINTS * (held // (count // bodies))[:, None] + torch.arange(GRIP_POINTS)
    stiffness = forces.grip[held].flatten()
    edges = torch.stack([held.repeat_interleave(GRIP_POINTS), ends.flatten()], 1)
    return edges, torch.stack([stiffness, stiffness, state.tethers[held].flatten(), 0.3 * h * stiffness], 1)


def substeps_in(period: float, h: float) -> int:
    return max(int(np.ceil(period / h)), 1)


def advance(
    body: Body,
    state: State,
    forces: Forces,
    now: Drive,
    then: Drive,
    driven: Tensor | None,
    period: float,
    h: float,
) -> State:
    """`driven` lists the clusters of each body that follow the control points, as held markers do."""
    count, bodies, edges, springs = len(state.x), len(now.closed), forces.edges, forces.springs
    fixed, v = torch.zeros(count, dtype=torch.bool), state.v
    if driven is not None:
        rows = (driven + count // bodies * torch.arange(bodies)[:, None]).flatten()
        fixed[rows] = True
        v = v.index_put((rows,), (then.points.flatten(0, 1) - state.x.detach()[rows]) / period)
    elif state.held.any():
        ends, own = tethers(state, forces, bodies, h)
        edges, springs = torch.cat([edges, ends]), torch.cat([springs, own])
    grip, substeps = now.grip.flatten(0, 1), substeps_in(period, h)
    level = body.fine
    constants = (edges, level.ring, level.bend, level.mass, body.floor, fixed)
    x, v = _Integrate.apply(
        torch.cat([state.x, grip]),
        torch.cat([v, (then.grip.flatten(0, 1) - grip) / period]),
        forces.nodes,
        springs,
        (*(each.numpy() for each in constants), period / substeps),
        substeps,
    )
    return state._replace(x=x[:count], v=v[:count], rotations=turned(level, state.rotations, x[:count]))


def turned(level: Level, rotations: Tensor, x: Tensor) -> Tensor:
    rotations = rotations.clone()
    kernels.turn_with(
        rotations.numpy(), level.rest.numpy(), x.detach().contiguous().numpy(), level.ring.numpy()
    )
    return rotations


def rotations_along(level: Level, positions: Tensor) -> Tensor:
    """(frames, K, 3) to (frames, K, 3, 3)."""
    found = [torch.eye(3).repeat(len(level.rest), 1, 1)]
    for x in positions:
        found.append(turned(level, found[-1], x))
    return torch.stack(found[1:])


class _Integrate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, v: Tensor, nodes: Tensor, springs: Tensor, constants: tuple, substeps: int
    ) -> tuple[Tensor, Tensor]:
        xs, vs, ws = np.empty((3, substeps + 1, *x.shape))
        xs[0], vs[0] = x.numpy(), v.numpy()
        ctx.kept = xs, vs, ws, *(each.double().contiguous().numpy() for each in (nodes, springs)), *constants
        kernels.integrate(*ctx.kept)
        return x.new_tensor(xs[-1]), x.new_tensor(vs[-1])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        found = [np.array(each.numpy(), np.float64, order="C") for each in gradients]
        found += np.zeros_like(ctx.kept[3]), np.zeros_like(ctx.kept[4])
        kernels.integrate_back(*ctx.kept, *found)
        free = np.r_[~ctx.kept[-2], np.zeros(len(found[0]) - len(found[2]), np.bool_)]
        found[0][~free] = found[1][~free] = 0.0
        return *(gradients[0].new_tensor(each) for each in found), None, None
