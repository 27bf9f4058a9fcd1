"""What a replay found, as the keys of `softgate replay --json`."""

from typing import Any

from softgate.components.benchmark.replay import Replay
from softgate.components.report.suspects import spells


def findings(replay: Replay) -> dict[str, Any]:
    return replay.summary() | {
        "peak_evidence": float(replay.evidence.max()),
        "suspects": [
            {"start_s": each.start_s, "end_s": each.end_s, **each.suspect._asdict()}
            for each in spells(replay)
        ],
    }
