"""Linear springs between the same clusters, in the same integrator, with no network."""

from collections.abc import Callable

import torch

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.simulator import materials
from softgate.components.scenes.simulator.hierarchy import Body
from softgate.components.scenes.simulator.integrator import Drive, Forces, State

_CLASSES = (1.3, 1.7)  # spacings


class SpringMass:
    def __init__(self, logits: Floats, rate_hz: float, h: float) -> None:
        """`logits` are the nine constants that the baselines fit."""
        self.logits, self.period, self.h = torch.tensor(logits).float(), 1 / rate_hz, h

    def forces(self, body: Body, state: State, drive: Drive) -> Callable[[State], Forces]:
        level, own, h, bodies = body.fine, self.logits, self.h, drive.closed.shape[1]
        lengths = materials.rest_lengths(level, level.edges) / level.spacing[level.edges[:, 0]]
        stiffness = own[torch.bucketize(lengths, torch.tensor(_CLASSES))]
        springs = materials.springs_of(
            level, torch.stack([stiffness, stiffness, 0 * stiffness, stiffness + own[3]], 1), h
        )
        logits = torch.cat([own[[4, 5, 5]], torch.full((2,), -torch.inf)]).expand(len(state.x), 5)
        nodes = materials.nodes_of(level, 0 * state.x, logits, level.axis, h)

        def holding(state: State) -> Forces:
            grip = own[6:8] + own[8] * materials.remoteness(level, state, bodies)[:, None]
            return Forces(nodes, level.edges, springs, materials.tethers_of(grip, h))

        return holding
