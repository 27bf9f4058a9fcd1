"""What a replay or a what-if found, for the terminal and the page alike."""

from typing import Any

from softgate.components.benchmark.fidelity import HALF_WIDTH_90
from softgate.components.benchmark.replay import Replay
from softgate.components.benchmark.whatif import WhatIf
from softgate.components.report.suspects import spells


def findings(replay: Replay) -> dict[str, Any]:
    """The keys of `softgate replay --json`."""
    return replay.summary() | {
        "peak_evidence": float(replay.evidence.max()),
        "suspects": [
            {"start_s": each.start_s, "end_s": each.end_s, **each.suspect._asdict()}
            for each in spells(replay)
        ],
    }


def conclusion(answer: WhatIf) -> str:
    clearest = answer.shifts()[0]
    if clearest.change == 0:
        return "No sensor would change."
    where = "outside" if abs(clearest.deviations) > HALF_WIDTH_90 else "still inside"
    return (
        f"It would show most clearly in {clearest.sensor}, which would read {abs(clearest.change):.3g} "
        f"{'higher' if clearest.change > 0 else 'lower'} after {clearest.after_s:.3g} s: "
        f"{where} its healthy 90% interval."
    )
