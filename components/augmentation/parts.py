"""The parts that can wear out, and the channels that belong to each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from softgate.components.augmentation import settings as stated
from softgate.components.augmentation.pairing import (
    Pairing,
    Responses,
    drive_of,
    extent,
    lagged,
    namesakes,
    quantity_of,
    sign_of,
)
from softgate.components.augmentation.settings import WearSettings
from softgate.components.logs.episodes import Corpus, thinned
from softgate.components.wear_kinds import KINDS
from softgate.components.wear_kinds.kind import Drive
from softgate.edge.errors import InputError

_SAMPLE_TICKS, _PIECE_TICKS = 100_000, 5000
_USUAL_LAG_S, _FEWEST_LAG_TICKS = 0.1, 3.0
_STILL = 0.01  # of its range
_DELAYS_TRIED = 41


class SensorFit(NamedTuple):
    """A sensor that settles at `gain` times a command, plus `offset`."""

    sensor: int
    lag: float
    """In ticks: a pressure's time constant, or the delay of a servo's feedback."""
    gain: float
    offset: float


class Effort(NamedTuple):
    """A motor's current or torque."""

    sensor: int
    polarity: int
    """Its sign while it drives the command upwards; 0 if it reads the same either way."""


@dataclass(frozen=True)
class Part:
    name: str
    command: int
    pneumatic: bool
    """False for what a motor drives, such as a tendon."""
    neutral: float
    """The command at which the part is slack."""
    reach: float
    """How far from `neutral` the command goes; negative for a vacuum."""
    span: float
    """From the lowest command to the highest."""
    lag: float
    """In ticks, of the part behind its command, where no pressure shows it."""
    speed: float
    """The root mean square of the lagged command's change in a tick."""
    pressures: tuple[SensorFit, ...] = ()
    feedback: SensorFit | None = None
    """The sensor that a servo brings to the command."""
    upstream: bool = False
    """Whether the feedback is the motor's own, so that the wear lies between it and the movement that others see."""
    effort: Effort | None = None
    presumed: bool = False
    """Whether it counts as pneumatic only because its command is never negative."""

    @property
    def pressure(self) -> int | None:
        """The first of the sensors that measure its pressure."""
        return self.pressures[0].sensor if self.pressures else None

    @property
    def kinds(self) -> tuple[str, ...]:
        drive = "pneumatic" if self.pneumatic else "motor"
        return tuple(name for name, kind in KINDS.items() if drive in kind.drives)


def sample_of(corpus: Corpus) -> Corpus:
    """Enough of the logs to learn the channels' roles from."""
    return replace(corpus, episodes=tuple(thinned(corpus.episodes, _SAMPLE_TICKS, _PIECE_TICKS)))


def find_parts(sample: Corpus, settings: WearSettings) -> tuple[Part, ...]:
    """The parts in the settings, or else one for each command that moves and is not a counter."""
    return _find(Responses(sample), settings)


def describe_parts(corpus: Corpus, settings: WearSettings) -> list[str]:
    """A sentence for the user about each part, and about each command that drives none."""
    responses = Responses(sample_of(corpus))
    parts = _find(responses, settings)
    sentences = [_described(part, corpus) for part in parts]
    for command, name in enumerate(corpus.steered):
        if all(part.command != command for part in parts):
            if not responses.moves(command):
                sentences.append(f"{name} never moves, so it cannot show wear.")
            elif not settings.parts:
                sentences.append(f"{name} only counts, as a clock does, so it drives no part that can wear.")
    if any(part.presumed for part in parts):
        sentences.append(
            "If a motor drives a part that is taken to be pneumatic, give it `drive: motor` under wear.parts."
        )
    if not parts:
        sentences.append(
            "There are no parts, so alarms can name a fault only if you label runs that show it."
        )
    return sentences


def _described(part: Part, corpus: Corpus) -> str:
    command, sensors = corpus.commands[part.command], corpus.sensors
    if part.pressures:
        names = _listed([sensors[each.sensor] for each in part.pressures])
        nature = f"is pneumatic, with the pressure{'s' * (len(part.pressures) > 1)} {names}"
    elif part.presumed:
        nature = "is taken to be pneumatic, as it is never negative, but has no known pressure"
    elif part.pneumatic:
        nature = "is pneumatic, with no known pressure"
    else:
        roles = (("feedback", part.feedback), ("effort", part.effort))
        known = [f"the {role} {sensors[each.sensor]}" for role, each in roles if each]
        nature = "is driven by a motor" + (f", with {_listed(known)}" if known else "")
    subject = part.name if part.name == command else f"{part.name} (command {command})"
    return f"{subject} {nature}. It can show {_listed(part.kinds)}."


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _find(responses: Responses, settings: WearSettings) -> tuple[Part, ...]:
    sample = responses.sample
    moving = [each for each in range(len(sample.steered)) if responses.moves(each)]
    driving = [each for each in moving if not responses.is_counter(each)]
    entries = settings.parts or {sample.steered[c]: stated.Part(command=sample.steered[c]) for c in driving}
    commands = _commands(entries, sample)
    given = {
        commands[name]: tuple(
            _index(each, sample.sensors, name, "pressure", "sensors") for each in entry.pressures
        )
        for name, entry in entries.items()
        if entry.pressure is not None
    }
    # A command that is in no part still has a claim on its own sensors.
    pairings = responses.pairings(
        [each for each in moving if not given.get(each) and (each in driving or each in commands.values())],
        {sensor for sensors in given.values() for sensor in sensors},
    )
    pairings |= {command: Pairing("pressure", sensors) for command, sensors in given.items() if sensors}
    parts = []
    for name, entry in entries.items():
        if (command := commands[name]) in moving:
            pairing = pairings.get(command)
            if pairing and pairing.role == "pressure" and (entry.drive == "motor" or entry.pressure == []):
                unnamed = quantity_of(sample.sensors[pairing.sensors[0]]) is None
                pairing = pairing._replace(role="feedback") if unnamed and entry.drive == "motor" else None
            effort = _effort_sensor(sample, command, alone=len(driving) == 1)
            parts.append(_part(responses, name, command, entry.drive, pairing, effort))
    return _with_upstream(parts, sample)


def _commands(entries: dict[str, stated.Part], sample: Corpus) -> dict[str, int]:
    commands: dict[str, int] = {}
    for name, entry in entries.items():
        command = _index(entry.command, sample.steered, name, "command", "commands")
        if twice := [other for other, each in commands.items() if each == command]:
            raise InputError(
                f"params.yaml: wear.parts.{twice[0]} and wear.parts.{name} both have the command "
                f"{entry.command!r}, so no log could tell them apart. Make them one part, with a list of pressures."
            )
        commands[name] = command
    return commands


def _index(name: str, names: tuple[str, ...], part: str, role: str, section: str) -> int:
    if name not in names:
        raise InputError(
            f"params.yaml: wear.parts.{part}.{role} is {name!r}, which is not among the {section}: "
            f"{', '.join(names) or 'there are none'}. Correct it, or add it to ingest.{section}."
        )
    return names.index(name)


def _effort_sensor(sample: Corpus, command: int, alone: bool) -> int | None:
    """An effort follows the load and not the command, so only its name can tell whose it is."""
    efforts = [index for index, name in enumerate(sample.sensors) if quantity_of(name) == "effort"]
    own = [each for each in efforts if alone or namesakes(sample.steered[command], sample.sensors[each])]
    return own[0] if len(own) == 1 else None


def _part(
    responses: Responses,
    name: str,
    command: int,
    drive: Drive | None,
    pairing: Pairing | None,
    effort: int | None,
) -> Part:
    sample, sign = responses.sample, responses.signs[command]
    low, high = extent(responses.sent(command))
    lag = max(_USUAL_LAG_S * sample.rate_hz, _FEWEST_LAG_TICKS)
    smooth = [lagged(each[:, command], lag) for each in responses.commands]
    change = np.concatenate([np.diff(each, prepend=each[0]) for each in smooth])
    part = Part(
        name, command, False, 0.0, max(high, -low), high - low, lag, float(np.sqrt(np.mean(change**2)))
    )

    role, sensors = pairing or (None, ())
    followers = tuple(_follower(responses, command, s) for s in sensors if responses.correlation[command, s])
    pressures = followers if role == "pressure" else ()
    named = drive_of(sample.steered[command])
    if pressures or drive == "pneumatic" or (not drive and named == "pneumatic" and sign):
        neutral = 0.0 if sign == -1 else min(low, 0.0)
        reach = low if sign == -1 else high - neutral
        return replace(part, pneumatic=True, neutral=neutral, reach=reach, pressures=pressures)
    if not (drive or named or followers) and effort is None and sign == 1:
        return replace(part, pneumatic=True, presumed=True)
    if followers:
        part = replace(part, feedback=_delayed(responses, command, followers[0]))
    if effort is not None:
        measured = responses.sensors[:, effort]
        polarity = 0 if sign_of(measured) else 1 if (measured - measured.mean()) @ change >= 0 else -1
        part = replace(part, effort=Effort(effort, polarity))
    return part


def _follower(responses: Responses, command: int, sensor: int) -> SensorFit:
    """Fit the sensor's gain and offset. Moving rows count little, as a chamber fills and vents at different rates."""
    lag = float(responses.lag[command, sensor])
    asked, slow = responses.asked(command, lag), responses.asked(command, 2 * lag)
    motion = np.abs(responses.sent(command) - slow) + np.abs(asked - slow)
    gain, offset = np.polyfit(asked, responses.sensors[:, sensor], 1, w=1 / (motion + _STILL * np.ptp(asked)))
    return SensorFit(sensor, lag, float(gain), float(offset))


def _delayed(responses: Responses, command: int, feedback: SensorFit) -> SensorFit:
    """A servo repeats its command a little later, which a delay fits better than a time constant does."""
    sent, measured = responses.sent(command), responses.sensors[:, feedback.sensor]
    longest = min(max(2 * feedback.lag, _FEWEST_LAG_TICKS), len(sent) / 2)
    delays = np.unique(np.linspace(1, longest, _DELAYS_TRIED).round().astype(int))
    delay = int(min(delays, key=lambda ticks: np.var(measured[ticks:] - sent[:-ticks])))
    gain, offset = np.polyfit(sent[:-delay], measured[delay:], 1)
    return SensorFit(feedback.sensor, delay, float(gain), float(offset))


def _with_upstream(parts: Sequence[Part], sample: Corpus) -> tuple[Part, ...]:
    """Set `upstream`, unless the feedback is the movement itself: a pose, or the only sensor that could see it."""
    own = {each.sensor for part in parts for each in (part.feedback, *part.pressures) if each}
    watched = any(
        index not in own and (name in sample.poses or quantity_of(name) in ("motion", None))
        for index, name in enumerate(sample.sensors)
    )
    return tuple(
        replace(part, upstream=watched and sample.sensors[part.feedback.sensor] not in sample.poses)
        if part.feedback
        else part
        for part in parts
    )
