"""What a replay or a what-if found, for the terminal and the page alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from softgate.components.benchmark.certification.forecasts import HALF_WIDTH_90
from softgate.components.benchmark.replay import Replay
from softgate.components.benchmark.whatif import WhatIf
from softgate.components.report.suspects import alarm_periods
from softgate.edge.decision import MODES, REASONS, TRUST

_MOST = 10


def findings(replay: Replay) -> dict[str, Any]:
    """The keys of `softgate replay --json`."""
    return replay.summary() | {
        "peak_evidence": float(replay.evidence.max()),
        "suspects": [
            {"start_s": each.start_s, "end_s": each.end_s, **each.suspect._asdict()}
            for each in alarm_periods(replay)
        ],
    }


def conclusion(answer: WhatIf) -> str:
    """A sentence that says where the wear would show most clearly."""
    clearest = answer.shifts()[0]
    if clearest.change == 0:
        return "No sensor would change."
    where = "outside" if abs(clearest.deviations) > HALF_WIDTH_90 else "still inside"
    return (
        f"It would show most clearly in {clearest.sensor}, which would read {abs(clearest.change):.3g} "
        f"{'higher' if clearest.change > 0 else 'lower'} after {clearest.after_s:.3g} s: "
        f"{where} its healthy 90% interval."
    )


class Lapse(NamedTuple):
    """A stretch of a replay in which the gate was out of trust."""

    start_s: float
    duration_s: float
    mode: str
    """The worst."""
    reason: str
    """The commonest."""
    sensor: str | None
    """The one with the largest mean squared residual, if any was read."""


def longest_lapses(replay: Replay, sensors: Sequence[str]) -> list[Lapse]:
    """In time order."""
    edges = np.flatnonzero(np.diff(replay.mode != TRUST, prepend=False, append=False)).reshape(-1, 2)
    lapses = []
    for start, stop in edges[np.sort(np.argsort(edges[:, 0] - edges[:, 1], kind="stable")[:_MOST])].tolist():
        residual = replay.residual[start:stop]
        power = np.nansum(np.square(residual), axis=0) / np.maximum(np.isfinite(residual).sum(axis=0), 1)
        lapses.append(
            Lapse(
                start_s=start / replay.rate_hz,
                duration_s=(stop - start) / replay.rate_hz,
                mode=MODES[replay.mode[start:stop].max()],
                reason=REASONS[np.bincount(replay.reason[start:stop]).argmax()],
                sensor=sensors[power.argmax()] if power.any() else None,
            )
        )
    return lapses
