"""What the tentacle is asked to do: an endless, seeded mix of working regimes."""

from collections.abc import Callable, Iterator

import numpy as np

from softgate.components.twin.kernel import RATE_HZ, SEGMENTS, Floats
from softgate.components.twin.robot import check_seed
from softgate.edge.errors import InputError

WORKING_KPA = 110.0
"""The highest set-point in use, which leaves a controller room below the regulators' limit."""
DAC_STEP_KPA = 0.125
"""10 bits over 128 kPa."""

Regime = Callable[[np.random.Generator, Floats], Floats]
"""From a generator and the present set-points (4,) to one bout of set-points (ticks, 4), in kPa."""


def _ticks(rng: np.random.Generator, shortest_s: float, longest_s: float) -> int:
    return round(rng.uniform(shortest_s, longest_s) * RATE_HZ)


def _move(start: Floats, end: Floats, ticks: int) -> Floats:
    """A minimum-jerk path from `start` (4,) to `end`, which is (4,) or itself a path (ticks, 4)."""
    s = np.arange(1, ticks + 1)[:, None] / ticks
    return start + (end - start) * s**3 * (10.0 - 15.0 * s + 6.0 * s * s)


def _hold(pose: Floats, ticks: int) -> Floats:
    return np.tile(pose, (ticks, 1))


def _ease_into(path: Floats, start: Floats) -> Floats:
    ticks = round(RATE_HZ)
    return np.concatenate([_move(start, path[:ticks], ticks), path[ticks:]])


def _sweep(rng: np.random.Generator, start: Floats) -> Floats:
    """A wave that travels along the body while its frequency glides."""
    frequency = np.geomspace(rng.uniform(0.1, 0.3), rng.uniform(0.4, 1.5), _ticks(rng, 8.0, 14.0))
    phase = 2.0 * np.pi * np.cumsum(frequency[:: rng.choice([-1, 1])]) / RATE_HZ
    offsets = rng.uniform(0.0, 2.0 * np.pi) + rng.uniform(-np.pi, np.pi) * np.arange(SEGMENTS)
    centre = rng.uniform(0.3, 0.7, SEGMENTS) * WORKING_KPA
    amplitude = rng.uniform(0.4, 1.0, SEGMENTS) * np.minimum(centre, WORKING_KPA - centre)
    return _ease_into(centre + amplitude * np.sin(phase[:, None] + offsets), start)


def _steps(rng: np.random.Generator, start: Floats) -> Floats:
    """Some of the set-points jump, and then all hold."""
    holds, pose = [], start
    for _ in range(rng.integers(6, 10)):
        jumps = rng.permutation(SEGMENTS) < rng.integers(1, SEGMENTS + 1)
        pose = np.where(jumps, rng.uniform(0.0, WORKING_KPA, SEGMENTS), pose)
        holds.append(_hold(pose, _ticks(rng, 0.5, 2.5)))
    return np.concatenate(holds)


def _wander(rng: np.random.Generator, start: Floats) -> Floats:
    """Smooth random motion, independent in each segment, as under teleoperation."""
    time = np.arange(_ticks(rng, 8.0, 14.0))[:, None] / RATE_HZ
    tones, highest_hz = 6, rng.uniform(0.4, 1.2)
    path = np.zeros((len(time), SEGMENTS))
    for _ in range(tones):
        frequency, phase = rng.uniform(0.03, highest_hz, SEGMENTS), rng.uniform(0.0, 1.0, SEGMENTS)
        path += np.sin(2.0 * np.pi * (frequency * time + phase))
    return _ease_into(0.5 * WORKING_KPA * (1.0 + np.tanh(path / np.sqrt(tones))), start)


def _pick_and_place(rng: np.random.Generator, start: Floats) -> Floats:
    """Reach, curl the tip, carry and let go, a few times over with slightly different targets."""
    pick, place = rng.uniform(0.05, 0.95, (2, SEGMENTS)) * WORKING_KPA
    released, curled = rng.uniform(0.0, 0.2) * WORKING_KPA, rng.uniform(0.75, 0.95) * WORKING_KPA
    travel, grip = _ticks(rng, 0.7, 1.3), _ticks(rng, 0.25, 0.45)
    parts, pose = [], start
    for _ in range(rng.integers(2, 5)):
        for station, arriving, leaving in ((pick, released, curled), (place, curled, released)):
            body = station[:-1] + rng.normal(0.0, 1.5, SEGMENTS - 1)
            for tip, ticks in ((arriving, travel), (leaving, grip)):
                target = np.append(body, tip)
                parts += [_move(pose, target, ticks), _hold(target, _ticks(rng, 0.15, 0.4))]
                pose = target
    return np.concatenate(parts)


def _rest(rng: np.random.Generator, start: Floats) -> Floats:
    """Vent, and hang."""
    vented = np.zeros(SEGMENTS)
    return np.concatenate([_move(start, vented, _ticks(rng, 0.5, 1.0)), _hold(vented, _ticks(rng, 1.0, 3.0))])


REGIMES: dict[str, Regime] = {
    "sweep": _sweep,
    "steps": _steps,
    "wander": _wander,
    "pick_and_place": _pick_and_place,
    "rest": _rest,
}


class Operation:
    """A stream of set-points. It is the same stream however many ticks are taken at a time.

    Args:
        seed: a whole number from 0 to 2**64 - 1.
        regimes: names from `REGIMES`. Each comes once in a round, in random order; all five take about 50 s.

    Raises:
        InputError: the seed is out of range, or a regime is unknown.
    """

    def __init__(self, seed: int, regimes: tuple[str, ...] = tuple(REGIMES)) -> None:
        if not regimes or not set(regimes) <= set(REGIMES):
            raise InputError(f"The regimes must be one or more of {', '.join(REGIMES)}, not {regimes!r}.")
        self._bouts = _bouts(np.random.default_rng(check_seed(seed)), regimes)
        self._left: Floats = np.empty((0, SEGMENTS))

    def take(self, ticks: int) -> Floats:
        """Take the next set-points.

        Args:
            ticks: how many, at 200 a second.

        Returns:
            (ticks, 4) in kPa, in steps of 0.125.

        Raises:
            InputError: `ticks` is not a whole number of at least 0.
        """
        if not isinstance(ticks, int | np.integer) or ticks < 0:
            raise InputError(f"ticks must be a whole number of at least 0, not {ticks!r}.")
        commands, filled = np.empty((ticks, SEGMENTS)), 0
        while filled < ticks:
            if not len(self._left):
                self._left = next(self._bouts)
            count = min(ticks - filled, len(self._left))
            commands[filled : filled + count], self._left = self._left[:count], self._left[count:]
            filled += count
        return commands


def _bouts(rng: np.random.Generator, regimes: tuple[str, ...]) -> Iterator[Floats]:
    pose = np.zeros(SEGMENTS)
    while True:
        for index in rng.permutation(len(regimes)):
            bout = np.clip(REGIMES[regimes[index]](rng, pose), 0.0, WORKING_KPA)
            pose = bout[-1]
            yield np.rint(bout / DAC_STEP_KPA) * DAC_STEP_KPA
