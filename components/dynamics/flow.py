"""Conditional flow matching over the sensors that are read in one tick.

A sample travels from noise x₀ ~ N(0, I) to a residual x₁ along dx/dτ = v(x, τ, context). The field v is regressed
on x₁ - x₀ at x = (1 - τ) x₀ + τ x₁. Sensors that are not read stay at 0, and the field is told which they are.
"""

import torch
from torch import Tensor, nn

_WIDTH = 96
_TIME_FREQUENCIES = 4
_KNEE = 2.0
_FARTHEST = 7.0  # 33 scales. In a context unlike any that it has seen, the field can run away.


class Flow(nn.Module):
    frequencies: Tensor

    def __init__(self, context: int, sensors: int) -> None:
        super().__init__()
        width = max(_WIDTH, 2 * sensors)
        self.from_context = nn.Linear(context + sensors, width)
        self.from_point = nn.Linear(sensors + _TIME_FREQUENCIES, width)
        self.body = nn.Sequential(nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, sensors))
        self.register_buffer("frequencies", torch.pi * torch.arange(1.0, _TIME_FREQUENCIES + 1))

    def _velocity(self, point: Tensor, time: Tensor, condition: Tensor, present: Tensor) -> Tensor:
        # The exact field for a standard normal target, so that the network learns only what differs from it.
        normal = (2 * time - 1) / (time**2 + (1 - time) ** 2) * point
        inputs = torch.cat([point, torch.cos(time * self.frequencies)], -1)
        return (normal + self.body(self.from_point(inputs) + condition)) * present

    def _condition(self, context: Tensor, present: Tensor) -> Tensor:
        return self.from_context(torch.cat([context, present.to(context.dtype)], -1))

    def loss(self, residual: Tensor, context: Tensor, present: Tensor, generator: torch.Generator) -> Tensor:
        """The squared error of the field for each sensor, (n, S); 0 where it is not `present`."""
        end = _KNEE * torch.asinh(residual / _KNEE) * present  # a smooth field cannot make heavy tails itself
        start = torch.randn(end.shape, generator=generator).to(end.device) * present
        time = torch.rand(len(end), 1, generator=generator).to(end.device)
        velocity = self._velocity(
            torch.lerp(start, end, time), time, self._condition(context, present), present
        )
        return (velocity - (end - start)).square()

    def sample(
        self, context: Tensor, present: Tensor, draws: int, steps: int, generator: torch.Generator
    ) -> Tensor:
        """Residuals (draws, n, S), by `steps` Euler steps."""
        condition = self._condition(context, present)
        point = torch.randn(draws, *present.shape, generator=generator).to(context.device) * present
        for step in range(steps):
            time = point.new_full((*point.shape[:-1], 1), (step + 0.5) / steps)
            point = point + self._velocity(point, time, condition, present) / steps
            point = point.clamp(-_FARTHEST, _FARTHEST)
        return _KNEE * torch.sinh(point / _KNEE)
