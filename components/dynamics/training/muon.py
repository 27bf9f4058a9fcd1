"""The Muon optimiser (Jordan et al., 2024) for weight matrices, with Adam for the rest.

PyTorch has one, but it works in bfloat16, which on a CPU without that type costs as much as a training step.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.775, 2.0315)
_ITERATIONS = 5
_ADAM_SIZE = 0.2  # the RMS of a typical Adam update, so that one learning rate serves both


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring every singular value near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = _QUINTIC
    result = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = result @ result.T
        result = torch.addmm(result, torch.addmm(gram, gram, gram, beta=b, alpha=c), result, beta=a)
    return result


class Muon(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": learning_rate, "weight_decay": weight_decay})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        with torch.no_grad():
            for group in self.param_groups:
                for weights in group["params"]:
                    if weights.grad is not None:
                        self._update(weights, weights.grad, group["lr"], group["weight_decay"])
        return loss

    def _update(self, weights: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        state = self.state[weights]
        if not state:
            state.update(mean=torch.zeros_like(weights), square=gradient.square())
        state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        if weights.ndim == 2:
            direction = orthogonalise(gradient.lerp(state["mean"], _MOMENTUM))
            weights.mul_(1 - rate * decay).sub_(
                direction, alpha=rate * _ADAM_SIZE * max(weights.shape) ** 0.5
            )
        else:
            state["square"].lerp_(gradient.square(), 0.02)
            weights.addcdiv_(state["mean"], state["square"].sqrt() + 1e-8, value=-rate)
