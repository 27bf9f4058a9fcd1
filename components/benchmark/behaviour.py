"""What the gate decides on healthy logs, and whether its alarm can sound at all."""

from dataclasses import replace

import numpy as np

from softgate.components.benchmark.estimates import poisson_rate, ratio_of_sums
from softgate.components.benchmark.fidelity import NOMINAL, half_width
from softgate.components.benchmark.replay import count_alarms, replay
from softgate.components.benchmark.scorecard import Behaviour
from softgate.components.logs.episodes import Corpus, Episode
from softgate.edge.decision import TRUST, WARMING_UP
from softgate.edge.freshness import fresh_readings
from softgate.edge.gate import Gate

_TIMELINE_POINTS = 1000
_WARM_UP_SHARE = 0.25


def _doubled(gate: Gate, episode: Episode, corpus: Corpus) -> Episode:
    centre = gate.engine.machine.prior.centre[: len(gate.sensors)]
    fresh = fresh_readings(episode.sensors, corpus.sentinels)
    return replace(episode, sensors=np.where(fresh, centre + 2 * (episode.sensors - centre), np.nan))


def _change_delay_s(gate: Gate, corpus: Corpus) -> float | None:
    gate.acknowledge()
    elapsed = 0.0
    for episode in corpus.episodes:
        if (delay := replay(gate, [_doubled(gate, episode, corpus)]).first_alarm_s) is not None:
            return elapsed + delay
        elapsed += len(episode) / corpus.rate_hz
    return None


def measure_behaviour(gate: Gate, corpus: Corpus, independent: float) -> Behaviour:
    gate.acknowledge()
    healthy = replay(gate, corpus.episodes)
    summary, sizes = healthy.summary(), np.abs(healthy.residual[np.isfinite(healthy.residual)])
    starts = np.unique(np.linspace(0, corpus.ticks, _TIMELINE_POINTS, endpoint=False).astype(int))
    alarms = count_alarms(gate, corpus.episodes) if summary["alarm"] else 0
    # Waiting for an episode's first readings is no fault of the model, unless it takes up much of the episode.
    early = np.concatenate([np.arange(len(each)) < _WARM_UP_SHARE * len(each) for each in corpus.episodes])
    excused = early & (healthy.reason == WARMING_UP)
    return Behaviour(
        modes=summary["modes"],
        reasons=summary["reasons"],
        trust_share=ratio_of_sums(healthy.mode == TRUST, ~excused, independent),
        step_coverage=[float((sizes <= half_width(each)).sum() / max(len(sizes), 1)) for each in NOMINAL],
        time_s=(starts / corpus.rate_hz).tolist(),
        surprise=np.maximum.reduceat(healthy.surprise, starts).tolist(),
        alarms=alarms,
        alarms_per_hour=poisson_rate(alarms, corpus.duration_s / 3600),
        block_s=gate.engine.machine.wear.block / corpus.rate_hz,
        change_delay_s=_change_delay_s(gate, corpus),
    )
