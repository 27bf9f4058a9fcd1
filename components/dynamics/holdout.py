"""Setting a tenth of the training logs aside, to choose among fits and to measure their real errors."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from softgate.components.dynamics.channels import without_wild_values
from softgate.components.logs.episodes import Corpus, Episode
from softgate.edge.errors import InputError

_EVERY = 10
_PIECES = 50
_DEFAULT_HORIZON_S = 2.0
_DEFAULT_HORIZON_TICKS = 10
_SHORTEST_EPISODE = 4


@dataclass(frozen=True)
class Division:
    fitting: tuple[Episode, ...]
    held_out: tuple[Episode, ...]


def choose_horizon(corpus: Corpus, horizon_s: float | None) -> int:
    """In ticks. It is cut to what a typical episode can show."""
    lengths = np.sort([len(episode) for episode in corpus.episodes])
    typical = int(lengths[np.searchsorted(np.cumsum(lengths), lengths.sum() / 2)]) if len(lengths) else 0
    if typical < _SHORTEST_EPISODE:
        raise InputError(
            f"Too little data: a typical training episode has {typical} rows, and {_SHORTEST_EPISODE} is the "
            "least. Check ingest.episode and ingest.rate_hz in params.yaml, or add longer logs."
        )
    default = max(_DEFAULT_HORIZON_S * corpus.rate_hz, _DEFAULT_HORIZON_TICKS)
    return max(2, round(min(horizon_s * corpus.rate_hz if horizon_s else default, 0.75 * typical)))


def divide(corpus: Corpus, horizon: int) -> Division:
    """Cut the episodes into pieces a few horizons long, and hold out every tenth. Wild values are blanked."""
    episodes = without_wild_values(corpus)
    length = max(corpus.ticks // _PIECES, min(5 * horizon // 2, corpus.ticks // 5), 1)
    pieces = []
    for index, episode in enumerate(episodes):
        edges = np.linspace(0, len(episode), max(1, round(len(episode) / length)) + 1).round().astype(int)
        pieces += [(index, int(edges[i]), int(edges[i + 1])) for i in range(len(edges) - 1)]
    count = max(1, round(len(pieces) / _EVERY))
    chosen = {int((i + 0.5) * len(pieces) / count) for i in range(count)}
    sides: tuple[list[Episode], list[Episode]] = ([], [])
    for (index, held), group in groupby(range(len(pieces)), lambda i: (pieces[i][0], i in chosen)):
        run = list(group)
        sides[held].append(episodes[index].cut(pieces[run[0]][1], pieces[run[-1]][2]))
    return Division(tuple(sides[False]), tuple(sides[True]))
