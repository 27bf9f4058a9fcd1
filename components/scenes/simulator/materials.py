"""From unbounded numbers to forces that the integrator's step can always bear."""

import torch
from torch import Tensor

from softgate.components.scenes.simulator.hierarchy import Level
from softgate.components.scenes.simulator.integrator import State

# Shares of what one substep h allows a node: stiffnesses over h², and dampings over h.
_STIFFEST, _MOST_DAMPING = 0.55, 0.2
_STIFFEST_CONTACT = 0.02
_TETHERS = torch.tensor([0.2, 0.06, 0.06, 0.06])
_STIFFEST_BEND, _MOST_BEND_DAMPING = 0.15, 0.8
_MOST_DRAG, _MOST_FRICTION, _MOST_STRAIN = 30.0, 3.0, 0.25


def rest_lengths(level: Level, edges: Tensor) -> Tensor:
    return (level.rest[edges[:, 0]] - level.rest[edges[:, 1]]).norm(dim=1)


def springs_of(level: Level, logits: Tensor, h: float) -> Tensor:
    """(E, 4) for the rest shape's edges, in the order of the kernel's columns."""
    room = (level.mass / torch.bincount(level.edges.flatten()))[level.edges].amin(1)[:, None]
    stiffness = _STIFFEST / h**2 * room * logits[:, :2].sigmoid()
    length = rest_lengths(level, level.edges)[:, None] * (1 + _MOST_STRAIN * (0.2 * logits[:, 2:3]).tanh())
    return torch.cat([stiffness, length, _MOST_DAMPING / h * room * logits[:, 3:].sigmoid()], 1)


def contacts_of(level: Level, edges: Tensor, logits: Tensor, h: float) -> Tensor:
    """(E, 4) for clusters that have come near each other. They only push."""
    none = torch.zeros(len(edges))
    reach = level.spacing[edges[:, 0]] * (logits[:, 2] - 1).sigmoid()
    return torch.stack([none, _STIFFEST_CONTACT / h**2 * logits[:, 1].sigmoid(), reach, none], 1)


def nodes_of(level: Level, pushes: Tensor, logits: Tensor, axes: Tensor, h: float) -> Tensor:
    """(M, 10) from (M, 3) accelerations, (M, 5) logits in the order of the kernel's columns, and (M, 3) axes."""
    most = (_MOST_DRAG, _MOST_FRICTION, _MOST_FRICTION, _STIFFEST_BEND / h**2, _MOST_BEND_DAMPING / h)
    heading = torch.atan2(axes[:, 1:2], axes[:, :1])
    values = logits.new_tensor(most) * logits.sigmoid()
    return torch.cat(
        [pushes, values[:, :3], values[:, 3:] * level.bend_room[:, None], heading.cos(), heading.sin()], 1
    )


def remoteness(level: Level, state: State, bodies: int) -> Tensor:
    """(M,) how much further from the pinch each cluster was taken than the nearest one, in spacings."""
    distances = state.tethers[:, 0].nan_to_num(1e3).view(bodies, -1)
    return ((distances - distances.amin(1, keepdim=True)).flatten() / level.spacing).clamp(max=2)


def tethers_of(logits: Tensor, h: float) -> Tensor:
    """(M, 4) from (M, 2): to the pinch, and to the points about it."""
    return _TETHERS / h**2 * logits[:, [0, 1, 1, 1]].sigmoid()
