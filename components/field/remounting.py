"""Taring held-out logs as the robot's own gate would be tared."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from softgate.components.logs.episodes import Corpus, Episode, walk
from softgate.components.logs.store import spool
from softgate.edge.errors import InputError
from softgate.edge.model import Model
from softgate.edge.shifting import shifted
from softgate.edge.taring import TARE_HORIZONS, Rows, find_offsets, require_fit_for_tare


def tare_rows(model: Model, episodes: Sequence[Episode]) -> list[Rows]:
    """The start of the episodes, as long as a tare needs."""
    rows, wanted = [], TARE_HORIZONS * (len(model.prior.error) - 1)
    for episode in episodes:
        if wanted <= 0:
            break
        piece = episode.cut(0, wanted)
        rows.append(Rows(piece.sensors, piece.last_commands))
        wanted -= len(piece)
    return rows


def tared(model: Model, corpus: Corpus, scratch: Path | None = None) -> Corpus:
    """Each other mounting is tared on its first minute, so that thresholds and scores include a tare's own error.

    One that is too short for a tare keeps the alignment that the split gave it.
    """
    offsets = {}
    for mounting in corpus.mountings if model.poses else ():
        if mounting != corpus.frame:
            rows = tare_rows(model, [each for each in corpus.episodes if each.mounting == mounting])
            with suppress(InputError):
                require_fit_for_tare(model, rows)
                offsets[mounting] = find_offsets(model, rows)
    if not offsets:
        return corpus
    none = np.zeros(len(corpus.sensors))
    episodes = (
        replace(each, sensors=shifted(each.sensors, offsets.get(each.mounting, none), corpus.sentinels))
        for each in walk(corpus.episodes)
    )
    return replace(corpus, episodes=spool(episodes, scratch))
