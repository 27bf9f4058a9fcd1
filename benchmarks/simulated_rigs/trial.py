"""A gate on a simulated rig's later days, beside a tuned ARX CUSUM and a plain chart.

Each day is half an hour of runs on a gate that has just started, tared on the day's first 30 s if the rig has poses.
A fault begins part of the way through a run and grows evenly to its limit. The baselines are fitted to the gate's
training logs and get its tares. They are then tuned on other worn runs, with thresholds from 48 other healthy hours.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from simulated_rigs.rig import Rig
from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.benchmark.tares import tare_for
from softgate.components.benchmark.wear.baselines import (
    Baselines,
    Candidates,
    Seen,
    Trial,
    fit_candidates,
    tune,
)
from softgate.components.benchmark.wear.outcomes import RunOutcome, judge
from softgate.components.logs.episodes import Corpus, Episode
from softgate.edge import Fault, Gate, Suspect
from softgate.edge.model.tare import Tare
from softgate.edge.runtime.bundle import Bundle

SCORING, TUNING = 100_000, 1000
"""The first day of each set of days. Nothing may be changed by what the first shows."""
_BASELINE_DAYS, _BASELINE_WORN, _WORN = 50_000, 60_000, 5000
_DAY_S, _BASELINE_HOURS = 1800.0, 48.0


def episode_of(rig: Rig, day: int, run: int, **fault) -> Episode:
    frame = rig.run(day, run, **fault)
    sensors, commands = (
        frame[list(names)].to_numpy().copy() for names in (rig.sensors, rig.commands + rig.context)
    )
    return Episode(f"day {day}, run {run}", sensors, commands)


def tare_on(rig: Rig, bundle: Bundle, day: int) -> Tare:
    """If the gate refuses a tare on a run's start, the next run's is tried."""
    tares = (tare_for(bundle.model, [episode_of(rig, day, run)]) for run in range(4 * bool(rig.poses)))
    return next(filter(None, tares), Tare.none(bundle.model))


def as_tared(episode: Episode, tare: Tare) -> Episode:
    return replace(episode, sensors=tare.taken_off(episode.sensors, [()] * len(tare.offsets)))


def healthy_days(rig: Rig, first: int, hours: float) -> Iterator[tuple[int, list[Episode]]]:
    runs = math.ceil(_DAY_S / rig.run_s)
    for day in range(first, first + math.ceil(3600 * hours / (runs * rig.run_s))):
        yield day, [episode_of(rig, day, run) for run in range(runs)]


def worn_days(rig: Rig, first: int, runs: int) -> Iterator[tuple[int, WornRun]]:
    for day, kind in enumerate(np.repeat(rig.faults, runs).tolist(), first):
        rng = np.random.default_rng(day)
        onset, span = (
            round(each * rig.rate_hz)
            for each in (rng.uniform(0.3, 1.0) * rig.run_s, 2 ** rng.uniform(-1, 1) * rig.ramp_s)
        )
        severity = ((np.arange(onset + span) - onset) / span).clip(0, 1)
        episode = episode_of(rig, day, 1, seconds=len(severity) / rig.rate_hz, fault=kind, severity=severity)
        yield day, WornRun((episode,), Fault(kind, None), onset, onset + span)


@dataclass(frozen=True)
class Rivals:
    candidates: Candidates
    healthy: list[Seen]
    trials: list[Trial]

    @classmethod
    def of(cls, rig: Rig, bundle: Bundle, training: Corpus, runs: int) -> "Rivals":
        candidates, healthy, trials = fit_candidates(training, [], Gate(bundle)), [], []
        for day, episodes in healthy_days(rig, _BASELINE_DAYS, _BASELINE_HOURS):
            tare = tare_on(rig, bundle, day)
            healthy.append(candidates.see(as_tared(each, tare) for each in episodes))
        for day, run in worn_days(rig, _BASELINE_WORN, runs):
            tared = as_tared(run.episodes[0], tare_on(rig, bundle, day))
            trials.append(candidates.trial(replace(run, episodes=(tared,))))
        return cls(candidates, healthy, trials)

    def tuned(self, alarms_per_hour: float) -> Baselines:
        return tune(self.candidates, self.healthy, self.trials, alarms_per_hour)


def false_alarms(
    rig: Rig, bundle: Bundle, first: int, hours: float
) -> tuple[list[tuple[str, Suspect]], float]:
    """Each alarm, which is acknowledged within ten blocks, and the share of cycles in trust."""
    alarms, trusted, stride = [], [], 10 * bundle.thresholds.wear.block
    for day, episodes in healthy_days(rig, first, hours):
        gate = Gate(bundle)
        gate.engine.set_tare(tare_on(rig, bundle, day))
        for episode in episodes:
            gate.reset()
            commands = episode.last_commands
            for start in range(0, len(episode), stride):
                seen = gate.engine.replay(
                    episode.sensors[start : start + stride], commands[start : start + stride]
                )
                trusted.append(np.mean(seen.weight == 1))
                if seen.serial[-1]:
                    alarms.append((episode.source, gate.engine.suspect()))
                    gate.acknowledge()
    return alarms, float(np.mean(trusted))


def delays(rig: Rig, bundle: Bundle, baselines: Baselines, first: int, runs: int) -> list[RunOutcome]:
    outcomes = []
    for day, run in worn_days(rig, first + _WORN, runs):
        gate, tare = Gate(bundle), tare_on(rig, bundle, day)
        gate.engine.set_tare(tare)
        outcomes.append(judge(gate, run, "twin", baselines.alarms([as_tared(run.episodes[0], tare)])))
    return outcomes
