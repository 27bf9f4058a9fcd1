"""Checking a short log from after a repair against the gate's healthy reference."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.benchmark.replay import Replay, replay
from softgate.components.benchmark.tares import tare_rows
from softgate.components.logs.episodes import Episode, filled
from softgate.components.supervisor.limits.patterns import looks_like
from softgate.components.wear_kinds import KINDS
from softgate.edge.decision import REASONS, Suspect
from softgate.edge.errors import InputError
from softgate.edge.faults import SETUP_CHANGED, Fault
from softgate.edge.monitor import alarm
from softgate.edge.monitor.diagnosis import UNEXPLAINED
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.engine import evidence_levels
from softgate.edge.runtime.gate import Gate

Answer = Literal["restored", "still faulty", "changed"]

_SHORTEST_HORIZONS = 60
_LEAST_MOTION = 0.3  # of a command's standard deviation in training
_MOST_UNJUDGED, _LEAST_TRUST = 0.3, 0.5
_SIZES = (0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1.0)
_AS_A_NEW_PART_MAY_BE = {name for name, kind in KINDS.items() if kind.differs_when_new}
_NEAR_ALARM = 0.7  # of the alarm's threshold: only one fault is tested, so less evidence is enough
_OWN_MARGIN = 0.6  # of that fault's usual margin, for the same reason


class Repair(NamedTuple):
    fault: Fault | None
    """What was mended, if it is known."""
    replaced: bool = False
    recording: Sequence[Episode] = ()
    """Of the alarm that led to it."""


class Faintest(NamedTuple):
    """The least change that this log would have shown."""

    of: Literal["fault", "gain"]
    """The mended fault, as a share of its limit; or, where that cannot be imitated, the gain of every sensor."""
    size: float


class Finding(NamedTuple):
    answer: Answer
    suspect: Suspect | None
    evidence: float
    """The highest, where 1 raises the alarm."""
    offsets: dict[str, float]
    """The tare that the log needed."""
    as_in_alarm: bool = False
    """Whether the change looks as it did in the alarm's recording."""
    faintest: Faintest | None = None
    """With the answer "restored"."""


def check_repair(
    bundle: Bundle,
    episodes: Sequence[Episode],
    repair: Repair,
    commands: Mapping[str, str],
    augmenter: Augmenter | None = None,
) -> Finding:
    """Whether the log shows a restored robot. `commands` gives each part's command, where their names differ."""
    part = repair.fault and repair.fault.part
    _require_informative(bundle, episodes, commands.get(part, part) if part else None)
    gate = Gate(_focused_on(bundle, repair.fault), recalibrate=False)
    if gate.poses:
        try:
            gate.tare_on(tare_rows(bundle.model, episodes))
        except InputError as error:
            raise InputError(
                f"The gate cannot judge this log, as it cannot tare on its start. {error}"
            ) from error
    seen = replay(gate, episodes)
    peak, suspect = float(seen.evidence.max()), seen.suspect
    if suspect is None:
        _require_judged(seen)
        if repair.fault and _near_alarm(gate, repair.fault):
            return Finding("still faulty", Suspect(*repair.fault), peak, gate.offsets)
        _require_trusted(seen)
        faintest = _faintest(gate, episodes, repair.fault, augmenter)
        return Finding("restored", None, peak, gate.offsets, faintest=faintest)
    # A gross fault from the first row can pass for a new setup, and must not become the new reference.
    best = gate.engine.machine.monitor.progress.finding[alarm.FAULT]
    unnamed = suspect.kind in (None, SETUP_CHANGED)
    if unnamed and best != UNEXPLAINED and gate.faults[int(best)] == repair.fault:
        suspect = Suspect(*gate.faults[int(best)])
    if looks_like(gate.engine, repair.recording):
        return Finding("still faulty", suspect, peak, gate.offsets, as_in_alarm=True)
    return Finding(_answer(suspect, repair), suspect, peak, gate.offsets)


def _near_alarm(gate: Gate, fault: Fault | None) -> bool:
    return fault in gate.faults and evidence_levels(gate.engine)[gate.faults.index(fault)] > _NEAR_ALARM


def _faintest(
    gate: Gate, episodes: Sequence[Episode], fault: Fault | None, augmenter: Augmenter | None
) -> Faintest:
    """Add ever more of the change to the log itself, until the gate finds it."""
    imitated, rng = augmenter is not None and fault in augmenter.faults, np.random.default_rng(0)

    def changed(episode: Episode, size: float) -> Episode:
        if augmenter and fault and imitated:
            return augmenter.wear(episode, fault, np.full(len(episode), size), rng)
        readings = np.where(
            np.isin(episode.sensors, gate.engine.machine.linear.sentinels), np.nan, episode.sensors
        )
        middle = np.median(filled(readings), axis=0)
        return replace(episode, sensors=middle + (1 - size) * (readings - middle))

    def shows(size: float) -> bool:
        gate.acknowledge()
        return bool(replay(gate, [changed(each, size) for each in episodes]).suspect) or _near_alarm(
            gate, fault
        )

    if (size := next(filter(shows, _SIZES), None)) is None:
        raise InputError(
            "Not even wear at its limit would show in this log. Record for longer, at more varied work."
        )
    return Faintest("fault" if imitated else "gain", size)


def _focused_on(bundle: Bundle, fault: Fault | None) -> Bundle:
    limits = bundle.thresholds.faults
    margin = limits.margin * [_OWN_MARGIN if each == fault else 1.0 for each in bundle.model.faults]
    return replace(bundle, thresholds=replace(bundle.thresholds, faults=limits._replace(margin=margin)))


def _answer(suspect: Suspect, repair: Repair) -> Answer:
    if suspect.kind in (None, SETUP_CHANGED):
        return "changed"
    new_part = repair.replaced and repair.fault is not None and suspect.part == repair.fault.part
    return "changed" if new_part and suspect.kind in _AS_A_NEW_PART_MAY_BE else "still faulty"


def _require_judged(seen: Replay) -> None:
    unjudged = np.isin(
        seen.reason, [REASONS.index(each) for each in ("unfamiliar_operation", "stale_sensor")]
    )
    if unjudged.mean() > _MOST_UNJUDGED:
        raise InputError(
            f"The gate cannot judge {unjudged.mean():.0%} of this log: its commands are outside what training "
            "covered, or a sensor is stale. Record the robot at its ordinary work."
        )


def _require_trusted(seen: Replay) -> None:
    if (trust := seen.summary()["modes"]["trust"]) < _LEAST_TRUST:
        raise InputError(
            f"The gate finds no lasting change, but trusts only {trust:.0%} of this log. Look for a noisy sensor "
            "or a loose connector with `softgate replay LOG --html PAGE`, and record again."
        )


def _require_informative(bundle: Bundle, episodes: Sequence[Episode], command: str | None) -> None:
    model, ticks = bundle.model, sum(map(len, episodes))
    if ticks < (needed := _SHORTEST_HORIZONS * (len(model.linear.error) - 1)):
        raise InputError(
            f"A check takes {needed / model.rate_hz:.0f} s of ordinary operation, and this log lasts "
            f"{ticks / model.rate_hz:.0f} s. Record for longer."
        )
    sent = np.ma.masked_invalid(np.concatenate([each.commands for each in episodes]))
    motion = (sent.std(axis=0).filled(0.0) / model.linear.spread[len(model.sensors) :]).tolist()
    steered = dict(zip(model.commands[: len(model.commands) - len(model.context)], motion, strict=False))
    if steered and steered.get(command or "", max(steered.values())) < _LEAST_MOTION:
        still = f"The command {command}" if command in steered else "The robot"
        raise InputError(
            f"{still} hardly moves in this log, so wear would not show. Record its ordinary work."
        )
