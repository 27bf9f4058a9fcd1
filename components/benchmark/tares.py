"""Taring held-out logs as the robot's own gate would be tared."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from softgate.components.logs.episodes import Corpus, Episode, walk
from softgate.components.logs.store import spool
from softgate.edge.errors import InputError
from softgate.edge.model.student import Model
from softgate.edge.model.tare import Tare
from softgate.edge.runtime.tare_fit import TareRows, find_tare, require_fit_for_tare, tare_ticks

_MOST_TRIES = 8


def tare_rows(model: Model, episodes: Sequence[Episode]) -> list[TareRows]:
    """The start of the episodes, as long as a tare needs."""
    rows, wanted = [], tare_ticks(model)
    for episode in episodes:
        if wanted <= 0:
            break
        piece = episode.cut(0, wanted)
        rows.append(TareRows(piece.sensors, piece.last_commands))
        wanted -= len(piece)
    return rows


def tare_for(model: Model, episodes: Sequence[Episode]) -> Tare | None:
    """A tare from the start of the first episode that allows one, as a person would retry. None if none does."""
    for first in range(min(len(episodes), _MOST_TRIES)):
        with suppress(InputError):
            require_fit_for_tare(model, rows := tare_rows(model, episodes[first:]))
            return find_tare(model, rows)
    return None


def tared(model: Model, corpus: Corpus, known: Collection[str], scratch: Path | None = None) -> Corpus:
    """Tare each mounting that is not among those `known` on its start, so that scores include a tare's own error.

    One that is too short for a tare keeps the alignment that the split gave it.
    """
    new = [each for each in corpus.mountings if each not in known and model.poses]
    tares = {
        name: tare_for(model, [each for each in corpus.episodes if each.mounting == name]) for name in new
    }
    if not any(tares.values()):
        return corpus

    def taken_off(episode: Episode) -> Episode:
        tare = tares.get(episode.mounting)
        return (
            replace(episode, sensors=tare.taken_off(episode.sensors, corpus.sentinels)) if tare else episode
        )

    return replace(corpus, episodes=spool(map(taken_off, walk(corpus.episodes)), scratch))
