"""Taking a part of long logs."""

from dataclasses import replace

import numpy as np

from softgate.components.logs.episodes import Corpus

_PIECES = 20


def spread_out(corpus: Corpus, ticks: int) -> Corpus:
    """About so many ticks at the most, in long pieces from all over the corpus."""
    if corpus.ticks <= ticks:
        return corpus
    length = max(ticks // _PIECES, 1)
    pieces = [
        (episode, start, min(start + length, len(episode)))
        for episode in corpus.episodes
        for start in range(0, len(episode), length)
    ]
    chosen = np.linspace(0, len(pieces) - 1, max(len(pieces) * ticks // corpus.ticks, 1)).round().astype(int)
    return replace(corpus, episodes=tuple(pieces[i][0].cut(*pieces[i][1:]) for i in chosen))
