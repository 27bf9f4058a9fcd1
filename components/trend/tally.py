"""What the gate's monitor saw of a stretch of operation, as sums that add up over runs and days."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode
from softgate.edge.decision import UNFAMILIAR, Suspect
from softgate.edge.model.tare import Tare
from softgate.edge.monitor.control_charts import HEALTHY
from softgate.edge.monitor.frames import FORECAST, LEVEL, SIZE
from softgate.edge.monitor.operating_points import EVERYWHERE
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.cycle import CycleTrace
from softgate.edge.runtime.engine import Engine

Floats = NDArray[np.float64]

_SAMPLES, _MOST_BLOCKS = 96, 60  # looks at the monitor's state in a run, and the most blocks between two
_ALLOWANCE, _STANDARD_ERRORS = 0.3, 3.0  # beyond a chart's slack, in its standard deviations
_FEWEST_VISITS = 1.5
_WILD, _ROUNDS = 3.0, 12  # in the blocks' own scatter, which is at least their noise


@dataclass(frozen=True)
class Tally:
    """For F faults and S sensors. Where there are F + 1 entries, the last is for the residuals' power."""

    seconds: Floats
    """(3,): in all, of unfamiliar work, and that gave evidence"""
    matches: Floats
    """(3, F + 1): the information I, the severity times I, and the energy, as the fault CUSUM defines them"""
    blocks: Floats
    """(1,) that those come from"""
    overlap: Floats
    """(F, F) the products of the faults' signatures, at some moments"""
    levels: Floats
    """(2, S): the frames with a level, and the sum of its distance from the healthy one, in σ"""
    misses: Floats
    """(2, S): the frames with an open-loop residual, and the sum of its square"""
    departure: Floats
    """(2, S): seconds, and those times the distance of the sensor's furthest chart. Healthy runs seldom pass 1."""

    @classmethod
    def empty(cls, bundle: Bundle) -> "Tally":
        faults, sensors = len(bundle.model.faults), len(bundle.sensors)
        shapes = (3,), (3, faults + 1), (1,), (faults, faults), *[(2, sensors)] * 3
        return cls(*(np.zeros(shape) for shape in shapes))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))

    def as_lists(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name).tolist() for each in fields(self)}

    @classmethod
    def from_lists(cls, stored: Mapping[str, Any], bundle: Bundle) -> "Tally":
        empty = cls.empty(bundle)
        return cls(*(np.reshape(stored[f.name], getattr(empty, f.name).shape) for f in fields(cls)))


def _add_known(sums: Floats, values: NDArray[np.floating]) -> None:
    sums[0] += (known := np.isfinite(values)).sum(axis=0)
    sums[1] += values.sum(axis=0, where=known, dtype=np.float64)


def robust_severity(score: Floats, information: Floats) -> float:
    """Huber's estimate from (blocks,). As for the alarm, a few wild blocks must not make a run look worn."""
    if not (used := information > 0).any():
        return 0.0
    score, information = score[used], information[used]
    severity = score.sum() / information.sum()
    for _ in range(_ROUNDS):
        errors = np.abs(score - severity * information) / np.sqrt(information)
        most = _WILD * max(float(np.quantile(errors, 0.9)) / 1.645, 1.0)
        weights = most / np.maximum(errors, most)
        severity, before = weights @ score / (weights @ information), severity
        if abs(severity - before) < 0.05 / np.sqrt(information.sum()):
            break
    return float(severity)


class Meter:
    """A new gate that keeps a tally. `tared` says that a tare has been taken off the rows already."""

    def __init__(self, bundle: Bundle, tare: Tare | None = None, tared: bool = False) -> None:
        self.engine, self._tally = Engine(bundle), Tally.empty(bundle)
        self._monitor = self.engine.machine.monitor
        if tare:
            self.engine.set_tare(tare)
        self._monitor.baseline.tared[:] |= tared
        self._recent = np.zeros_like(self._monitor.charting.recent[:, :, HEALTHY])
        self._looks, self._blocks = 0, [np.zeros((2, 0, len(bundle.model.faults) + 1))]

    def follow(self, episodes: Sequence[Episode]) -> Iterator[Suspect | None]:
        """Replay the episodes a piece at a time, and yield the alarm's suspect after each piece."""
        block = self._monitor.wear.block
        piece = min(max(sum(map(len, episodes)) // _SAMPLES, block), _MOST_BLOCKS * block)
        for episode in episodes:
            self.engine.reset()
            commands = episode.last_commands
            for start in range(0, len(episode), piece):
                rows = slice(start, start + piece)
                self._add(self.engine.replay(episode.sensors[rows], commands[rows]))
                self._look()
                yield self.engine.suspect()

    def run(self, episodes: Sequence[Episode]) -> "Meter":
        for _ in self.follow(episodes):
            pass
        return self

    def _add(self, seen: CycleTrace) -> None:
        tally, monitor, limits = self._tally, self._monitor, self._monitor.faults
        matched, energy = seen.matches[:, 0], seen.matches[:, 1]
        noise = limits.noise[0] + limits.noise[1] * energy
        self._blocks.append(np.array([energy, matched - limits.centre * energy]) / noise)
        tally.matches[2] += energy.sum(axis=0)
        tally.blocks[0] += (blocks := np.count_nonzero(energy[:, -1]))
        if len(centres := monitor.limits.charts.centre):
            _add_known(tally.levels, seen.views[:, LEVEL] - centres[EVERYWHERE, LEVEL])
            _add_known(tally.misses, np.square(seen.views[:, FORECAST]))
            heard = np.isfinite(seen.views).any(axis=(1, 2)).sum() * monitor.frame
        else:  # a bundle of format 1 has no frames
            _add_known(tally.misses, np.square(seen.residual))
            heard = blocks * monitor.wear.block
        ticks = len(seen.reason), np.count_nonzero(seen.reason == UNFAMILIAR), heard
        tally.seconds[:] += np.array(ticks) / self.engine.bundle.rate_hz

    def _look(self) -> None:
        """Sample what a replay does not return: the signatures, and the charts' recent means."""
        monitor = self._monitor
        self._recent += monitor.charting.recent[:, :, HEALTHY]
        self._looks += 1
        if monitor.fault_cusum.sums[1, -1] and not monitor.progress.spoilt[0]:
            signature = monitor.matching.signature * np.isfinite(monitor.matching.misses)[:, None]
            self._tally.overlap[:] += signature.T @ monitor.faults.precision @ signature

    def tally(self) -> Tally:
        monitor, charts = self._monitor, self._monitor.limits.charts
        total, visits, _, scatter = np.moveaxis(self._recent / max(self._looks, 1), 1, 0)
        mean = total / np.maximum(visits, 1e-9)
        mean[:, SIZE] = mean[:, SIZE].clip(min=0.0)  # smaller swings are no fault
        noise = np.sqrt(np.maximum(scatter, 1.0) * charts.caution[:, HEALTHY] / np.maximum(visits, 1e-9))
        healthy = charts.slack[monitor.baseline.tared[0], :, HEALTHY] + _ALLOWANCE + _STANDARD_ERRORS * noise
        tested = (visits >= _FEWEST_VISITS) & (charts.gain[:, HEALTHY] > 0)
        furthest = np.max(np.abs(mean) / healthy, axis=(0, 1), where=tested, initial=0.0)
        seconds = self._tally.seconds[2] * tested.any(axis=(0, 1))
        self._tally.departure[:] = seconds, seconds * furthest
        information, score = np.concatenate(self._blocks, axis=1)
        self._tally.matches[:2] = information.sum(axis=0), score.sum(axis=0)
        for k in range(information.shape[1] - 1):
            self._tally.matches[1, k] = self._tally.matches[0, k] * robust_severity(
                score[:, k], information[:, k]
            )
        return self._tally
