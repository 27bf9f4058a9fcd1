"""Running a gate over recorded episodes, exactly as if `step` had been called for each row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode
from softgate.edge.decision import MODES, REASONS, Suspect
from softgate.edge.gate import Gate
from softgate.edge.wear import NO_ALARM


@dataclass(frozen=True)
class Replay:
    """One entry for each cycle, with the episodes end to end."""

    rate_hz: float
    mode: NDArray[np.int8]
    """An index into `MODES`."""
    reason: NDArray[np.int8]
    """An index into `REASONS`."""
    confidence: NDArray[np.float64]
    weight: NDArray[np.float64]
    alarm: NDArray[np.bool_]
    surprise: NDArray[np.float64]
    residual: NDArray[np.float32]
    """(cycles, S): standard normal if the model is right; NaN where there was no fresh reading"""
    evidence: NDArray[np.float32]
    """The highest wear evidence, over its limit: more than 1 raises the alarm."""
    suspects: tuple[tuple[int, Suspect], ...]
    """Each new suspect, and the cycle that named it."""

    @property
    def suspect(self) -> Suspect | None:
        """At the end."""
        return self.suspect_at(len(self.mode))

    def suspect_at(self, cycle: int) -> Suspect | None:
        return next((suspect for since, suspect in reversed(self.suspects) if since <= cycle), None)

    @property
    def first_alarm_s(self) -> float | None:
        """In operating time."""
        return float(self.alarm.argmax() / self.rate_hz) if self.alarm.any() else None

    def summary(self) -> dict[str, Any]:
        cycles = len(self.mode)
        modes = np.bincount(self.mode, minlength=len(MODES)) / max(cycles, 1)
        reasons = np.bincount(self.reason, minlength=len(REASONS)) / max(cycles, 1)
        return {
            "cycles": cycles,
            "duration_s": cycles / self.rate_hz,
            "modes": dict(zip(MODES, modes.tolist(), strict=True)),
            "reasons": {name: share for name, share in zip(REASONS, reasons.tolist(), strict=True) if share},
            "alarm": bool(self.alarm.any()),
            "first_alarm_s": self.first_alarm_s,
            "suspect": self.suspect and self.suspect._asdict(),
        }


def replay(gate: Gate, episodes: Sequence[Episode]) -> Replay:
    """Row k's sensors go with row k-1's command. The gate is reset before each episode, and keeps its evidence."""
    recordings = []
    for episode in episodes:
        gate.reset()
        recordings.append(gate.engine.replay(episode.sensors, episode.last_commands))

    def joined(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(each, name) for each in recordings])

    culprit = joined("culprit")
    return Replay(
        rate_hz=gate.rate_hz,
        mode=joined("mode"),
        reason=joined("reason"),
        confidence=joined("confidence"),
        weight=joined("weight"),
        alarm=culprit != NO_ALARM,
        surprise=joined("surprise"),
        residual=joined("residual"),
        evidence=joined("evidence"),
        suspects=tuple(
            (int(cycle), Suspect(part=gate.sensors[culprit[cycle]]))
            for cycle in np.flatnonzero(np.diff(culprit, prepend=NO_ALARM))
        ),
    )


def count_alarms(gate: Gate, episodes: Iterable[Episode]) -> int:
    """Replay with each alarm acknowledged as soon as the block of evidence that raised it ends."""
    alarms, evidence, block = 0, gate.engine.machine.evidence, gate.engine.machine.wear.block
    gate.acknowledge()
    for episode in episodes:
        gate.reset()
        start, commands = 0, episode.last_commands
        while start < len(episode):
            stop = start + block - evidence.ticks[0] % block
            if gate.engine.replay(episode.sensors[start:stop], commands[start:stop]).culprit[-1] != NO_ALARM:
                alarms += 1
                gate.acknowledge()
            start = stop
    return alarms
