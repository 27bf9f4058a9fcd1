"""The network's input features for one level of clusters, relative to gravity, the table, the robot and each other."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from softgate.components.scenes.simulator.hierarchy import Level
from softgate.components.scenes.simulator.integrator import Drive
from softgate.components.scenes.simulator.materials import rest_lengths

_NEAR_ROBOT_M, _SPEED = 0.03, 0.2
_APART = 1e3  # m between the bodies of a batch, in the search for contacts
_STRANGERS = 2.5  # spacings: only clusters further apart than this at rest can come into contact


class NodeFeatures(NamedTuple):
    nodes: Tensor
    """(M, NODE_INPUTS + ATTRIBUTES)"""
    vectors: Tensor
    """(M, VECTORS, 3), none longer than 1"""
    edges: Tensor
    """(E, EDGE_INPUTS)"""


def contacts(level: Level, x: Tensor, bodies: int) -> Tensor:
    """(E, 2): neighbours in the present shape that were none at rest."""
    spacing = level.spacing.numpy()
    points = x.detach().double().numpy() / spacing[:, None]
    points[:, 2] += _APART * np.repeat(np.arange(bodies), len(points) // bodies)
    pairs = torch.from_numpy(KDTree(points).query_pairs(1.0, output_type="ndarray"))
    return pairs[rest_lengths(level, pairs) > _STRANGERS * level.spacing[pairs[:, 0]]]


@torch.no_grad()
def sense(
    level: Level, x: Tensor, v: Tensor, axes: Tensor, height: Tensor, held: Tensor, lead: Tensor | None, edges: Tensor,
    now: Drive, then: Drive, seconds: float,
) -> NodeFeatures:  # fmt: skip
    """`held` is (M,) from 0 to 1. `lead` is (M, 3): where its parent would take each node, from where it is."""
    bodies, spacing = len(now.closed), level.spacing[:, None]
    own = x.view(bodies, -1, 3)
    nearness = (-torch.cdist(own, now.points) / _NEAR_ROBOT_M).clamp(min=-30).exp()
    shares = nearness / nearness.sum(2, keepdim=True)
    to_robot = (shares @ now.points - own).flatten(0, 1)
    robot_speed = (shares @ (then.points - now.points)).flatten(0, 1) / seconds
    holding = held.view(bodies, -1, 1)
    rest = level.rest.view(bodies, -1, 3)
    from_hold = (
        rest - (holding * rest).sum(1, keepdim=True) / holding.sum(1, keepdim=True).clamp(min=1e-6)
    ).norm(dim=2)
    from_hold = torch.where(holding.sum(1) > 0, from_hold, 0.5).flatten()

    curve = (level.bend[..., None] * x[level.ring]).sum(1) / spacing * 4
    side = torch.linalg.cross(axes, x.new_tensor((0, 0, 1)).expand_as(x))
    vectors = torch.stack(
        [
            x.new_tensor((0, 0, 1e3)).expand_as(x),
            v / _SPEED,
            curve,
            0 * x if lead is None else lead / (_SPEED * seconds) - v / _SPEED,
            to_robot / 0.1,
            (robot_speed - v) / _SPEED,
            side * (side * v).sum(1, keepdim=True) / _SPEED * 3,
            side * (side * to_robot).sum(1, keepdim=True) / 0.03,
        ],
        1,
    )
    sizes = vectors.norm(dim=2, keepdim=True)
    vectors = vectors / (1 + sizes)
    scalars = (
        (height / 0.05).tanh(),
        (-height.clamp(min=0) / 0.003).exp(),
        held,
        now.closed.float().repeat_interleave(own.shape[1]),
        nearness.amax(2).flatten(),
        (from_hold / 0.15).tanh(),
        axes[:, 2].abs(),
        (vectors[:, 1] * vectors[:, 4]).sum(1),
        torch.full_like(height, lead is None),
    )
    nodes = torch.cat(
        [torch.stack(scalars, 1), sizes[:, 1:, 0].log1p(), vectors[:, 1:3, 2], level.attributes], 1
    )

    offsets, parting = x[edges[:, 1]] - x[edges[:, 0]], (v[edges[:, 1]] - v[edges[:, 0]]) / _SPEED
    lengths = offsets.norm(dim=1) + 1e-6
    rested = rest_lengths(level, edges) + 1e-6
    unit = spacing[edges[:, 0], 0]
    links = (
        (rested / unit).clamp(max=3) - 1.4,
        (lengths / unit).clamp(max=3) - 1.4,
        (5 * (lengths / rested - 1)).tanh(),
        offsets[:, 2].abs() / lengths,
        (3 * (parting * offsets).sum(1) / lengths).tanh(),
        (3 * parting.norm(dim=1)).log1p(),
        (torch.arange(len(edges)) >= len(level.edges)).float(),
    )
    return NodeFeatures(nodes, vectors, torch.stack(links, 1))
