"""What the logs show and the twin does not, as a regression that can be added to the twin's readings tick by tick.

A gate learns the robot closely enough to tell it from its twin, and a recalibration would take the difference for a
change. The regression is on the twin's own readings and on the commands, each behind several lags, so wear passes
through it.
"""

from dataclasses import dataclass

import numpy as np

from softgate.components.logs.episodes import Corpus, filled, thinned
from softgate.components.twin.check_stretches import pick_stretches
from softgate.components.twin.interface import Floats, Robots, Twin
from softgate.edge.model.freshness import fresh_readings

_STRETCHES, _LAGS, _AXES, _RIDGE, _FARTHEST = 24, 6, 4, 1e-6, 3.0


@dataclass(frozen=True, eq=False)
class _Features:
    centre: Floats
    spread: Floats
    """(sensors + commands,)"""
    paces: Floats
    """(lags,)"""
    axes: Floats
    """(sensors + commands, axes): the main directions of motion, whose products are features too"""

    def advance(self, memory: Floats | None, readings: Floats, last_commands: Floats) -> Floats:
        """The memory, (robots, lags, sensors + commands), after one more tick. It holds over a missing reading."""
        now = ((np.hstack([readings, last_commands]) - self.centre) / self.spread)[:, None]
        if memory is None:
            return np.repeat(np.nan_to_num(now), len(self.paces), axis=1)
        return memory + self.paces[:, None] * np.nan_to_num(now - memory)

    def of(self, memory: Floats) -> Floats:
        along = (memory[:, 0] @ self.axes).clip(-_FARTHEST, _FARTHEST)
        squares = (along[:, :, None] * along[:, None]).reshape(len(memory), -1)
        cubes = (squares[:, :, None] * along[:, None]).reshape(len(memory), -1)
        return np.hstack([np.ones((len(memory), 1)), memory.reshape(len(memory), -1), squares, cubes])


class Discrepancy:
    def __init__(self, twin: Twin, theta: Floats, logs: Corpus, settling: int) -> None:
        ticks, rng = max(len(each.commands) for each in pick_stretches(logs)), np.random.default_rng(0)
        pieces = [
            each.cut(at, at + ticks)
            for each in thinned(logs.episodes, _STRETCHES * ticks, ticks)
            for at in range(0, len(each), ticks)
        ]
        sent, calm = [filled(each.commands) for each in pieces], np.zeros((ticks, len(twin.faults)))
        own = [twin.rollout(theta[None], each, calm[: len(each)], rng)[0] for each in sent]
        channels = filled(np.hstack([np.concatenate(own), np.concatenate(sent)]))
        centre, spread = channels.mean(axis=0), np.where(np.ptp(channels, axis=0), channels.std(axis=0), 1.0)
        sizes, directions = np.linalg.eigh(np.atleast_2d(np.cov((channels - centre) / spread, rowvar=False)))
        axes = directions[:, -_AXES:] / np.sqrt(sizes[-_AXES:].clip(min=0.01))
        self._features = _Features(centre, spread, 1 / np.geomspace(1, max(ticks / 20, 2), _LAGS), axes)

        rows, gaps = [], []
        for piece, commands, readings in zip(pieces, sent, own, strict=True):
            first = min(settling, len(piece) // 2)
            rows.append(self._rows(readings, commands)[first:])
            gaps.append(
                np.where(fresh_readings(piece.sensors, logs.sentinels), piece.sensors - readings, np.nan)[
                    first:
                ]
            )
        inputs = np.concatenate(rows)
        self._weights = np.zeros((inputs.shape[1], len(logs.sensors)))
        for column, gap in enumerate(np.concatenate(gaps).T):
            if (known := np.isfinite(gap)).sum() > 5 * inputs.shape[1]:
                gram = inputs[known].T @ inputs[known] + _RIDGE * known.sum() * np.eye(inputs.shape[1])
                self._weights[:, column] = np.linalg.solve(gram, inputs[known].T @ gap[known])

    def _rows(self, readings: Floats, commands: Floats) -> Floats:
        memory, memories = None, []
        for tick in range(len(readings)):
            memory = self._features.advance(memory, readings[None, tick], commands[None, max(tick - 1, 0)])
            memories.append(memory)
        return self._features.of(np.concatenate(memories))

    def added(self, readings: Floats, commands: Floats) -> Floats:
        """To one rollout, (ticks, sensors)."""
        return readings + self._rows(readings, commands) @ self._weights

    def on(self, robots: Robots, first_commands: Floats) -> Robots:
        return _Adjusted(self._features, self._weights, robots, first_commands)


class _Adjusted:
    def __init__(self, features: _Features, weights: Floats, robots: Robots, commands: Floats) -> None:
        self._features, self._weights, self._robots = features, weights, robots
        self._own = robots.read()
        self._memory = features.advance(None, self._own, commands)

    def read(self) -> Floats:
        return self._own + self._features.of(self._memory) @ self._weights

    def step(self, commands: Floats, wear: Floats) -> None:
        self._robots.step(commands, wear)
        self._own = self._robots.read()
        self._memory = self._features.advance(self._memory, self._own, commands)
