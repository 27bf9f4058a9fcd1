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
_CURED = 0.7  # of the power of the poses' residuals, that a tare may leave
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


class Start(NamedTuple):
    """What is known of the mounting as a run begins."""

    tare: Tare | None = None
    """The last summary's."""
    tared: bool = False
    """Whether a recorder has taken the robot's own tare off the rows."""
    new_day: bool = True
    """A re-mounting can pass for wear. Ruling that out takes seconds, so it is done only in a day's first run."""


def summarise(bundle: Bundle, piece: Piece, start: Start) -> Summary:
    meter, tare, remounted = Meter(bundle, start.tare, start.tared), start.tare, False
    if not any(_in_poses(bundle, each, start.new_day) for each in meter.follow(piece.episodes)):
        return Summary(piece.day, piece.at_s, meter.tally(), meter.engine.suspect(), tare, False)
    # A tare begins a new episode, so one recording can hold the rows before it and those after it.
    tally, alarm, failed = Tally.empty(bundle), None, 0
    for stretch, onwards in _stretches(piece.episodes, _SHORTEST_BLOCKS * bundle.thresholds.wear.block):
        meter = Meter(bundle, tare, start.tared).run(stretch)
        suspect = meter.engine.suspect()
        moved = suspect is not None and suspect.kind == SETUP_CHANGED
        if moved or (failed < _MOST_FAILED_FITS and _in_poses(bundle, suspect, start.new_day)):
            found = _better_tare(bundle, stretch, onwards, start._replace(tare=tare))
            if found is not tare:
                tare, remounted, meter = found, True, Meter(bundle, found, start.tared).run(stretch)
            elif moved and sum(map(len, stretch)) < tare_ticks(bundle.model):
                # Until there are rows for a tare, the poses say nothing of wear.
                tally.seconds[0] += meter.tally().seconds[0]
                alarm = alarm or suspect
                continue
            else:
                failed += 1
        tally, alarm = tally + meter.tally(), meter.engine.suspect() or alarm
    return Summary(piece.day, piece.at_s, tally, alarm, tare, remounted)


def _in_poses(bundle: Bundle, suspect: Suspect | None, even_wear: bool) -> bool:
    """Whether a re-mounting could lie behind the alarm."""
    if (
        suspect is None
        or suspect.symptom in ("frozen", "missing")
        or (is_wear(suspect.kind) and not even_wear)
    ):
        return False
    return not {suspect.part, *(suspect.sensors or ())}.isdisjoint(bundle.model.poses)


def _better_tare(
    bundle: Bundle, stretch: Sequence[Episode], onwards: Sequence[Episode], start: Start
) -> Tare | None:
    """No tare, or a new one, if that explains the poses far better than `start.tare`. A tare absorbs no known fault."""
    rows = _start(stretch, _TRIAL_TARES * tare_ticks(bundle.model))
    poses = np.isin(bundle.sensors, bundle.model.poses)

    def miss(tare: Tare | None) -> float:
        frames, squares = Meter(bundle, tare, start.tared).run(rows).tally().misses[:, poses].sum(axis=1)
        return float(squares / max(frames, 1.0))

    best, least = start.tare, miss(start.tare)
    if start.tare and (untared := miss(None)) < _CURED * least:
        best, least = None, untared
    fitted = tare_for(bundle.model, onwards)
    return fitted if fitted and miss(fitted) < _CURED * least else best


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
