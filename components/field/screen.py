"""Replaying new logs on the champion before training on them, since a log that is called healthy may not be."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from softgate.components.benchmark.replay import Replay, replay
from softgate.components.benchmark.tares import tare_for
from softgate.components.logs.episodes import Corpus, Episode, walk
from softgate.components.logs.split.rows import origin_of
from softgate.components.supervisor.blocks import SHORTEST_CHANGE_S
from softgate.edge.decision import DEAF, NOTICES, UNFAMILIAR, Suspect
from softgate.edge.faults import SETUP_CHANGED
from softgate.edge.model.tare import Tare
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate

Log = Sequence[Episode]
_CONTRIBUTES = 0.15  # of the evidence that raises the alarm
_STEEP = 0.5  # of the fastest that evidence of a slight change may rise


class SuspectLog(NamedTuple):
    log: Log
    suspect: Suspect
    after_s: float | None
    """None if it took several logs together to raise the alarm."""


def logs_of(corpus: Corpus, digests: Collection[str]) -> list[Log]:
    """The episodes of each log with one of those digests."""
    logs: dict[str, dict[int, Episode]] = {}
    for episode in corpus.episodes:
        if (origin := origin_of(episode)).digest in digests:
            logs.setdefault(origin.digest, {}).setdefault(origin.start, episode)
    return [list(log.values()) for log in logs.values()]


def _steep_rise(seen: Replay) -> float:
    return _STEEP * len(seen.evidence) / seen.rate_hz / SHORTEST_CHANGE_S


def _passes_to_tell(seen: Replay) -> int:
    """A log may end before the alarm can sound. If evidence rose nearly as fast as it may, it is played again."""
    level = float(seen.evidence[-1])
    return math.ceil(2 / level) if level > max(_CONTRIBUTES, _steep_rise(seen)) else 1


class Screen:
    """A gate that meets each log as on the robot: tared first, unless the log is from the gate's reference mounting."""

    def __init__(self, bundle: Bundle, corpus: Corpus) -> None:
        self.gate, self.model = Gate(bundle, recalibrate=False), bundle.model
        zero = bundle.model.zero
        self._home = {e.mounting for e in corpus.episodes if zero and origin_of(e).digest.startswith(zero)}
        self._tares: dict[str, Tare | None] = {}
        self.unheard: list[Log] = []
        """The logs that `doubts` has passed, although the monitor gathered no evidence over a long stretch of them."""

    def _tare(self, log: Log) -> Tare | None:
        """None where one is needed, and neither this log nor an earlier one of its mounting allows it."""
        digest, mounting = origin_of(log[0]).digest, log[0].mounting
        if not self.model.poses or mounting in self._home:
            return Tare.none(self.model)
        if digest not in self._tares:
            found = tare_for(self.model, log) or self._tares.get(mounting)
            self._tares[digest] = self._tares[mounting] = found
        return self._tares[digest]

    def replay(self, log: Log, afresh: bool = True) -> Replay:
        if afresh:
            self.gate.acknowledge()
        self.gate.engine.set_tare(self._tare(log) or Tare.none(self.model))
        return replay(self.gate, walk(log))

    def _suspect(self, log: Log, seen: Replay) -> Suspect | None:
        """A new mounting's offsets are no fault: the split takes them off."""
        remounted = seen.suspect and seen.suspect.kind == SETUP_CHANGED and self._tare(log) is None
        return None if remounted else seen.suspect

    def doubts(self, logs: Iterable[Log]) -> list[SuspectLog]:
        """The logs that look worn. The quiet ones are also replayed in a row: wear can be too faint for one log."""
        found, quiet = [], []
        for log in logs:
            seen = self.replay(log)
            if not seen.suspect and (passes := _passes_to_tell(seen)) > 1:
                seen = self.replay([*log] * passes)
            if suspect := self._suspect(log, seen):
                found.append(SuspectLog(log, suspect, seen.first_alarm_s))
            elif not seen.suspect:
                quiet.append(log)
                if NOTICES[DEAF] in seen.notices or (seen.reason == UNFAMILIAR).mean() > 0.5:
                    self.unheard.append(log)
        return found + (self._together(quiet) if len(quiet) > 1 else [])

    def _together(self, logs: Sequence[Log]) -> list[SuspectLog]:
        found, rising, before = [], list[Log](), 0.0
        for log in logs:
            seen = self.replay(log, afresh=before == 0.0)
            level = float(seen.evidence[-1])
            rose = level > before + min(_CONTRIBUTES, _steep_rise(seen))
            rising = [*rising, log] if seen.suspect or rose else rising
            if suspect := self._suspect(log, seen):
                found += [SuspectLog(each, suspect, None) for each in rising]
            if seen.suspect or (level < _CONTRIBUTES and not rose):
                rising = []
            before = 0.0 if seen.suspect else level
        return found
