"""Wear from the twin: what a worn twin does under the logged commands, less what a healthy one does.

Most of the twin's own error cancels in that difference. Its parameters are drawn afresh for each run, so that nothing
comes to rely on their exact values.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus, Episode, filled
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS
from softgate.components.twin.kernel import SEGMENTS
from softgate.components.twin.robot import NOMINAL
from softgate.components.twin.simulator import Simulator
from softgate.components.twin.wearing import segment_wear
from softgate.edge.errors import InputError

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
_SPREAD = 0.08
_SETTLING_TICKS = round(2 * RATE_HZ)


class TwinWear:
    def __init__(self, corpus: Corpus) -> None:
        if (
            corpus.rate_hz != RATE_HZ
            or set(corpus.commands) != set(COMMANDS)
            or set(corpus.sensors) - set(SENSORS)
        ):
            raise InputError(
                f"params.yaml: augment.twin is tentacle, which runs at {RATE_HZ:g} Hz with the commands "
                f"{', '.join(COMMANDS)} and sensors among {', '.join(SENSORS)}. These logs differ. Set it to null."
            )
        self._commands = [corpus.commands.index(name) for name in COMMANDS]
        self._sensors = [SENSORS.index(name) for name in corpus.sensors]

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
        drawn = {name: getattr(NOMINAL, name) * rng.lognormal(0, _SPREAD, SEGMENTS) for name in _UNCERTAIN}
        robot, first = replace(NOMINAL, **drawn), int(np.argmax(severity != 0))
        commands = np.pad(filled(episode.commands)[:, self._commands], ((_SETTLING_TICKS, 0), (0, 0)), "edge")
        # Wear that is there from the first row was there while the twin settled, too.
        start = first + _SETTLING_TICKS if first else 0
        severity = np.pad(severity, (_SETTLING_TICKS, 0), "edge")[start:]
        healthy = Simulator(robot, [int(rng.integers(2**32))])
        healthy.run(commands[max(start - 2 * _SETTLING_TICKS, 0) : start])
        wear = segment_wear(robot, kind, self._commands.index(command), severity, limit)
        shift = np.zeros((len(commands), len(SENSORS)))
        shift[start:] = healthy.copy().run(commands[start:], wear).truth[0]
        shift[start:] -= healthy.run(commands[start:]).truth[0]
        latency = round(float(np.asarray(robot.camera_latency)) * RATE_HZ)
        shift[latency:, SEGMENTS:] = shift[: len(shift) - latency, SEGMENTS:].copy()
        return shift[_SETTLING_TICKS:, self._sensors]
