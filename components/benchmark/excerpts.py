"""A sample of long logs, so that fitting a baseline costs the same however many hours there are."""

from dataclasses import replace

import numpy as np

from softgate.components.logs.episodes import Corpus

_PIECES = 50


def excerpts(corpus: Corpus, most_ticks: int, shortest: int) -> Corpus:
    """Evenly spaced stretches, about `most_ticks` in all. None is cut to less than `shortest` ticks."""
    if corpus.ticks <= most_ticks:
        return corpus
    length = max(most_ticks // _PIECES, shortest)
    pieces = []
    for episode in corpus.episodes:
        edges = np.linspace(0, len(episode), max(len(episode) // length, 1) + 1).astype(int).tolist()
        pieces += [(episode, edges[i], edges[i + 1]) for i in range(len(edges) - 1)]
    count = max(round(len(pieces) * most_ticks / corpus.ticks), 1)
    chosen = (pieces[int((i + 0.5) * len(pieces) / count)] for i in range(count))
    return replace(corpus, episodes=tuple(episode.cut(start, stop) for episode, start, stop in chosen))
