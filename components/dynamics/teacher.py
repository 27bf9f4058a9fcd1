"""The teacher: a conditional flow-matching model of the next readings, given the history through a GRU.

The backbone places and scales the distribution; the flow gives it its shape and its correlations. "Next" may be
any number of ticks away, since the sensors may have been dark in between.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from softgate.components.dynamics.backbone import Backbone
from softgate.components.dynamics.encoding import Encoded
from softgate.components.dynamics.flow import Flow
from softgate.components.logs.episodes import Episode
from softgate.edge.atomic import atomic_folder, write_json
from softgate.edge.effects import Condition
from softgate.edge.errors import InputError
from softgate.edge.model import Model, from_arrays, load_arrays, save_arrays, to_arrays
from softgate.edge.prior import Prior, new_track
from softgate.edge.tracing import trace

FORMAT = 1
_SAMPLES_AT_ONCE = 2048  # keeps the flow's activations in the cache
_WINDOWS_AT_ONCE = 64


class Teacher(nn.Module):
    def __init__(self, prior: Prior, hidden: int, width: int, flow_steps: int) -> None:
        super().__init__()
        self.prior, self.flow_steps = prior, flow_steps
        self.sizes = {"hidden": hidden, "width": width, "flow_steps": flow_steps}
        self.backbone = Backbone(prior, hidden, width)
        self.flow = Flow(hidden + width, len(prior.bias))

    @classmethod
    def around(cls, student: Model, flow_steps: int) -> "Teacher":
        """The student's network, with a flow and loadings that are yet to be trained."""
        network = student.network
        teacher = cls(student.prior, len(network.state_weights), len(network.head_bias) // 2, flow_steps)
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
                traces.append(
                    trace(self.prior, new_track(self.prior), window.sensors, window.last_commands, hidden)
                )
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
                age=torch.from_numpy(np.minimum(age, len(self.prior.error) - 1)),
            )
            parts.append(estimate + unit * self.sample(ticks, draws, generator).numpy())
            if wear is not None:
                shift, variance = wear.shift(
                    torch.cat([ticks.inputs, ticks.state], -1).numpy(), np.array(ahead)
                )
                parts[-1] += shift + np.sqrt(variance) * rng.standard_normal((draws, len(traces), 1))
        sensors, drawn = len(self.prior.bias), np.where(wanted, np.concatenate(parts, axis=1), np.nan)
        return self.prior.centre[:sensors] + self.prior.spread[:sensors] * drawn

    def save(self, folder: Path) -> None:
        weights = {f"teacher.{name}": each.numpy() for name, each in self.state_dict().items()}
        with atomic_folder(folder) as scratch:
            write_json(scratch / "teacher.json", {"format": FORMAT, **self.sizes})
            save_arrays(scratch / "weights.npz", to_arrays("prior", self.prior) | weights)

    @classmethod
    def load(cls, folder: Path) -> "Teacher":
        sizes = json.loads((folder / "teacher.json").read_text(encoding="utf-8"))
        if sizes.pop("format") != FORMAT:
            raise InputError(
                f"{folder} was written by a later release. Upgrade Softgate, or delete the folder."
            )
        arrays = load_arrays(folder / "weights.npz")
        teacher = cls(Prior(**from_arrays("prior", arrays)), **sizes)
        teacher.load_state_dict(
            {name: torch.from_numpy(a) for name, a in from_arrays("teacher", arrays).items()}
        )
        return teacher
