"""The two networks that condition a model on wear. Both read the GRU that the teacher and the student share.

The signature head runs in every cycle, and predicts how each fault would move the readings away from the open-loop
predictor. The effect head predicts how each would move a forecast if it began now.
"""

from abc import ABC, abstractmethod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from softgate.components.dynamics.networks.backbone import to_array
from softgate.edge.model.wear_heads import Effects, Signatures

_SIGNATURE_WIDTH, _EFFECT_WIDTH = 64, 160
_LINEAR_UP_TO = 0.5  # of severity. The alarm should sound below this, so worse wear counts for less.
_FAINTEST = 0.2  # below this severity a target is mostly noise, so it counts for less too


class Head(nn.Module, ABC):
    size: Tensor
    """(F, S) the typical target at severity 1, so that the layers work with numbers near 1"""

    def __init__(self, size: Tensor) -> None:
        super().__init__()
        self.register_buffer("size", size)

    @abstractmethod
    def forward(self, features: Tensor, severity: Tensor) -> Tensor:
        """(rows, F, S)"""

    @staticmethod
    def emphasis(severity: Tensor) -> Tensor:
        return 1 / severity.abs().clamp(min=_FAINTEST)


def _quiet(layer: nn.Linear) -> nn.Linear:
    with torch.no_grad():
        layer.weight.mul_(0.1)
        layer.bias.zero_()
    return layer


class SignatureHead(Head):
    def __init__(self, features: int, size: Tensor) -> None:
        super().__init__(size)
        self.hidden = nn.Linear(features, _SIGNATURE_WIDTH)
        self.out = _quiet(nn.Linear(_SIGNATURE_WIDTH, size.numel()))

    def forward(self, features: Tensor, severity: Tensor) -> Tensor:
        out = self.out(nn.functional.silu(self.hidden(features)))
        return severity[..., None] * self.size * out.unflatten(-1, self.size.shape)

    @staticmethod
    def emphasis(severity: Tensor) -> Tensor:
        return Head.emphasis(severity) / (severity.abs() / _LINEAR_UP_TO).clamp(min=1)

    def to_signatures(self) -> Signatures:
        weights = self.out.weight.unflatten(0, self.size.shape) * self.size[..., None]
        bias = self.out.bias.unflatten(0, self.size.shape) * self.size
        parts = self.hidden.weight.T, self.hidden.bias, weights.transpose(0, 1), bias.T
        return Signatures(*map(to_array, parts))


class EffectHead(Head):
    def __init__(self, features: int, size: Tensor) -> None:
        super().__init__(size)
        self.first = nn.Linear(features, _EFFECT_WIDTH)
        self.second = nn.Linear(_EFFECT_WIDTH, _EFFECT_WIDTH)
        self.out = _quiet(nn.Linear(_EFFECT_WIDTH, 2 * size.numel()))
        self.terms = (size.shape[0], 2, size.shape[1])

    def forward(self, features: Tensor, severity: Tensor) -> Tensor:
        hidden = nn.functional.silu(self.second(nn.functional.silu(self.first(features))))
        linear, square = self.out(hidden).unflatten(-1, self.terms).unbind(-2)
        return severity[..., None] * self.size * (linear + severity[..., None] * square)

    def to_effects(self, doubt: NDArray[np.float64]) -> Effects:
        size = self.size[:, None]
        parts = (
            *(self.first.weight.T, self.first.bias, self.second.weight.T, self.second.bias),
            self.out.weight.T.unflatten(1, self.terms) * size,
            self.out.bias.unflatten(0, self.terms) * size,
        )
        return Effects._make([*map(to_array, parts), doubt])
