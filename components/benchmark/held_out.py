"""What is scored: gates, each with logs that it has never seen.

The seal and vouched logs are scored on the gate that ships. It has learned from all the other logs, so each of those
is scored on the gate of the fold that held it out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.dynamics.folds import MOST_UNFAMILIAR
from softgate.components.logs.episodes import Corpus, Episode, thinned
from softgate.edge.decision import UNFAMILIAR
from softgate.edge.runtime.gate import Gate

_FEWEST_DAYS = 3
_SAMPLE_TICKS, _PIECE_TICKS = 20_000, 2000


@dataclass(frozen=True)
class HeldOut:
    """A gate, and the healthy `logs` and `worn` runs that it has not learned from."""

    gate: Gate
    learned: Corpus
    """The healthy logs that the gate has learned from."""
    logs: Corpus
    worn: Sequence[WornRun] = ()


class Units:
    """Numbers the independent samples, for confidence bounds: days if the logs have three or more, and else runs."""

    def __init__(self, logs: Iterable[Corpus]) -> None:
        episodes = [episode for each in logs for episode in each.episodes]
        self.days, self.runs = (
            list(dict.fromkeys(getattr(e, key) for e in episodes)) for key in ("mounting", "source")
        )
        self._by_day = len(self.days) >= _FEWEST_DAYS
        self._numbers = {name: number for number, name in enumerate(self.days if self._by_day else self.runs)}

    def of(self, episodes: Iterable[Episode]) -> NDArray[np.int64]:
        return np.array(
            [self._numbers[each.mounting if self._by_day else each.source] for each in episodes], np.int64
        )


def familiar(held_out: HeldOut) -> HeldOut:
    """Leave out runs whose work no other fold has: they are unfamiliar to this gate, but not to the shipped one."""

    def is_familiar(episode: Episode) -> bool:
        reasons = []
        for piece in thinned([episode], _SAMPLE_TICKS, _PIECE_TICKS):
            held_out.gate.reset()
            reasons.append(held_out.gate.engine.replay(piece.sensors, piece.last_commands).reason)
        return bool(np.mean(np.concatenate(reasons) == UNFAMILIAR) <= MOST_UNFAMILIAR)

    episodes = tuple(filter(is_familiar, held_out.logs.episodes))
    held_out.gate.acknowledge()
    return replace(held_out, logs=replace(held_out.logs, episodes=episodes))
