"""Splats, fine clusters and coarse clusters. Masses add, and a cluster sits at its children's centre of mass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from torch import Tensor

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.settings import HierarchySettings
from softgate.components.scenes.simulator import skin_kernels
from softgate.components.scenes.splatting.reconstruction import farthest_points
from softgate.components.scenes.splatting.splats import Cloud
from softgate.edge.errors import InputError

ATTRIBUTES = 2
_ROUNDS, _COARSE_NEIGHBOURS, _PARENTS = 15, 3, 4
_LIGHTEST, _HEAVIEST = 0.7, 1.4  # of the mean: the integrator's step must suit the lightest
_RIDGE = 0.02
_THICKEST_M, _THIN_M, _DEEPEST_M = 0.045, 0.01, 0.02


class Level(NamedTuple):
    """One level of one or more bodies, as a single graph of M nodes."""

    rest: Tensor
    """(M, 3)"""
    mass: Tensor
    """(M,) with a mean of about 1"""
    spacing: Tensor
    """(M,) of its body: the usual distance between next neighbours"""
    edges: Tensor
    """(E, 2) between neighbours in the rest shape"""
    ring: Tensor
    """(M, n + 1) each node and its neighbours"""
    bend: Tensor
    """(M, n + 1) weights on the ring that give zero wherever it stays straight or flat"""
    bend_room: Tensor
    """(M,) of its body: 1 over the largest eigenvalue of bending, which limits the integrator"""
    axis: Tensor
    """(M, 3) the ring's longest direction; as long as the ring is thin, so nearly 1 on a rope and 0 on a sheet"""
    attributes: Tensor
    """(M, ATTRIBUTES) how thin its ring is, and how near an edge. Adding colours makes the network overfit."""


class Body(NamedTuple):
    fine: Level
    coarse: Level
    parent: Tensor
    """(fine,) each one's coarse cluster"""
    floor: Tensor
    """(fine,) the height at which it lies on the table"""


def cluster(points: Floats, masses: Floats, count: int) -> NDArray[np.intp]:
    """k-means from an even start, so no seed is needed and no cluster is empty."""
    centres = points[farthest_points(points, count)]
    for _ in range(_ROUNDS):
        owner = KDTree(centres).query(points)[1]
        owner[KDTree(points).query(centres)[1]] = np.arange(count)
        centres = np.where(
            np.bincount(owner, minlength=count)[:, None], _means(points, masses, owner, count), centres
        )
    return owner


def _means(values: Floats, masses: Floats, owner: NDArray, count: int) -> Floats:
    sums = np.array([np.bincount(owner, masses * column, count) for column in values.T]).T
    return sums / np.maximum(np.bincount(owner, masses, count), 1e-12)[:, None]


def body_of_splats(cloud: Cloud, settings: HierarchySettings) -> Body:
    """A splat's mass is its opacity."""
    points, masses = cloud.means.double().numpy(), cloud.opacities.double().numpy()
    owner = cluster(points, masses, settings.fine)
    rest = _means(points, masses, owner, settings.fine)
    heights = rest[:, 2].clip(min=0)
    # Only the top of a lying object is seen, and it must not sink. What is higher than any such top is in the air.
    floor = np.where(heights < _THICKEST_M, heights, min(heights.min(), _THIN_M))
    return _body(rest, np.bincount(owner, masses, settings.fine).astype(float), floor, settings)


def body_of_markers(points: Floats, settings: HierarchySettings) -> Body:
    """Each marker is a fine cluster. The object may start in the air, so its lowest marker shows its thickness."""
    return _body(
        points, np.ones(len(points)), np.full(len(points), points[:, 2].min().clip(0, 0.02)), settings
    )


def _body(rest: Floats, masses: Floats, floor: Floats, settings: HierarchySettings) -> Body:
    if (lowest := rest[:, 2].min()) < -_DEEPEST_M:
        raise InputError(
            f"The object starts {-lowest:.3f} m under the table. Declare the table's point and normal in scene.json."
        )
    masses, count = (masses / masses.mean()).clip(_LIGHTEST, _HEAVIEST), min(settings.coarse, len(rest) // 2)
    parent = cluster(rest, masses, count)
    centres = _means(rest, masses, parent, count)
    return Body(
        _level(rest, masses, settings.neighbours),
        _level(centres, np.bincount(parent, masses) * count / len(rest), _COARSE_NEIGHBOURS),
        torch.tensor(parent),
        torch.tensor(np.minimum(floor, rest[:, 2]), dtype=torch.float32),
    )


def _level(rest: Floats, masses: Floats, neighbours: int) -> Level:
    distances, ring = KDTree(rest).query(rest, min(neighbours + 1, len(rest)))
    spacing = max(float(np.median(distances[:, 1:3])), 1e-4)
    pairs = np.c_[np.repeat(ring[:, 0], ring.shape[1] - 1), ring[:, 1:].ravel()]
    around = (rest[ring[:, 1:]] - rest[:, None]) / spacing
    weights = np.linalg.solve(
        around @ around.mT + _RIDGE * np.eye(around.shape[1]), np.ones((*around.shape[:2], 1))
    )
    bend = np.c_[-weights.sum(axis=1), weights[..., 0]]
    bend *= 2 / np.abs(bend).sum(axis=1, keepdims=True)
    matrix = np.zeros((len(rest), len(rest)))
    np.put_along_axis(matrix, ring, bend, axis=1)
    room = np.full(len(rest), np.linalg.norm(matrix / np.sqrt(masses), 2) ** -2)
    variances, directions = np.linalg.eigh(around.mT @ around / around.shape[1])
    extents = np.sqrt(variances.clip(1e-12))
    axis = directions[..., 2] * (1 - extents[:, 1:2] / extents[:, 2:]) ** 2
    lopsided = np.linalg.norm(around.mean(axis=1), axis=1)
    attributes = np.c_[np.linalg.norm(axis, axis=1), lopsided]
    edges, spacings = np.unique(np.sort(pairs), axis=0), np.full(len(rest), spacing)
    arrays = rest, masses, spacings, edges, ring, bend, room, axis, attributes
    return Level(
        *(torch.tensor(each, dtype=torch.float32 if each.dtype.kind == "f" else None) for each in arrays)
    )


def together(bodies: Sequence[Body]) -> Body:
    """Bodies with equal numbers of clusters, as one."""

    def level(own: Sequence[Level]) -> Level:
        size = len(own[0].rest)
        shifted = (
            each._replace(edges=each.edges + k * size, ring=each.ring + k * size)
            for k, each in enumerate(own)
        )
        return Level(*map(torch.cat, zip(*shifted, strict=True)))

    fine, coarse, parents, floors = zip(*bodies, strict=True)
    parent = torch.cat([own + k * len(coarse[0].rest) for k, own in enumerate(parents)])
    return Body(level(fine), level(coarse), parent, torch.cat(floors))


class Skin(NamedTuple):
    """How points follow the fine clusters: x = Σ_k w_k (x_k + F_k (X − X_k)), blended over a few to hide the seams."""

    weights: Tensor
    """(N, K)"""
    rest: Tensor
    """(N, 3)"""
    centres: Tensor
    """(K, 3)"""
    parents: Tensor
    """(N, n) the few clusters whose weights count"""
    shares: Tensor
    """(N, n) those weights"""

    @classmethod
    def of(cls, points: Tensor, level: Level) -> "Skin":
        distances = torch.tensor(cdist(points, level.rest), dtype=torch.float32)
        nearest, parents = distances.topk(min(_PARENTS + 1, len(level.rest)), 1, largest=False)
        weights = (1 - distances / (nearest[:, -1:] + 1e-6)).clamp(min=0).square()
        shares = weights.gather(1, parents)
        weights, shares = (each / each.sum(1, keepdim=True) for each in (weights, shares))
        return cls(weights, points.float(), level.rest, parents, shares)

    def _moves(self, positions: Tensor, deformations: Tensor) -> Tensor:
        shifts = positions - (deformations * self.centres[:, None]).sum(-1)
        return torch.cat([deformations.flatten(-2), shifts], -1)

    def move(self, positions: Tensor, deformations: Tensor) -> tuple[Tensor, Tensor]:
        """From (..., K, 3) and (..., K, 3, 3) to the points' own. None ends below the table."""
        blended = self.weights @ self._moves(positions, deformations)
        own = blended[..., :9].unflatten(-1, (3, 3))
        points = (own * self.rest[:, None]).sum(-1) + blended[..., 9:]
        return points.maximum(points.new_tensor((-torch.inf, -torch.inf, 0))), own

    def carry(self, cloud: Cloud, positions: Tensor, deformations: Tensor) -> Cloud:
        """Σ' = F Σ Fᵀ. Colour and opacity stay."""
        if any(each.requires_grad for each in (positions, deformations, self.rest, cloud.covariances)):
            means, own = self.move(positions, deformations)
            return cloud._replace(means=means, covariances=own @ cloud.covariances @ own.mT)
        moved = cloud._replace(
            means=torch.empty(self.rest.shape), covariances=torch.empty(len(self.rest), 3, 3)
        )
        given = self.parents, self.shares, self._moves(positions, deformations), self.rest, cloud.covariances
        skin_kernels.carry(*(each.contiguous().numpy() for each in (*given, *moved[:2])))
        return moved
