"""What a finished recalibration has found, and what it hands to the pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from softgate.components.asbi.mixture import Floats
from softgate.components.asbi.record import Record, Round
from softgate.components.recalibration.changes import Change, changed_parts, compare
from softgate.components.recalibration.settings import Parameter

_DRAWS, _FIT_DRAWS = 20_000, 16


@dataclass(frozen=True, eq=False)
class Findings:
    parameters: Mapping[str, Parameter]
    healthy: Floats
    now: Floats
    """Both (n, d) draws."""
    rounds: tuple[Round, ...]
    changes: list[Change]

    @classmethod
    def of(cls, parameters: Mapping[str, Parameter], healthy: Record, now: Record) -> "Findings":
        rng = np.random.default_rng(0)
        before, after = (each.box.theta(each.belief.sample(_DRAWS, rng)) for each in (healthy, now))
        return cls(parameters, before, after, now.rounds, compare(parameters, before, after))

    @property
    def sound(self) -> bool:
        """One probe that the simulator cannot explain puts its answer to the others in doubt too."""
        return all(each.explained for each in self.rounds)

    @property
    def headline(self) -> str:
        if not self.sound:
            count = sum(not each.explained for each in self.rounds)
            return (
                f"The simulator cannot explain {count} of {len(self.rounds)} probes, so it gives no answer."
            )
        names = changed_parts(self.changes) + [
            each.name for each in self.changes if each.changed and not each.part
        ]
        return f"Changed: {', '.join(names)}." if names else "No change was found."

    def typical(self, draws: Floats) -> dict[str, float]:
        """The mean of the densest quarter of the draws: the mean of all could lie between two modes."""
        some, scale = draws[:500], np.maximum(draws.std(axis=0), np.finfo(float).tiny)
        apart = np.linalg.norm((some[:, None] - some) / scale, axis=2)
        near = np.argsort(apart[np.sort(apart, axis=1)[:, len(some) // 4].argmin()])[: len(some) // 4]
        return dict(zip(self.parameters, some[near].mean(axis=0).tolist(), strict=True))

    def draws_of_healthy(self, accepted: bool) -> list[dict[str, float]]:
        """The posterior, but what has changed stays as it was until that is accepted."""
        changed = {each.name for each in self.changes if each.changed and not accepted}
        draws = np.where([name in changed for name in self.parameters], self.healthy, self.now)[:_FIT_DRAWS]
        return [dict(zip(self.parameters, row, strict=True)) for row in draws.tolist()]
