"""Probes that repeat a stretch of the healthy logs, so that the twin's own error is not taken for a change.

What a twin lacks makes its best parameters depend on the motion: fitted to the day's work and then to a test motion,
a robot that has not changed seems to have. Under the same commands the twin errs in the same way, so its error on the
healthy stretch is taken off the probe's log.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from softgate.components.logs.episodes import Episode, filled
from softgate.components.recalibration.probes import RETURN, SafeLimits, limited
from softgate.components.recalibration.rig import Rig, window_means
from softgate.components.twin.interface import Floats

_MOST, _FEWEST = 12, 2
_ALIKE = 0.02  # of each command's range
_CATCHING_UP = 0.15  # of a probe, in which a robot that started at rest falls in with the logged one
_LEAST_COMPARED = 0.5  # of a probe


@dataclass(frozen=True, eq=False)
class Replay:
    probe: Floats
    """(ticks, commands): the end of the stretch, but from rest and back to it."""
    stretch: Episode
    compared: NDArray[np.bool_]
    """(ticks,) whether the two have had the same commands for long enough."""

    def shortfall(self, rig: Rig, draws: Floats) -> Floats:
        """(windows, sensors): the healthy robot less the twin with those parameters. NaN where they do not compare."""
        action, logged = rig.observe(self.stretch, len(self.stretch) - len(self.probe))
        simulated = rig.simulate(draws, action[None], np.random.default_rng(0)).mean(axis=0)
        return (
            logged
            - simulated
            + np.where(window_means(self.compared[None, :, None].astype(np.float64))[0] == 1, 0, np.nan)
        )


def make_replays(stretches: Sequence[Episode], limits: SafeLimits, ticks: int) -> dict[str, Replay]:
    """By name, from the first stretches within the safe limits. Empty if too few are, or a command never moves."""
    replays: dict[str, Replay] = {}
    span, lead = limits.high - limits.low, max(round(_CATCHING_UP * ticks), 1)
    for stretch in (each for each in stretches if len(each) >= ticks + lead):
        logged = filled(stretch.commands)[-ticks:]
        probe = limited(np.where(np.arange(ticks)[:, None] < RETURN * ticks, logged, limits.rest), limits)
        apart = (np.abs(probe - logged) > _ALIKE * span)[:, span > 0].any(axis=1)
        compared = ~maximum_filter1d(apart, lead, mode="constant", cval=True, origin=(lead - 1) // 2)
        moves = (np.ptp(probe[compared], axis=0) > _ALIKE * span).any() if compared.any() else False
        new = not any(np.array_equal(probe, each.probe) for each in replays.values())
        if moves and new and compared.mean() >= _LEAST_COMPARED:
            replays[f"logged motion {len(replays) + 1}"] = Replay(probe, stretch, compared)
        if len(replays) == _MOST:
            break
    moved = [np.ptp(each.probe[each.compared], axis=0) > _ALIKE * span for each in replays.values()]
    return replays if len(replays) >= _FEWEST and np.any(moved, axis=0)[span > 0].all() else {}


def replay_in(log: Episode, replays: Sequence[Replay]) -> Replay:
    """The one that was played."""
    return min(replays, key=lambda each: float(np.square(filled(log.commands) - each.probe).sum()))
