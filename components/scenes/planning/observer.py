"""Correcting the simulator's state by what the cameras see.

The object's pixels pull its splats, as in tracking. The correction δ of the clusters is the one that best meets those
pulls, while it varies smoothly over the object, keeps the predicted lengths, and fades where nothing is seen. So a
hidden part goes with its neighbours, and far from any it stays as the model has it.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import spsolve

from softgate.components.scenes.capture.cameras import Camera, Floats
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.simulator.hierarchy import Body, Skin
from softgate.components.scenes.simulator.integrator import State, turned
from softgate.components.scenes.splatting.splats import Cloud
from softgate.components.scenes.tracking import pulls_on_splats, sampled_views, tint_of

_ROUNDS, _SPLATS, _SOLID = 5, 500, 0.3
# Weights, where a cluster in plain view has about 1.
_SMOOTH, _LENGTH, _STAY = 0.05, 2.0, 0.02


class Observer:
    def __init__(self, cameras: Sequence[Camera], cloud: Cloud, body: Body, shots: Sequence[Footage]) -> None:
        """`shots` show the object at rest, as `cloud` was fitted."""
        self._cameras, self._body, self._rng = cameras, body, np.random.default_rng(0)
        rows = (cloud.opacities >= cloud.opacities.median().clamp(max=_SOLID)).nonzero()[:_SPLATS, 0]
        self._skin = Skin.of(cloud.means[rows], body.fine)
        self._colours = tint_of(cloud.colours[rows].double().numpy())
        self._weights = sparse.kron(sparse.csr_array(self._skin.weights.double().numpy()), np.eye(3), "csr")
        one, other = (
            sparse.eye_array(len(body.floor), format="csr")[ends] for ends in body.fine.edges.T.numpy()
        )
        self._along_edges = sparse.kron(other - one, np.eye(3), "csr")
        # Pixels lie on the surface and splats a little under it. The first frame shows by how much.
        start = State.at_rest(body)
        self._lift = float((self._fitted(start, shots) - start.x.numpy())[:, 2].mean())

    def corrected(self, state: State, shots: Sequence[Footage]) -> State:
        if not any(each.object.any() for each in shots):
            return state
        x = torch.tensor(self._fitted(state, shots, self._lift), dtype=torch.float32)
        x[:, 2] = x[:, 2].maximum(self._body.floor)
        return state._replace(x=x, rotations=turned(self._body.fine, state.rotations, x))

    def _fitted(self, state: State, shots: Sequence[Footage], lift: float = 0.0) -> Floats:
        """By Gauss-Newton steps, with the pixels matched afresh for each."""
        weights, along, rotations = self._weights, self._along_edges, state.rotations
        x = guess = state.x.double().numpy()
        lengths = np.linalg.norm((along @ x.ravel()).reshape(-1, 3), axis=1)
        views = list(sampled_views(self._cameras, shots, x.mean(axis=0), self._rng))
        for _ in range(_ROUNDS):
            rotations = turned(self._body.fine, rotations, now := torch.tensor(x, dtype=torch.float32))
            points = self._skin.move(now, rotations)[0].double().numpy() + np.array([0, 0, lift])
            metrics, pulls = pulls_on_splats(views, points, self._colours, len(x))
            offsets = (along @ x.ravel()).reshape(-1, 3)
            sizes = np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-9
            unit, moved = offsets / sizes, (x - guess).ravel()
            stiffness = _blocks(_LENGTH * unit[:, :, None] * unit[:, None] + _SMOOTH * np.eye(3))
            matrix = weights.T @ _blocks(metrics) @ weights + along.T @ stiffness @ along
            tension = _LENGTH * ((sizes - lengths[:, None]) * unit).ravel() + _SMOOTH * along @ moved
            force = weights.T @ pulls.ravel() - along.T @ tension - _STAY * moved
            x = x + spsolve((matrix + _STAY * sparse.eye_array(x.size)).tocsc(), force).reshape(-1, 3)
        return x


def _blocks(matrices: Floats) -> sparse.csr_array:
    """(n, 3, 3) along a diagonal."""
    return sparse.bsr_array((matrices, np.arange(len(matrices)), np.arange(len(matrices) + 1))).tocsr()
