"""The smallest change that a gate detects, so that retraining cannot make it less sensitive unnoticed.

Each change is added to healthy logs, and grows by a step after every few blocks until it raises the alarm. Two gates
get the same rows and the same changes, so the ratio of the sizes that they detect is due to their alarms alone.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import cycle
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.benchmark.replay import Replay, replay
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.supervisor.blocks import SHORTEST_CHANGE_S
from softgate.edge.faults import STIFFNESS, Fault
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate

_MOST_LOSSES = ((1.3, 0.0), (1.1, 2.0), (0.0, 2.5))
"""Limits on (`Loss.overall`, `Loss.worst`). A loss matters if it exceeds both of any pair.
On a real arm, a change of seed alone gives up to 1.2 and 1.8."""
_MOST_WEAR_LOSS = 2.0  # times the severity that the other gate needs
_WEAR_STEPS, _MOST_FAULTS = 14, 32  # so the last step is 0.9 of the limit
_MOST_DELAY = 2.0  # times the other gate's delay
_CLEARLY_FOUND = 2.0  # times the evidence that raises the alarm
_SMALLEST, _GROWTH, _STEPS = 0.01, math.sqrt(2.0), 19  # in standard deviations, or as a share of the gain
_STEP_BLOCKS, _MOST_SENSORS = 60, 16


Kind = Literal["offset", "gain", "step"]
"""The first two are there from each episode's start, and a step sets in half way."""


class Change(NamedTuple):
    kind: Kind
    sensor: int


class Loss(NamedTuple):
    """Lost sensitivity: geometric means of the smallest size that one gate detects, divided by another gate's."""

    overall: float
    worst: float
    sensor: str
    """The one with the worst."""

    @property
    def matters(self) -> bool:
        return any(self.overall > overall and self.worst > worst for overall, worst in _MOST_LOSSES)


class WearLoss(NamedTuple):
    """The least severity of one fault that a gate detects, beside another gate's. Both are shares of the limit."""

    fault: Fault
    own: float
    other: float

    @property
    def matters(self) -> bool:
        return self.own / self.other > _MOST_WEAR_LOSS


def same_channels(one: Bundle, other: Bundle | Corpus) -> bool:
    """Whether the channels, their order and the rate are the same, as a comparison needs."""
    return (one.sensors, one.commands, one.rate_hz) == (other.sensors, other.commands, other.rate_hz)


def misses_what_was_found(own: Replay, other: Replay) -> bool:
    """Whether `own` misses, or is late on, a recorded fault that `other` finds. A marginal find does not count."""
    if other.first_alarm_s is None:
        return False
    in_time_s = _MOST_DELAY * max(other.first_alarm_s, SHORTEST_CHANGE_S)
    if own.first_alarm_s is not None:
        return own.first_alarm_s > in_time_s
    return len(own.alarm) / own.rate_hz > in_time_s or other.evidence.max() > _CLEARLY_FOUND


def _steps(corpus: Corpus, ticks: int) -> Iterator[list[Episode]]:
    """Rows for each size, from all over the logs. Sentinels are blanked, or a change would make readings of them."""
    starts = [(each, at) for each in corpus.episodes for at in range(0, max(len(each) - ticks, 0) + 1, ticks)]
    order = cycle(np.random.default_rng(0).permutation(len(starts)).tolist())
    for _ in range(_STEPS):
        pieces: list[Episode] = []
        while (left := ticks - sum(map(len, pieces))) > 0:
            episode, at = starts[next(order)]
            piece = episode.cut(at, at + left)
            blank = np.stack(
                [np.isin(*each) for each in zip(piece.sensors.T, corpus.sentinels, strict=True)], 1
            )
            pieces.append(replace(piece, sensors=np.where(blank, np.nan, piece.sensors)))
        yield pieces


class Probe:
    """A sensitivity test: healthy rows, and changes sized in the standard deviations of the bundle `like`."""

    def __init__(self, like: Bundle, healthy: Corpus) -> None:
        self.ticks, self.linear = _STEP_BLOCKS * like.thresholds.wear.block, like.model.linear
        self.steps, self.healthy = list(_steps(healthy, self.ticks)), healthy
        count = len(healthy.sensors)
        self.sensors = np.linspace(0, count - 1, min(count, _MOST_SENSORS)).round().astype(int).tolist()

    def _changed(self, piece: Episode, change: Change, size: float) -> Episode:
        sensors, at = piece.sensors.copy(), change.sensor
        if change.kind == "gain":
            sensors[:, at] += size * (sensors[:, at] - self.linear.centre[at])
        else:
            sensors[len(piece) // 2 * (change.kind == "step") :, at] += size * self.linear.spread[at]
        return replace(piece, sensors=sensors)

    def _found(self, gate: Gate, change: Change) -> float:
        """The number of steps until the alarm, with the fraction of the last."""
        gate.acknowledge()
        for step, pieces in enumerate(self.steps):
            alarm = replay(
                gate, (self._changed(each, change, _SMALLEST * _GROWTH**step) for each in pieces)
            ).alarm
            if alarm.any():
                return step + int(alarm.argmax()) / self.ticks
        return float(_STEPS)

    def sizes(self, bundle: Bundle) -> NDArray[np.float64]:
        """(sensors, kinds): the smallest of each change that the gate finds."""
        gate = Gate(bundle, recalibrate=False)
        steps = [[self._found(gate, Change(kind, at)) for kind in get_args(Kind)] for at in self.sensors]
        return _SMALLEST * _GROWTH ** np.array(steps)

    def losses(self, bundle: Bundle, others: Sequence[Bundle]) -> list[Loss]:
        """The bundle's loss of sensitivity against each of the others."""
        with ThreadPoolExecutor(2) as pool:
            own, *theirs = pool.map(self.sizes, (bundle, *others))
        by_sensor = [np.log(own / each).mean(axis=1) for each in theirs]
        return [
            Loss(
                math.exp(each.mean()), math.exp(each.max()), self.healthy.sensors[self.sensors[each.argmax()]]
            )
            for each in by_sensor
        ]

    def _severities(
        self, gates: Sequence[Gate], augmenter: Augmenter, fault: Fault, sign: float
    ) -> list[float]:
        """The least that each gate detects. One that detects none counts as one step beyond the last."""
        found: dict[int, float] = {}
        for gate in gates:
            gate.acknowledge()
        for step, pieces in enumerate(self.steps[:_WEAR_STEPS]):
            severity, rng = sign * _SMALLEST * _GROWTH**step, np.random.default_rng(step)
            worn = [augmenter.wear(each, fault, np.full(len(each), severity), rng) for each in pieces]
            for index, gate in enumerate(gates):
                if index not in found and (alarm := replay(gate, worn).alarm).any():
                    found[index] = step + int(alarm.argmax()) / self.ticks
            if len(found) == len(gates):
                break
        return [sign * _SMALLEST * _GROWTH ** found.get(index, _WEAR_STEPS) for index in range(len(gates))]

    def wear_losses(
        self, bundle: Bundle, others: Sequence[Bundle], augmenter: Augmenter
    ) -> list[WearLoss | None]:
        """Against each of the others, the fault on which the bundle has lost most. None if the robot has no parts.

        A gate that has learned faint wear as normal goes deaf to that one fault, and hardly to any one sensor.
        """
        gates = [Gate(each, recalibrate=False) for each in (bundle, *others)]
        faults = [(each, 1.0) for each in augmenter.faults]
        faults += [(each, -1.0) for each in augmenter.faults if each.kind == STIFFNESS]
        faults = faults[:: math.ceil(len(faults) / _MOST_FAULTS) or 1]
        found = [(fault, self._severities(gates, augmenter, fault, sign)) for fault, sign in faults]
        return [
            max(
                (WearLoss(fault, least[0], least[index]) for fault, least in found),
                key=lambda each: each.own / each.other,
                default=None,
            )
            for index in range(1, len(gates))
        ]
