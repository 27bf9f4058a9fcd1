"""Many copies of one body, each under its own action: the rollouts of a planner or of reinforcement learning.

They give what `Simulator.rollout` gives, to rounding, but no gradients and no change of shape within a cluster.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from softgate.components.scenes.simulator.hierarchy import Body, together
from softgate.components.scenes.simulator.integrator import (
    GRIP_POINTS,
    Drive,
    Forces,
    State,
    grasp,
    substeps_in,
    tethers,
    turned,
)
from softgate.components.scenes.simulator.lane_kernels import integrate_lanes
from softgate.components.scenes.simulator.lanes import LANES

_CACHE_LINE = 64


class Dynamics(Protocol):
    """The learned simulator, or the spring-mass model, of an object that a gripper holds."""

    period: float
    h: float

    def forces(self, body: Body, state: State, drive: Drive) -> Callable[[State], Forces]:
        """Those through the frames of `drive`, as a function of what the gripper then holds."""
        ...


class Rollout(NamedTuple):
    state: State
    """The last."""
    positions: Tensor
    """(frames, copies, K, 3), from the first frame on"""


class Copies:
    def __init__(self, dynamics: Dynamics, body: Body, count: int) -> None:
        self.dynamics, self.count = dynamics, count
        self._one, self._all = body, together([body] * count)
        self._blocks = -(-count // LANES)
        self._copies = np.arange(self._blocks * LANES).clip(max=count - 1)

    def repeated(self, state: State) -> State:
        """The state of one body, as that of all."""
        return State(*(torch.cat([each] * self.count) for each in state))

    @torch.no_grad()
    def rollout(self, state: State, drive: Drive, stride: int = 1) -> Rollout:
        """`drive` starts at the present frame. The forces are asked for once in `stride` frames."""
        level, last = self._all.fine, len(drive.closed) - 1
        changes = np.flatnonzero(np.diff(drive.closed.numpy(), axis=0).any(axis=1)) + 1
        grips = self._packed(drive.grip.transpose(0, 1))
        found = [state.x]
        for start, end in pairwise(np.unique(np.r_[0:last:stride, changes, last]).tolist()):
            state = grasp(level, state, drive.at(start))
            if start % stride == 0:
                forces = self.dynamics.forces(self._all, state, drive.at(slice(start, start + stride + 1)))
            xs, v = self._integrated(state, forces(state), grips[:, start : end + 1])
            for x in xs:
                state = state._replace(x=x, v=v, rotations=turned(level, state.rotations, x))
            found += xs
        return Rollout(state, torch.stack(found).unflatten(1, (self.count, -1)))

    def _integrated(self, state: State, forces: Forces, grips: NDArray) -> tuple[list[Tensor], Tensor]:
        """The positions after each frame, and the last velocities."""
        level, size, period = self._one.fine, len(self._one.floor), self.dynamics.period
        constants = level.ring.numpy(), level.bend.numpy(), level.mass.numpy(), self._one.floor.numpy()
        substeps = substeps_in(period, self.dynamics.h)
        x, v, room = _aligned(3, self._blocks, size + GRIP_POINTS, 3, LANES)
        x[:, :size], v[:, :size], nodes = (
            self._packed(each.unflatten(0, (self.count, size))) for each in (state.x, state.v, forces.nodes)
        )
        springs, xs = self._springs(state, forces), []
        for before, after in pairwise(grips.swapaxes(0, 1)):
            x[:, size:], v[:, size:] = before, (after - before) / period
            for k, own in enumerate(springs):
                integrate_lanes(x[k], v[k], room[0], nodes[k], *own, *constants, period / substeps, substeps)
            xs.append(self._unpacked(x[:, :size]))
        return xs, self._unpacked(v[:, :size])

    def _springs(self, state: State, forces: Forces) -> list[tuple[NDArray, NDArray]]:
        """For each block of copies, the (E, 4, LANES) springs and the (E, 2) edges that any of them has."""
        size, ends = len(self._one.floor), len(state.x)
        held, pulls = tethers(state, forces, self.count, self.dynamics.h)
        (one, other), springs = torch.cat([forces.edges, held]).numpy().T, torch.cat([forces.springs, pulls])
        other = np.where(other < ends, other % size, size + (other - ends) % GRIP_POINTS)
        block, lane = np.divmod(one // size, LANES)
        later = np.arange(len(one)) >= len(self._all.fine.edges)  # neighbours at rest may be in contact too
        shape = (self._blocks, 2, size, size + GRIP_POINTS)
        keys, rows = np.unique(
            np.ravel_multi_index((block, later, one % size, other), shape), return_inverse=True
        )
        table = _aligned(len(keys), 4, LANES)
        table[rows, :, lane] = springs.numpy()
        blocks, _, *pairs = np.unravel_index(keys, shape)
        cuts = np.searchsorted(blocks, np.arange(1, self._blocks))
        return list(zip(np.split(table, cuts), np.split(np.stack(pairs, 1), cuts), strict=True))

    def _packed(self, values: Tensor) -> NDArray:
        """(copies, ...) to (blocks, ..., LANES). Spare lanes repeat the last copy."""
        packed = _aligned(self._blocks, *values.shape[1:], LANES)
        np.moveaxis(packed, -1, 1)[:] = values.numpy()[self._copies].reshape(-1, LANES, *values.shape[1:])
        return packed

    def _unpacked(self, values: NDArray) -> Tensor:
        """(blocks, K, 3, LANES) to (copies · K, 3)."""
        rows = values.transpose(0, 3, 1, 2).astype(np.float32, order="C").reshape(-1, 3)
        return torch.from_numpy(rows[: self.count * values.shape[1]])


def _aligned(*shape: int) -> NDArray:
    """Zeros that begin at a cache line, so that no vector spans two."""
    size = int(np.prod(shape))
    room = np.zeros(size + _CACHE_LINE // 8)
    return room[-room.ctypes.data % _CACHE_LINE // 8 :][:size].reshape(shape)
