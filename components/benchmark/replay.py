"""Running a gate over recorded episodes, exactly as if `step` had been called for each row."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode
from softgate.edge.decision import MODES, REASONS, Suspect
from softgate.edge.runtime.gate import Gate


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
    white: NDArray[np.float32]
    """The same, whitened."""
    evidence: NDArray[np.float32]
    """The highest wear evidence, as a share of its threshold: more than 1 raises the alarm."""
    suspects: tuple[tuple[int, Suspect], ...]
    """Each new suspect, and the cycle that named it."""
    notices: dict[str, int]
    """How many of each kind began."""
    constant_context: tuple[str, ...] = ()
    """The context channels that had one value throughout."""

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
            "notices": self.notices,
        }


def replay(gate: Gate, episodes: Iterable[Episode]) -> Replay:
    """Run the gate over the episodes. It is reset before each, but keeps its evidence of wear."""
    recordings, first, serial = [], 0, gate.engine.machine.monitor.serial[0]
    before = gate.notices
    low, high = np.full((2, len(gate.context)), np.nan)
    suspects = [(0, suspect)] if (suspect := gate.engine.suspect()) else []
    for episode in episodes:
        gate.engine.reset(episode.made_up)
        recordings.append(recording := gate.engine.replay(episode.sensors, episode.last_commands))
        for end, finding in zip(recording.ends.tolist(), recording.findings, strict=True):
            if recording.serial[end] != serial:
                serial = recording.serial[end]
                suspects.append((first + end, gate.engine.naming.suspect(finding.tolist())))
        first += len(episode)
        context = episode.commands[:, len(gate.commands) :]
        low, high = np.fmin.reduce(np.vstack([low, context])), np.fmax.reduce(np.vstack([high, context]))

    def joined(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(each, name) for each in recordings])

    return Replay(
        rate_hz=gate.rate_hz,
        mode=joined("mode"),
        reason=joined("reason"),
        confidence=joined("confidence"),
        weight=joined("weight"),
        alarm=joined("serial") > 0,
        surprise=joined("surprise"),
        residual=joined("residual"),
        white=joined("white"),
        evidence=joined("evidence"),
        suspects=tuple(suspects),
        notices={kind: count - before[kind] for kind, count in gate.notices.items() if count > before[kind]},
        constant_context=tuple(compress(gate.context, low == high)),
    )


def find_alarms(gate: Gate, episodes: Iterable[Episode]) -> list[tuple[Episode, int, Suspect]]:
    """Each alarm's episode, tick and suspect. It is acknowledged as soon as the block that raised it ends."""
    monitor, alarms = gate.engine.machine.monitor, []
    progress, block = monitor.progress, monitor.wear.block
    gate.acknowledge()
    for episode in episodes:
        gate.reset()
        start, commands = 0, episode.last_commands
        while start < len(episode):
            stop = start + block - progress.ticks[0] % block
            if gate.engine.replay(episode.sensors[start:stop], commands[start:stop]).serial[-1]:
                alarms.append((episode, int(stop), gate.engine.suspect() or Suspect()))
                gate.acknowledge()
            start = stop
    return alarms
