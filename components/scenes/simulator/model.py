"""The graph network that both levels of clusters share, one step from coarse to fine, and rollouts of such steps.

The network sees only lengths, heights and speeds, and answers with weights on vectors that it is given. So it does not
care which way the object lies on the table, and a few dozen sequences are enough.

It moves the coarse clusters itself. For the fine ones it gives forces, a material and a change of shape, and
the integrator turns those into motion. A network that had to learn inertia and contact too needs far more data.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from softgate.components.scenes.capture.settings import NetworkSettings
from softgate.components.scenes.simulator import materials
from softgate.components.scenes.simulator.features import contacts, sense
from softgate.components.scenes.simulator.hierarchy import ATTRIBUTES, Body
from softgate.components.scenes.simulator.integrator import Drive, Forces, State, advance, grasp, turned
from softgate.components.scenes.splatting.splats import rotation_matrices

NODE_INPUTS, EDGE_INPUTS, VECTORS = 18, 7, 8
_MOST_PUSH, _MOST_COARSE_SPEED = 3.0, 0.3  # m/s² and m/s, along each of the network's vectors
_MOST_STRETCH = 0.3  # as a logarithm


class Answer(NamedTuple):
    """All but `latent` are zero before training."""

    pushes: Tensor
    """(M, VECTORS)"""
    material: Tensor
    """(M, 5)"""
    grip: Tensor
    """(M, 2)"""
    shape: Tensor
    """(M, 8): two rotations, and two stretches"""
    edges: Tensor
    """(E, 4)"""
    latent: Tensor


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.send, self.edge = nn.Linear(width, 2 * width, bias=False), nn.Linear(width, width)
        self.node = nn.Sequential(
            nn.LayerNorm(2 * width), nn.Linear(2 * width, width), nn.SiLU(), nn.Linear(width, width)
        )

    def forward(self, nodes: Tensor, links: Tensor, one: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
        sent = self.send(nodes)
        (a, b), (c, d) = sent.index_select(0, one).chunk(2, 1), sent.index_select(0, other).chunk(2, 1)
        links = links + silu(self.edge(links) + a + c + (b - d).abs())  # the same from either end
        heard = torch.zeros_like(nodes).index_add(0, one, links).index_add(0, other, links)
        return nodes + self.node(torch.cat([nodes, heard / 4], 1)), links


class GraphNetwork(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.nodes = nn.Sequential(
            nn.Linear(NODE_INPUTS + ATTRIBUTES, width), nn.SiLU(), nn.Linear(width, width)
        )
        self.links, self.from_parent = nn.Linear(EDGE_INPUTS, width), nn.Linear(width, width, bias=False)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(layers))
        self.node_head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, VECTORS + 15))
        self.edge_head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4))
        for head in (self.node_head, self.edge_head):
            for each in head[1].parameters():
                nn.init.zeros_(each)

    def forward(self, inputs: Tensor, edges: Tensor, edge_inputs: Tensor, parents: Tensor | None) -> Answer:
        nodes, links = self.nodes(inputs), silu(self.links(edge_inputs))
        nodes = nodes if parents is None else nodes + self.from_parent(parents)
        one, other = edges.T.contiguous()
        for layer in self.layers:
            nodes, links = layer(nodes, links, one, other)
        pushes, material, grip, shape = self.node_head(nodes).split([VECTORS, 5, 2, 8], 1)
        return Answer(pushes, material, grip, shape, self.edge_head(links), nodes)


class _Asked(NamedTuple):
    forces: Callable[[State], Forces]
    centres: Tensor
    coarse: Answer
    fine: Answer


class Step(NamedTuple):
    state: State
    shapes: tuple[Tensor, Tensor]
    """What the network said of each fine cluster's parent and of itself, both (M, 8)."""
    drift: Tensor
    """The momentum term: the mean over coarse clusters of |m_c x_c − Σ m_i x_i|², with masses about 1."""
    effort: Tensor
    """The mean square of what the network added to the material as a whole."""

    def deformations(self, rows: slice = slice(None)) -> Tensor:
        """(M, 3, 3) from rest: the ring's rotation, and then each level's change of shape."""
        coarse, fine = deformation(torch.stack([each[rows] for each in self.shapes]))
        return self.state.rotations[rows] @ coarse @ fine


def deformation(shape: Tensor) -> Tensor:
    """(..., 8) to F = U diag(s) Vᵀ, with det F = 1. Zeros give no change."""
    turns = 0.2 * shape[..., :6].unflatten(-1, (2, 3))
    v, extra = rotation_matrices(nn.functional.pad(turns, (1, 0), value=1.0)).unbind(-3)
    logs = _MOST_STRETCH * (0.3 * shape[..., 6:]).tanh()
    stretches = torch.cat([logs, -logs.sum(-1, keepdim=True)], -1).exp()
    return (extra @ v * stretches[..., None, :]) @ v.mT


class Simulator(nn.Module):
    def __init__(self, settings: NetworkSettings, rate_hz: float, driven: Tensor | None = None) -> None:
        """`driven` lists the held markers, in a scene that has them."""
        super().__init__()
        self.period, self.h, self.driven = 1 / rate_hz, settings.substep_ms / 1000, driven
        self.network = GraphNetwork(settings.width, settings.layers)
        # The material as a whole, to which the network adds. The second row is the slope with a ring's thinness, an
        # edge's length, or a tether's remoteness.
        self.material = nn.ParameterDict(
            {
                "nodes": torch.tensor([[-3.0, -1.5, -1.5, -4.0, -4.0], [0.0, 0.0, 0.0, 0.0, 3.0]]),
                "edges": torch.tensor([[0.5, -1.0, 0.0, 0.0], [-1.0, -2.0, 0.0, 0.0]]),
                "grip": torch.tensor([[1.0, -4.0], [-4.0, -2.0]]),
            }
        )

    def step(self, body: Body, state: State, drive: Drive) -> Step:
        """Through the frames of `drive`, which starts at the present one. The network is asked once."""
        state = grasp(body.fine, state, drive.at(0))
        forces, centres, above, answer = self._ask(body, state, drive)
        for frame in range(len(drive.closed) - 1):
            now, then = drive.at(frame), drive.at(frame + 1)
            state = grasp(body.fine, state, now)
            state = advance(body, state, forces(state), now, then, self.driven, self.period, self.h)
        drift = (body.coarse.mass[:, None] * (centres - _gathered(body, state.x))).square().sum(1).mean()
        effort = sum(
            (each.square().mean() for each in (answer.pushes, answer.material, answer.edges)), 0 * drift
        )
        return Step(state, (above.shape[body.parent], answer.shape), drift, effort)

    def forces(self, body: Body, state: State, drive: Drive) -> Callable[[State], Forces]:
        """Those through the frames of `drive`, as a function of what the gripper then holds."""
        return self._ask(body, state, drive).forces

    def _ask(self, body: Body, state: State, drive: Drive) -> _Asked:
        now, then, seconds = drive.at(0), drive.at(-1), self.period * (len(drive.closed) - 1)
        level, bodies = body.fine, len(now.closed)
        held = (1 - materials.remoteness(level, state, bodies) / 2) * state.held
        if self.driven is not None:
            held = torch.zeros(bodies, len(held) // bodies).index_fill(1, self.driven, 1.0).flatten()
        centres, above, lead = self._coarse(body, state, held, now, then, seconds)

        axes = (state.rotations * level.axis[:, None]).sum(2)
        near = contacts(level, state.x, bodies)
        edges = torch.cat([level.edges, near])
        inputs = sense(
            level, state.x, state.v, axes, state.x[:, 2] - body.floor, held, lead, edges, now, then, seconds
        )
        answer = self.network(inputs.nodes, edges, inputs.edges, above.latent[body.parent])
        (usual, slope), count = self.material["edges"], len(level.edges)
        springs = torch.cat(
            [
                materials.springs_of(
                    level, answer.edges[:count] + usual + slope * inputs.edges[:count, :1], self.h
                ),
                materials.contacts_of(level, near, answer.edges[count:], self.h),
            ]
        )
        pushes = _MOST_PUSH * ((0.3 * answer.pushes).tanh()[..., None] * inputs.vectors).sum(1)
        usual, slope = self.material["nodes"]
        logits = answer.material + usual + slope * level.axis.norm(dim=1, keepdim=True)
        nodes = materials.nodes_of(level, pushes, logits, axes, self.h)
        usual, slope = self.material["grip"]

        def holding(state: State) -> Forces:
            logits = answer.grip + usual + slope * materials.remoteness(level, state, bodies)[:, None]
            return Forces(nodes, edges, springs, materials.tethers_of(logits, self.h))

        return _Asked(holding, centres, above, answer)

    def _coarse(
        self, body: Body, state: State, held: Tensor, now: Drive, then: Drive, seconds: float
    ) -> tuple[Tensor, Answer, Tensor]:
        """Where the coarse clusters go, all that the network said of them, and where that leads their children."""
        level, parent = body.coarse, body.parent
        extras = torch.stack([state.x[:, 2] - body.floor, held], 1)
        x, v, extras = _gathered(body, torch.cat([state.x, state.v, extras], 1)).split([3, 3, 2], 1)
        inputs = sense(level, x, v, 0 * x, extras[:, 0], extras[:, 1], None, level.edges, now, then, seconds)
        answer = self.network(inputs.nodes, level.edges, inputs.edges, None)
        change = _MOST_COARSE_SPEED * (answer.pushes.tanh()[..., None] * inputs.vectors).sum(1)
        centres = x + seconds * (v + change)
        with torch.no_grad():
            turns = turned(level._replace(rest=x.contiguous()), torch.eye(3).repeat(len(x), 1, 1), centres)
            lead = centres[parent] + (turns[parent] * (state.x - x[parent])[:, None]).sum(2) - state.x
        return centres, answer, lead

    def rollout(self, body: Body, state: State, drive: Drive, stride: int = 1) -> Iterator[tuple[int, Step]]:
        """Each step, with the frame that it reaches."""
        last = len(drive.closed) - 1
        for frame in range(0, last, stride):
            step = self.step(body, state, drive.at(slice(frame, frame + stride + 1)))
            state = step.state
            yield min(frame + stride, last), step


def _gathered(body: Body, values: Tensor) -> Tensor:
    """(fine, n) to (coarse, n): means by mass."""
    mass = body.fine.mass[:, None]
    sums = values.new_zeros(len(body.coarse.rest), values.shape[1] + 1)
    sums = sums.index_add(0, body.parent, torch.cat([mass * values, mass], 1))
    return sums[:, :-1] / sums[:, -1:]
