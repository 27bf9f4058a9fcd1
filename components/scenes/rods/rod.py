"""A rod that has been fitted to a rope's markers: how it is trained, stored and run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.rods.chain import Rope
from softgate.components.scenes.rods.identification import LONGEST_S, Report, identify, several, spans_of
from softgate.components.scenes.rods.layout import Layout
from softgate.components.scenes.rods.material import Material, Values, materials_of, rolled_out
from softgate.components.scenes.rods.residual import Pair, Residual, fit_residual
from softgate.components.scenes.rods.runs import bridged, run_of

_LONGEST, _DEEPEST_M = 1.25, 0.03


@dataclass(frozen=True, eq=False)
class Rod:
    chain: NDArray[np.intp]
    """The markers' numbers, from one end to the other."""
    layout: Layout
    values: Values
    residual: Residual | None = None

    @cached_property
    def _materials(self) -> list[Material]:
        return materials_of(self.layout, several(self.values))

    def predict(self, tracks: Floats) -> Floats:
        """(frames, markers, 3) in metres. It reads every marker in the first two frames, and then the held ones."""
        own, layout = tracks[:, self.chain] @ self.layout.upright.T, self.layout
        known = own.copy()
        known[2:, ~layout.held] = np.nan
        whole = bridged(known)
        if len(own) > 2:
            moved = self._moved(known)
            moved = self.residual.added_to(layout, moved) if self.residual else moved
            whole[2:, ~layout.held] = moved[1:, ~layout.held]
        return (whole @ layout.upright)[:, np.argsort(self.chain)]

    def is_whole(self, predicted: Floats) -> bool:
        """Whether a prediction is finite, keeps the rope's length, and does not sink into any table."""
        own, layout = predicted[:, self.chain] @ self.layout.upright.T, self.layout
        lengths = np.linalg.norm(np.diff(own, axis=1), axis=2)[:, ~(layout.held[:-1] & layout.held[1:])].sum(
            axis=1
        )
        sunk = own[:, ~layout.held, 2].min() < layout.floor - _DEEPEST_M
        return bool(np.isfinite(own).all() and lengths.max() < _LONGEST * layout.length and not sunk)

    def _moved(self, tracks: Floats) -> Floats:
        """In the rod's frame and order, from the second frame on."""
        run = run_of(self.layout, tracks)
        return np.r_[
            run.places[None, self.layout.mesh.markers], rolled_out(self.layout, self._materials, run)[..., 0]
        ]

    def _pairs(self, recordings: Sequence[Floats]) -> list[Pair]:
        """The rod beside each span of the recordings, in their order."""
        spans = (each @ self.layout.upright.T for each in spans_of(self.layout, recordings, LONGEST_S, 900))
        pairs = ((self._moved(each), each[1:]) for each in spans)
        return [pair for pair in pairs if np.isfinite(pair[0]).all()]

    def arrays(self) -> dict[str, np.ndarray]:
        parts: dict[str, Mapping[str, Any]] = {
            "layout": {each.name: getattr(self.layout, each.name) for each in fields(Layout)},
            "material": self.values,
            "residual": self.residual._asdict() if self.residual else {},
        }
        named = {
            f"{part}.{name}": np.asarray(each) for part, own in parts.items() for name, each in own.items()
        }
        return dict(sorted(({"chain": self.chain} | named).items()))

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Rod":
        def part(prefix: str) -> dict[str, Any]:
            return {
                name.removeprefix(prefix): each for name, each in arrays.items() if name.startswith(prefix)
            }

        layout = Layout(**{name: each[()] for name, each in part("layout.").items()})
        residual = part("residual.")
        return cls(arrays["chain"], layout, part("material."), Residual(**residual) if residual else None)


def train_rod(
    rope: Rope,
    train: Sequence[Floats],
    validation: Sequence[Floats],
    seed: int = 0,
    report: Report = lambda *_: None,
) -> Rod:
    """From recordings of (frames, markers, 3) in metres, with NaN where one is hidden."""
    chain = np.array(rope.chain)
    train, validation = ([each[:, chain] for each in own] for own in (train, validation))
    rod = Rod(
        chain, *identify(train, validation, np.isin(chain, rope.held), rope.rate_hz, rope.table, report)
    )
    seen, unseen = rod._pairs(train), rod._pairs(validation)
    residual = fit_residual(rod.layout, seen, unseen, seed) if len(seen) > 1 and unseen else None
    return Rod(chain, rod.layout, rod.values, residual)


def train_plain_rod(rope: Rope, train: Sequence[Floats]) -> Rod:
    """A baseline: the markers as masses on springs that resist stretch and bending, uniform and straight at rest."""
    chain = np.array(rope.chain)
    own = [each[:, chain] for each in train]
    return Rod(chain, *identify(own, own, np.isin(chain, rope.held), rope.rate_hz, rope.table, plain=True))
