"""The graph network that both levels of clusters share.

It sees only lengths, heights and speeds, and answers with weights on vectors that it is given. So it does not care
which way the object lies on the table, and a few dozen sequences are enough.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from softgate.components.scenes.simulator.hierarchy import ATTRIBUTES

NODE_INPUTS, EDGE_INPUTS, VECTORS = 18, 7, 8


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
