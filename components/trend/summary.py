"""Summarising one run, with a tare for a re-mounting that nobody tared."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from softgate.components.benchmark.tares import tare_for
from softgate.components.logs.episodes import Episode
from softgate.components.trend.tally import Meter, Tally
from softgate.edge.decision import Suspect
from softgate.edge.faults import SETUP_CHANGED, is_wear
from softgate.edge.model.tare import Tare
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.tare_fit import tare_ticks

_SHORTEST_BLOCKS = 30  # in which the gate can tell a re-mounting
_TRIAL_TARES = 2
_MOST_FAILED_FITS = 2
_CURED = 0.5  # of the residuals' power, that a tare may leave
_SUSPECT = TypeAdapter[Suspect | None](Suspect | None)


@dataclass(frozen=True)
class Summary:
    """One run, or the part of it that lies in one day."""

    day: str | None
    at_s: float | None
    """When it began, in seconds since 1970, if its clock says."""
    tally: Tally
    suspect: Suspect | None
    """The alarm of a gate that was started for this run."""
    tare: Tare | None
    """The one that the summary itself applied at the end."""
    remounted: bool
    """Whether that changed on the way."""

    def as_plain(self) -> dict[str, Any]:
        return vars(self) | {
            "tally": self.tally.as_lists(),
            "suspect": self.suspect and self.suspect._asdict(),
            "tare": self.tare and [each.tolist() for each in self.tare],
        }

    @classmethod
    def from_plain(cls, stored: Mapping[str, Any], bundle: Bundle) -> "Summary":
        return cls(
            stored["day"],
            stored["at_s"],
            Tally.from_lists(stored["tally"], bundle),
            _SUSPECT.validate_python(stored["suspect"]),
            stored["tare"] and Tare(*map(np.array, stored["tare"])),
            stored["remounted"],
        )


class Piece(NamedTuple):
    day: str | None
    at_s: float | None
    episodes: Sequence[Episode]


def summarise(bundle: Bundle, piece: Piece, tare: Tare | None, tared: bool) -> Summary:
    """`tare` is the last summary's. `tared` says that a recorder has taken the robot's own tare off the rows."""
    meter = Meter(bundle, tare, tared)
    if not any(_in_poses(bundle, suspect) for suspect in meter.follow(piece.episodes)):
        return Summary(piece.day, piece.at_s, meter.tally(), meter.engine.suspect(), tare, False)
    # A tare begins a new episode, so one recording can hold the rows before it and those after it.
    tally, alarm, remounted, failed = Tally.empty(bundle), None, False, 0
    for stretch, onwards in _stretches(piece.episodes, _SHORTEST_BLOCKS * bundle.thresholds.wear.block):
        start = _start(stretch, _TRIAL_TARES * tare_ticks(bundle.model))
        trial = Meter(bundle, tare, tared).run(start)
        if _in_poses(bundle, suspect := trial.engine.suspect()):
            most = _CURED * trial.tally().miss
            if tare and (untared := Meter(bundle, None, tared).run(start)).tally().miss < most:
                tare, remounted, trial = None, True, untared
                suspect, most = trial.engine.suspect(), _CURED * trial.tally().miss
        if _in_poses(bundle, suspect) and suspect:
            moved = suspect.kind == SETUP_CHANGED
            fitted = tare_for(bundle.model, onwards) if moved or failed < _MOST_FAILED_FITS else None
            after = Meter(bundle, fitted, tared).run(start) if fitted else None
            if after and (after.tally().miss < most or after.engine.suspect() is None):
                tare, remounted = fitted, True
            elif moved and (not fitted or sum(map(len, start)) < tare_ticks(bundle.model)):
                # Until there are rows for a tare, the poses say nothing of wear.
                unheard = Tally.empty(bundle)
                unheard.seconds[0] = sum(map(len, stretch)) / bundle.rate_hz
                tally, alarm = tally + unheard, alarm or suspect
                continue
            else:
                failed += 1
        meter = Meter(bundle, tare, tared).run(stretch)
        tally, alarm = tally + meter.tally(), meter.engine.suspect() or alarm
    return Summary(piece.day, piece.at_s, tally, alarm, tare, remounted)


def _in_poses(bundle: Bundle, suspect: Suspect | None) -> bool:
    """Whether a re-mounting could lie behind the alarm."""
    if suspect is None or is_wear(suspect.kind) or suspect.symptom in ("frozen", "missing"):
        return False
    return suspect.part in bundle.model.poses


def _stretches(
    episodes: Sequence[Episode], ticks: int
) -> Iterator[tuple[Sequence[Episode], Sequence[Episode]]]:
    """Groups of whole episodes that last `ticks`, each with the episodes from its start on."""
    first, length = 0, 0
    for index, episode in enumerate(episodes, 1):
        if (length := length + len(episode)) >= ticks or index == len(episodes):
            yield episodes[first:index], episodes[first:]
            first, length = index, 0


def _start(episodes: Sequence[Episode], ticks: int) -> list[Episode]:
    before = np.cumsum([0, *map(len, episodes)]).tolist()
    return [each.cut(0, ticks - done) for each, done in zip(episodes, before, strict=False) if done < ticks]
