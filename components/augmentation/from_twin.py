"""Wear from the twin: what a worn twin does under the logged commands, less what a healthy one does.

Most of the twin's own error cancels in that difference. Its parameters are drawn afresh for each run, so that nothing
comes to rely on their exact values: from the posterior of a recalibration, or else around the nominal ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus, Episode, filled
from softgate.components.twin.demo import RATE_HZ, SENSORS
from softgate.components.twin.fitted import fitted_twin, twin_channels
from softgate.components.twin.kernel import SEGMENTS
from softgate.components.twin.robot import NOMINAL, Robot
from softgate.components.twin.simulator import HEALTHY, Simulator, Wear
from softgate.components.twin.wear import segment_wear

_UNCERTAIN = (
    "valve_lag",
    "valve_flow",
    "mass",
    "actuation",
    "stiffness",
    "hardening",
    "damping",
    "relaxation",
    "relaxation_time",
    "friction",
)
_NEVER_FITTED = ("damping", "relaxation_time", "friction")
_LOG_STD = 0.08  # of each uncertain parameter
_SETTLING_TICKS = round(2 * RATE_HZ)


class TwinWear:
    def __init__(self, corpus: Corpus, fitted: Sequence[Mapping[str, float]] = ()) -> None:
        """`fitted` are draws from a recalibration's posterior."""
        self._commands, self._sensors = twin_channels(corpus, "augment.twin")
        self._fitted = [fitted_twin(each) for each in fitted]

    def _draw(self, rng: np.random.Generator) -> tuple[Robot, Wear]:
        """A healthy robot, and the small leaks that even it has."""
        robot, leaks = self._fitted[rng.integers(len(self._fitted))] if self._fitted else (NOMINAL, HEALTHY)
        names = _NEVER_FITTED if self._fitted else _UNCERTAIN
        drawn = {name: getattr(robot, name) * rng.lognormal(0, _LOG_STD, SEGMENTS) for name in names}
        return replace(robot, **drawn), leaks

    def shift(
        self,
        episode: Episode,
        command: int,
        kind: str,
        severity: NDArray[np.float64],
        limit: float,
        rng: np.random.Generator,
    ) -> NDArray[np.float64]:
        """What to add to the sensors when the segment that `command` drives is worn."""
        (robot, leaks), first = self._draw(rng), int(np.argmax(severity != 0))
        commands = np.pad(filled(episode.commands)[:, self._commands], ((_SETTLING_TICKS, 0), (0, 0)), "edge")
        # Wear that is there from the first row was there while the twin settled, too.
        start = first + _SETTLING_TICKS if first else 0
        severity = np.pad(severity, (_SETTLING_TICKS, 0), "edge")[start:]
        healthy = Simulator(robot, [int(rng.integers(2**32))])
        healthy.run(commands[max(start - 2 * _SETTLING_TICKS, 0) : start], leaks)
        wear = segment_wear(robot, kind, self._commands.index(command), severity, limit)
        wear = replace(wear, leak=np.add(wear.leak, leaks.leak))
        shift = np.zeros((len(commands), len(SENSORS)))
        shift[start:] = healthy.copy().run(commands[start:], wear).truth[0]
        shift[start:] -= healthy.run(commands[start:], leaks).truth[0]
        latency = round(float(np.asarray(robot.camera_latency)) * RATE_HZ)
        shift[latency:, SEGMENTS:] = shift[: len(shift) - latency, SEGMENTS:].copy()
        return shift[_SETTLING_TICKS:, self._sensors]
