"""What the gate decides on healthy logs, and whether its alarm can sound at all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from softgate.components.benchmark.calibration import Tally
from softgate.components.benchmark.certification.scorecard import Behaviour, FalseAlarm
from softgate.components.benchmark.held_out import HeldOut, Units
from softgate.components.benchmark.replay import find_alarms, replay
from softgate.components.benchmark.statistics import Sampling, poisson_rate, ratio_of_sums
from softgate.components.logs.episodes import Corpus, Episode, walk
from softgate.edge.decision import MODES, REASONS, TRUST, WARMING_UP
from softgate.edge.model.freshness import fresh_readings
from softgate.edge.runtime.gate import Gate

_TIMELINE_POINTS = 1000
_WARM_UP_SHARE = 0.25
_STEADY_SHIFT = 6.0  # standard deviations


def doubled(gate: Gate, episode: Episode, corpus: Corpus) -> Episode:
    """The episode with every sensor twice as far from its mean: a change that any working alarm must notice.

    A robot with no commands and no duty cycle may wander that far on a healthy day, so its mean is shifted too.
    """
    machine, count = gate.engine.machine, len(gate.sensors)
    centre, spread = machine.linear.centre[:count], machine.linear.spread[:count]
    steady = not (gate.commands or len(machine.monitor.limits.cycle.usual))
    moved = centre + steady * _STEADY_SHIFT * spread * (-1.0) ** np.arange(count)
    fresh = fresh_readings(episode.sensors, corpus.sentinels)
    return replace(episode, sensors=np.where(fresh, moved + 2 * (episode.sensors - centre), np.nan))


def _change_delay_s(gate: Gate, corpus: Corpus) -> float | None:
    gate.acknowledge()
    elapsed = 0.0
    for episode in corpus.episodes:
        if (delay := replay(gate, [doubled(gate, episode, corpus)]).first_alarm_s) is not None:
            return elapsed + delay
        elapsed += len(episode) / corpus.rate_hz
    return None


def measure_behaviour(shipped: Gate, held_out: Sequence[HeldOut], independent: float) -> Behaviour:
    """Replay the healthy logs, one episode in memory at a time. Results are binned by time within each episode."""
    units = Units(each.logs for each in held_out)
    episodes = [episode for each in held_out for episode in each.logs.episodes]
    lengths = np.array([len(each) for each in episodes])
    rate_hz = shipped.rate_hz
    sensors = len(shipped.sensors)
    counts = np.minimum(-(-lengths * _TIMELINE_POINTS // lengths.sum()), lengths)
    starts, points = iter(zip(np.cumsum(counts) - counts, counts, strict=True)), int(counts.sum())
    modes, reasons, doubt = np.zeros(len(MODES)), np.zeros(len(REASONS)), np.zeros(sensors)
    trusted, counted, surprise, evidence = np.zeros((4, points))
    tally, notices, alarms = Tally(points, sensors), Counter[str](), []
    for each in held_out:
        gate, alarmed = each.gate, False
        gate.acknowledge()
        notices.subtract(gate.notices)
        for episode in walk(each.logs.episodes):
            healthy, ticks, (start, count) = replay(gate, [episode]), np.arange(len(episode)), next(starts)
            bins = start + ticks * count // len(episode)
            modes += np.bincount(healthy.mode, minlength=len(MODES))
            reasons += np.bincount(healthy.reason, minlength=len(REASONS))
            # Waiting for an episode's first readings is no fault of the model, unless it takes up much of the episode.
            excused = (ticks < _WARM_UP_SHARE * len(episode)) & (healthy.reason == WARMING_UP)
            np.add.at(trusted, bins, 1.0 * (healthy.mode == TRUST))
            np.add.at(counted, bins, 1.0 * ~excused)
            np.maximum.at(surprise, bins, healthy.surprise)
            np.maximum.at(evidence, bins, healthy.evidence.astype(np.float64))
            tally.add(healthy.residual, healthy.white, bins)
            doubt += np.nansum(np.square(healthy.residual[healthy.mode != TRUST]), axis=0)
            alarmed = alarmed or bool(healthy.alarm.any())
        notices.update(gate.notices)
        alarms += find_alarms(gate, each.logs.episodes) if alarmed else []
    hours = lengths.sum() / rate_hz / 3600
    sampling = Sampling(independent, np.repeat(units.of(episodes), counts))
    # A day that alarms once will alarm again, so the lower bound counts only the days (or runs) with an alarm.
    spells = len(set(units.of(episode for episode, _, _ in alarms).tolist()))
    sources = np.repeat([each.source for each in episodes], counts)
    return Behaviour(
        modes=dict(zip(MODES, (modes / lengths.sum()).tolist(), strict=True)),
        reasons={name: n for name, n in zip(REASONS, (reasons / lengths.sum()).tolist(), strict=True) if n},
        trust_share=ratio_of_sums(trusted, counted, sampling),
        calibration=tally.calibration(sampling),
        time_s=((np.cumsum(widths := np.repeat(lengths / counts, counts)) - widths) / rate_hz).tolist(),
        surprise=surprise.tolist(),
        evidence=evidence.tolist(),
        alarms=len(alarms),
        alarms_per_hour=replace(poisson_rate(len(alarms), hours), low=poisson_rate(spells, hours).low),
        block_s=shipped.engine.machine.monitor.wear.block / rate_hz,
        change_delay_s=_change_delay_s(shipped, held_out[0].logs),
        trust_by_log={
            name: float(trusted[sources == name].sum() / max(counted[sources == name].sum(), 1))
            for name in units.runs
        },
        doubt_by_sensor=(doubt / max(doubt.sum(), 1e-30)).tolist(),
        false_alarms=list(
            {
                episode.source: FalseAlarm(
                    episode.source, tick / rate_hz, (suspect.sensors or [suspect.part])[0]
                )
                for episode, tick, suspect in reversed(alarms)
            }.values()
        )[::-1],
        notices=dict(notices),
    )
