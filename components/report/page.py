"""Self-contained pages: the verdict first, then what lies behind it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from softgate.components.benchmark.certificate import Certificate, SealSummary
from softgate.components.benchmark.certification.remedies import next_step
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.benchmark.replay import Replay
from softgate.components.benchmark.whatif import WhatIf
from softgate.components.report import plots, replay_plots, suspects
from softgate.components.report.control import ControlSection
from softgate.components.report.html import render
from softgate.components.report.replay_summary import conclusion, findings, longest_lapses
from softgate.components.report.wear import wear_section
from softgate.components.twin.loading.verdict import Verdict
from softgate.edge.decision import Suspect
from softgate.edge.model.student import Model
from softgate.edge.runtime.bundle import Bundle

_NO_CONTROL = ControlSection()


class Covered(NamedTuple):
    """The range of one channel that training covered, in the log's units."""

    name: str
    low: float
    high: float
    vibration: float | None
    """None for context."""


def covered_channels(model: Model) -> list[Covered]:
    if (envelope := model.envelope) is None:
        return []
    centre, spread = (
        each[len(model.sensors) :].tolist() for each in (model.linear.centre, model.linear.spread)
    )
    return [
        Covered(
            name,
            centre[c] + spread[c] * envelope.low[c],
            centre[c] + spread[c] * envelope.high[c],
            spread[c] * envelope.stir[1, c] if c < envelope.stir.shape[1] else None,
        )
        for c, name in enumerate(model.commands)
    ]


def render_report(
    certificate: Certificate,
    card: Scorecard,
    bundle: Bundle,
    curves: plots.Curves,
    seal: SealSummary | None = None,
    control: ControlSection = _NO_CONTROL,
    repairs: Sequence[str] = (),
    warning: str | None = None,
    twin: Verdict | None = None,
) -> str:
    """A candidate's report as one HTML page. `repairs` are the notes on how the logs were read."""
    images = {
        **control.images(),
        "accuracy": plots.accuracy(card.fidelity),
        "reliability": plots.reliability(card.behaviour.calibration, card.fidelity.calibration),
        "example": plots.example(card.fidelity.example, bundle.sensors, bundle.rate_hz),
        "timeline": plots.timeline(card.behaviour, bundle.thresholds.trust),
        "training": plots.training({name: curve for name, curve in curves.items() if curve["step"]}),
    }
    return render(
        "report.html",
        certificate=certificate,
        next_step=next_step(certificate, seal),
        card=card,
        bundle=bundle,
        images=images,
        seal=seal,
        control=control,
        wear=wear_section(card.wear),
        repairs=repairs,
        warning=warning,
        twin=twin,
        places=[bundle.thresholds.cells[at] for at in np.unique(bundle.thresholds.charts.points.place_cells)],
        covered=covered_channels(bundle.model),
    )


def render_replay(replay: Replay, bundle: Bundle, log: str, release: str | None) -> str:
    """`release` says which version the bundle is, and its verdict, if it has been released."""
    periods, suspect = suspects.alarm_periods(replay), replay.suspect
    images = {
        "timeline": replay_plots.timeline(replay, periods, bundle.sensors, bundle.thresholds.trust),
        "course": replay_plots.course(replay) if suspect and suspect.severity is not None else None,
    }
    return render(
        "replay.html",
        summary=findings(replay),
        particulars=suspects.particulars(suspect, replay.constant_context) if suspect else {},
        periods=suspects.main_periods(periods),
        lapses=longest_lapses(replay, bundle.sensors),
        images=images,
        bundle=bundle,
        log=log,
        release=release,
    )


def render_whatif(answer: WhatIf, suspect: Suspect, bundle: Bundle, log: str, release: str | None) -> str:
    """`suspect` holds the kind, the part and the severity that were asked about."""
    return render(
        "whatif.html",
        answer=answer,
        suspect=suspect,
        conclusion=conclusion(answer),
        images={"forecasts": replay_plots.forecasts(answer), "differences": replay_plots.differences(answer)},
        bundle=bundle,
        log=log,
        release=release,
    )
