"""How far ahead the models are trained to forecast."""

import numpy as np

from softgate.components.logs.episodes import Corpus
from softgate.edge.errors import InputError

_HORIZON_S, _HORIZON_TICKS = 2.0, 10
_SHORTEST_EPISODE = 4


def choose_horizon(corpus: Corpus, horizon_s: float | None) -> int:
    """In ticks. It is cut to what a typical episode can show."""
    lengths = np.sort([len(episode) for episode in corpus.episodes])
    typical = int(lengths[np.searchsorted(np.cumsum(lengths), lengths.sum() / 2)]) if len(lengths) else 0
    if typical < _SHORTEST_EPISODE:
        raise InputError(
            f"Too little data: a typical training episode has {typical} rows, and {_SHORTEST_EPISODE} is the "
            "least. Check ingest.episode and ingest.rate_hz in params.yaml, or add longer logs."
        )
    default = max(_HORIZON_S * corpus.rate_hz, _HORIZON_TICKS)
    return max(2, round(min(horizon_s * corpus.rate_hz if horizon_s else default, 0.75 * typical)))
