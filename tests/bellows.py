"""A small made-up pneumatic robot that can wear out: two chambers, each bending a finger. It runs at 10 Hz."""

import numpy as np
from scipy import signal

from softgate.components.augmentation.settings import Limits
from softgate.components.augmentation.worn_runs import Pair, WornRun
from softgate.components.logs.episodes import Corpus, Episode
from softgate.edge import Fault

RATE_HZ = 10.0
SENSORS = ("pa", "pb", "xa", "xb")
COMMANDS = ("a", "b")
FULL_KPA, OPENING, QUANTUM = 100.0, 0.3, 0.01
LIMITS = Limits()


def bellows_episode(seed, ticks, fault=None, severity=0.0, commands=None):
    """`severity`, one number or one for each tick, acts between each row and the next."""
    rng = np.random.default_rng(seed)
    steps = np.repeat(rng.uniform(5, FULL_KPA, (ticks // 15 + 1, 2)), 15, axis=0)[:ticks]
    commands = steps if commands is None else commands
    wear = {kind: np.zeros((ticks, 2)) for kind in ("leak", "stiffness", "occlusion")}
    if fault:
        wear[fault.kind][:, COMMANDS.index(fault.part)] = severity * getattr(LIMITS, fault.kind)
    hole = OPENING * wear["leak"] * np.sqrt(FULL_KPA / (1 - LIMITS.leak))
    valve, pressure = OPENING * (1 - wear["occlusion"]), np.empty((ticks, 2))
    pressure[0] = commands[0]
    for t in range(ticks - 1):
        pressure[t + 1] = (
            pressure[t] + valve[t] * (commands[t] - pressure[t]) - hole[t] * abs(pressure[t]) ** 0.5
        )
    force = pressure / (1 + wear["stiffness"]) / FULL_KPA
    bend = force[0] + signal.lfilter([0, 0.4], [1, -0.9, 0.3], force - force[0], axis=0)
    measured = np.round(pressure + rng.normal(0, 0.3, pressure.shape), 2)
    return Episode(f"bellows {seed}", np.c_[measured, bend + rng.normal(0, 0.004, bend.shape)], commands)


def bellows_corpus(seeds, ticks):
    episodes = tuple(bellows_episode(seed, ticks) for seed in seeds)
    return Corpus(SENSORS, COMMANDS, RATE_HZ, ((),) * len(SENSORS), episodes)


def bellows_ramp(seed, fault, span=3000, onset=300, direction=1.0):
    severity = direction * np.maximum(np.arange(onset + span) - onset, 0) / span
    return WornRun((bellows_episode(seed, onset + span, fault, severity),), fault, onset, onset + span)


def bellows_pair(seed, kind, severity=0.6, onset=60, ahead=20):
    fault, ticks = Fault(kind, COMMANDS[seed % 2]), onset + ahead
    worn = bellows_episode(seed, ticks, fault, severity * (np.arange(ticks) >= onset - 1))
    return Pair(bellows_episode(seed, ticks), worn, fault, severity, onset)
