"""A gate's present state, and its text for a terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from softgate.components.logs.readers.table import printable
from softgate.components.report import suspects
from softgate.components.report.terminal import table
from softgate.edge.decision import Notice, Suspect

_BAR, _MOST_PARTS = 24, 10
_HIGHEST = 9.99


@dataclass(frozen=True)
class LiveState:
    time_s: float
    mode: str
    reason: str
    confidence: float
    weight: float
    suspect: Suspect | None
    evidence: Mapping[str, float]
    """By part, as a share of what raises the alarm."""
    timed: str
    """What the latency is of."""
    latency_ms: Sequence[float]
    """The median, the 99th percentile and the worst."""
    remark: str = ""
    notice: Notice | None = None
    notices: Mapping[str, int] | None = None
    """How often each kind has begun. None if the recorder does not say."""


def _bar(share: float) -> str:
    filled = round(_BAR * min(share, 1.0)) if share > 0 else 0
    return f"[{'#' * filled}{'.' * (_BAR - filled)}] {min(share, _HIGHEST):4.0%}" + " or more" * (
        share > _HIGHEST
    )


def _notices(state: LiveState) -> list[tuple[str, str]]:
    if state.notices is None:
        return []
    now = " in ".join(filter(None, state.notice)) if state.notice else "none"
    counts = ", ".join(f"{kind} {count:,}" for kind, count in state.notices.items() if count)
    return [("Notice", now + f" (so far: {counts})" * bool(counts))]


def _lines(rows: list[tuple[str, str]]) -> list[str]:
    return table([printable(cell) for cell in row] for row in rows).splitlines()


def describe(title: str, state: LiveState) -> list[str]:
    """The lines of the display."""
    rows = [
        ("Mode", state.mode.upper() + f" ({state.reason})" * (state.mode != "trust")),
        ("Confidence", _bar(state.confidence)),
        ("Weight", _bar(state.weight)),
        (state.timed, "{:.3g} ms; 99% within {:.3g}; worst {:.3g}".format(*state.latency_ms)),
        *_notices(state),
        ("Alarm", "none" if state.suspect is None else suspects.name(state.suspect).upper()),
    ]
    parts = sorted(state.evidence.items(), key=lambda each: -each[1])[:_MOST_PARTS]
    lines = [
        f"{title}, at {state.time_s:,.1f} s",
        *_lines(rows),
        "",
        "Evidence of wear; 100% raises the alarm",
    ]
    lines += _lines([(name, _bar(level)) for name, level in parts])
    return [printable(line) for line in lines + ["", state.remark] * bool(state.remark)]
