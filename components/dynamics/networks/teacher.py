"""The teacher: a conditional flow-matching model of the next readings, given the history through a GRU.

The backbone places and scales the distribution; the flow gives it its shape and its correlations. "Next" may be
any number of ticks away, since the sensors may have been masked in between.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from softgate.components.dynamics.networks.backbone import Backbone, Encoded
from softgate.components.logs.episodes import Episode, latest_values
from softgate.edge.atomic import atomic_folder
from softgate.edge.json_file import JsonFormat
from softgate.edge.model.linear import LinearModel, new_input_history
from softgate.edge.model.offline import trace
from softgate.edge.model.rotations import continued
from softgate.edge.model.student import Model, from_arrays, load_arrays, save_arrays, to_arrays
from softgate.edge.model.wear_heads import Condition

_WIDTH = 96
_TIME_FREQUENCIES = 4
_KNEE = 2.0
_FARTHEST = 7.0  # 33 scales. In a context unlike any that it has seen, the field can run away.

FORMAT = JsonFormat(1)
_SAMPLES_AT_ONCE = 2048  # keeps the flow's activations in the cache
_WINDOWS_AT_ONCE = 64


class Flow(nn.Module):
    """Conditional flow matching over the sensors that are read in one tick.

    A sample travels from noise x₀ ~ N(0, I) to a residual x₁ along dx/dτ = v(x, τ, context). The field v is regressed
    on x₁ - x₀ at x = (1 - τ) x₀ + τ x₁. Sensors that are not read stay at 0, and the field is told which they are.
    """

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


class Teacher(nn.Module):
    """The linear model, the backbone and the flow, which together draw future readings."""

    def __init__(self, linear: LinearModel, hidden: int, width: int, flow_steps: int) -> None:
        super().__init__()
        self.linear, self.flow_steps = linear, flow_steps
        self.sizes = {"hidden": hidden, "width": width, "flow_steps": flow_steps}
        self.backbone = Backbone(linear, hidden, width)
        self.flow = Flow(hidden + width, len(linear.bias))

    @classmethod
    def around(cls, student: Model, flow_steps: int) -> "Teacher":
        """The student's network, with a flow and loadings that are yet to be trained."""
        network = student.network
        teacher = cls(student.linear, len(network.state_weights), len(network.head_bias) // 2, flow_steps)
        teacher.backbone.take_up(network)
        return teacher

    @torch.no_grad()
    def sample(self, ticks: Encoded, draws: int, generator: torch.Generator) -> Tensor:
        """Draws of `ticks.target`, (draws, ticks, S), for the sensors that are present."""
        parts, size = [], max(1, _SAMPLES_AT_ONCE // draws)
        for start in range(0, len(ticks.age), size):
            part = ticks.rows(slice(start, start + size))
            features = self.backbone.features(part.inputs, part.state)
            spread = self.backbone.spread(features, part.age)
            residual = self.flow.sample(features, part.present, draws, self.flow_steps, generator)
            parts.append(spread.centre + spread.scale * residual)
        return torch.cat(parts, 1)

    @torch.no_grad()
    def sample_last_rows(
        self,
        windows: Sequence[Episode],
        wanted: NDArray[np.bool_],
        ahead: int,
        draws: int,
        seed: int,
        wear: Condition | None = None,
    ) -> NDArray[np.float64]:
        """Draws of each window's last row, (draws, windows, S) in the log's units, with `ahead` rows unseen.

        `wanted` (windows, S) marks the sensors to draw. The others are NaN. `wear` sets in with the first unseen row.
        """
        generator, rng, parts = torch.Generator().manual_seed(seed), np.random.default_rng(seed), []
        for start in range(0, len(windows), _WINDOWS_AT_ONCE):
            traces = []
            for window in windows[start : start + _WINDOWS_AT_ONCE]:
                hidden = np.zeros(window.sensors.shape, np.bool_)
                hidden[-ahead:] = True
                history = new_input_history(self.linear)
                traces.append(trace(self.linear, history, window.sensors, window.last_commands, hidden))
            inputs = nn.utils.rnn.pad_sequence([torch.from_numpy(each.inputs) for each in traces])
            ends = torch.tensor([len(each.inputs) - 1 for each in traces]), torch.arange(len(traces))
            estimate, unit, age = (
                np.stack([getattr(each, name)[-1] for each in traces]) for name in ("estimate", "unit", "age")
            )
            ticks = Encoded(
                inputs=inputs[ends],
                state=self.backbone.gru(inputs)[0][ends],
                target=torch.zeros(unit.shape),
                present=torch.from_numpy(wanted[start : start + _WINDOWS_AT_ONCE]),
                age=torch.from_numpy(np.minimum(age, len(self.linear.error) - 1)),
            )
            parts.append(estimate + unit * self.sample(ticks, draws, generator).numpy())
            if wear is not None:
                shift, variance = wear.shift(
                    torch.cat([ticks.inputs, ticks.state], -1).numpy(), np.array(ahead)
                )
                parts[-1] += shift + np.sqrt(variance) * rng.standard_normal((draws, len(traces), 1))
        sensors, drawn = len(self.linear.bias), np.where(wanted, np.concatenate(parts, axis=1), np.nan)
        drawn = self.linear.centre[:sensors] + self.linear.spread[:sensors] * drawn
        if not len(self.linear.rotations):
            return drawn
        latest = np.array([latest_values(window.sensors) for window in windows])  # it picks only the spelling
        return continued(self.linear.rotations, self.linear.sentinels, latest, drawn[:, :, None])[:, :, 0]

    def save(self, folder: Path) -> None:
        weights = {f"teacher.{name}": each.numpy() for name, each in self.state_dict().items()}
        with atomic_folder(folder) as scratch:
            FORMAT.write(scratch / "teacher.json", self.sizes)
            save_arrays(scratch / "weights.npz", to_arrays("prior", self.linear) | weights)

    @classmethod
    def load(cls, folder: Path) -> "Teacher":
        with FORMAT.reading(folder / "teacher.json") as sizes:
            arrays = load_arrays(folder / "weights.npz")
        teacher = cls(LinearModel(**from_arrays("prior", arrays)), **sizes)
        teacher.load_state_dict(
            {name: torch.from_numpy(a) for name, a in from_arrays("teacher", arrays).items()}
        )
        return teacher
