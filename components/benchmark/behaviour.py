"""What the gate decides on healthy logs, and whether its alarm can sound at all."""

from dataclasses import replace

import numpy as np

from softgate.components.benchmark.calibration import Tally
from softgate.components.benchmark.estimates import poisson_rate, ratio_of_sums
from softgate.components.benchmark.replay import count_alarms, replay
from softgate.components.benchmark.scorecard import Behaviour
from softgate.components.logs.episodes import Corpus, Episode
from softgate.edge.decision import MODES, REASONS, TRUST, WARMING_UP
from softgate.edge.freshness import fresh_readings
from softgate.edge.gate import Gate

_TIMELINE_POINTS = 1000
_WARM_UP_SHARE = 0.25


def doubled(gate: Gate, episode: Episode, corpus: Corpus) -> Episode:
    """Every sensor is twice as far from its centre: a change that any working alarm must notice."""
    centre = gate.engine.machine.prior.centre[: len(gate.sensors)]
    fresh = fresh_readings(episode.sensors, corpus.sentinels)
    return replace(episode, sensors=np.where(fresh, centre + 2 * (episode.sensors - centre), np.nan))


def _change_delay_s(gate: Gate, corpus: Corpus) -> float | None:
    gate.acknowledge()
    elapsed = 0.0
    for episode in corpus.episodes:
        if (delay := replay(gate, [doubled(gate, episode, corpus)]).first_alarm_s) is not None:
            return elapsed + delay
        elapsed += len(episode) / corpus.rate_hz
    return None


def measure_behaviour(gate: Gate, corpus: Corpus, independent: float) -> Behaviour:
    """One episode is held at a time; what is kept is binned by time."""
    points = min(_TIMELINE_POINTS, corpus.ticks)
    modes, reasons = np.zeros(len(MODES)), np.zeros(len(REASONS))
    trusted, counted, surprise, evidence = np.zeros((4, points))
    tally, first, alarmed = Tally(points, len(gate.sensors)), 0, False
    gate.acknowledge()
    for episode in corpus.episodes:
        healthy, ticks = replay(gate, [episode]), np.arange(len(episode))
        bins = (first + ticks) * points // corpus.ticks
        modes += np.bincount(healthy.mode, minlength=len(MODES))
        reasons += np.bincount(healthy.reason, minlength=len(REASONS))
        # Waiting for an episode's first readings is no fault of the model, unless it takes up much of the episode.
        excused = (ticks < _WARM_UP_SHARE * len(episode)) & (healthy.reason == WARMING_UP)
        trusted += np.bincount(bins, healthy.mode == TRUST, points)
        counted += np.bincount(bins, ~excused, points)
        np.maximum.at(surprise, bins, healthy.surprise)
        np.maximum.at(evidence, bins, healthy.evidence.astype(np.float64))
        tally.add(healthy.residual, bins)
        first, alarmed = first + len(episode), alarmed or bool(healthy.alarm.any())
    alarms = count_alarms(gate, corpus.episodes) if alarmed else 0
    return Behaviour(
        modes=dict(zip(MODES, (modes / corpus.ticks).tolist(), strict=True)),
        reasons={name: n / corpus.ticks for name, n in zip(REASONS, reasons.tolist(), strict=True) if n},
        trust_share=ratio_of_sums(trusted, counted, independent),
        calibration=tally.calibration(independent),
        time_s=(np.arange(points) * corpus.duration_s / points).tolist(),
        surprise=surprise.tolist(),
        evidence=evidence.tolist(),
        alarms=alarms,
        alarms_per_hour=poisson_rate(alarms, corpus.duration_s / 3600),
        block_s=gate.engine.machine.monitor.wear.block / corpus.rate_hz,
        change_delay_s=_change_delay_s(gate, corpus),
    )
