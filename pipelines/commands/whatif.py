"""`softgate whatif`"""

import json
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from softgate.components.benchmark.whatif import what_if
from softgate.components.degraded.kinds import spelling
from softgate.components.logs.episodes import Episode
from softgate.components.logs.store import load_corpus
from softgate.components.report import suspects
from softgate.components.report.replay_summary import conclusion
from softgate.edge import Gate, Suspect
from softgate.edge.atomic import write_text
from softgate.edge.capabilities import WHAT_IF
from softgate.edge.errors import BundleError, InputError
from softgate.edge.faults import STIFFNESS, Fault
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.commands.arguments import Chosen, check_page, choose_bundle, read_log
from softgate.pipelines.commands.paths import shown

if TYPE_CHECKING:
    from softgate.components.dynamics.networks.teacher import Teacher

_PAGE = "whatif.html"
_LISTED = 5


@dataclass(frozen=True)
class Moment:
    log: Path | None
    at_s: float | None
    time: str | None
    episode: str | None


def whatif(
    kind: str | None,
    part: str | None,
    severity: float,
    moment: Moment,
    folder: Path | None,
    as_json: bool,
    page: Path | None,
) -> None:
    if page:
        check_page(page)
    if not (-1 if kind and spelling(kind) == STIFFNESS else 0) <= severity <= 1:
        raise InputError(
            f"--severity is {severity:g}. Give a share of the wear's limit, from 0 to 1; "
            "for a part that softens, give stiffness with a share from -1 to 0."
        )
    chosen = choose_bundle(folder)
    fault = _fault(kind, part, chosen.bundle.model.faults)
    if WHAT_IF in chosen.bundle.thresholds.withdrawn:
        raise InputError(
            f"The what-if forecasts of {chosen} failed their checks, and are withdrawn. Its report says what to do."
        )
    log, episodes = _episodes(moment, chosen)
    gate = Gate(chosen.bundle)
    remarks = sys.stderr if as_json else sys.stdout
    print(f"Using {chosen}", file=remarks)
    answer = what_if(gate, _teacher(chosen), episodes, {fault: severity}, moment.at_s)

    from softgate.components.report.page import render_whatif

    suspect = Suspect(fault.kind, fault.part, severity)
    page = page or (chosen.home.reports / _PAGE if chosen.home and not folder else Path(_PAGE))
    write_text(page, render_whatif(answer, suspect, chosen.bundle, log, str(chosen.release or "")))
    if as_json:
        shifts = [each._asdict() for each in answer.shifts()]
        asked = {**fault._asdict(), "severity": severity, "log": log, "at_s": answer.at_s}
        print(json.dumps({**asked, "shifts": shifts}, indent=2))
    else:
        print(
            f"With {suspects.name(suspect)} at {suspects.severity(suspect)}, from {answer.at_s:,.2f} s into {log}:"
        )
        listed = answer.shifts()[:_LISTED]
        for each in listed:
            name = each.sensor.ljust(max(len(other.sensor) for other in listed))
            print(
                f"  {name}  {each.change:+.3g} after {each.after_s:.3g} s ({each.deviations:+.1f} standard deviations)"
            )
        print(conclusion(answer))
    print(f"Wrote {shown(page)}", file=remarks)


def _fault(kind: str | None, part: str | None, faults: Sequence[Fault]) -> Fault:
    if not faults:
        raise InputError(
            "This bundle knows no kind of wear, because its logs had no command column that drives a part, and "
            "no labelled runs of a worn robot. See docs/explanation/wear.md."
        )
    kind, part = _as_known(kind, part, faults)
    of_kind = [each for each in faults if each.kind == kind]
    if part is None and len(of_kind) == 1:
        return of_kind[0]
    if kind and Fault(kind, part) in faults:
        return Fault(kind, part)
    if kind is None:
        problem = "Name a kind of wear and a part."
    elif of_kind and part is None:
        problem = f"Name a part after {shlex.quote(kind)}."
    else:
        problem = f"This bundle knows no {Fault(kind, part)}."
    parts: dict[str, list[str]] = {}
    for each in faults:
        parts.setdefault(shlex.quote(each.kind), []).append(
            shlex.quote(each.part) if each.part else "(no part)"
        )
    width = max(map(len, parts))
    listing = "".join(f"\n  {name:<{width}}  {', '.join(names)}" for name, names in parts.items())
    example = shlex.join(each for each in (of_kind or faults)[0] if each)
    raise InputError(f"{problem} Choose from these, as in `softgate whatif {example}`:{listing}")


def _as_known(kind: str | None, part: str | None, faults: Sequence[Fault]) -> tuple[str | None, str | None]:
    """In the bundle's spelling. A kind of two words that was typed without quotes arrives as a kind and a part."""
    if kind is None or Fault(kind, part) in faults:
        return kind, part
    kinds = {spelling(each.kind): each.kind for each in faults}
    kind = kinds.get(spelling(kind), kind)
    if part is None:
        return kind, None
    parts = {spelling(each.part): each.part for each in faults if each.kind == kind and each.part}
    if spelling(part) not in parts and (whole := kinds.get(spelling(f"{kind} {part}"))):
        return whole, None
    return kind, parts.get(spelling(part), part)


def _episodes(moment: Moment, chosen: Chosen) -> tuple[str, Sequence[Episode]]:
    """The log's name, and what it holds."""
    if moment.log:
        return moment.log.name, read_log(moment.log, chosen, moment.time, moment.episode)
    bundle, home = chosen.bundle, chosen.home
    for subset, called in (("validation", "validation"), ("train", "training")):
        if home is None or not home.subset(subset).exists():
            continue
        corpus = load_corpus(home.subset(subset))
        layout = corpus.sensors, corpus.commands, corpus.rate_hz
        same = layout == (bundle.sensors, bundle.commands, bundle.rate_hz)
        if same and corpus.episodes:
            source = max(corpus.episodes, key=len).source
            episodes = [each for each in corpus.episodes if each.source == source]
            return f"the {called} part of {source}", episodes
    raise InputError(
        f"{shown(chosen.folder)} has no logs of its workspace beside it. Name a log to start from with --log FILE."
    )


def _teacher(chosen: Chosen) -> "Teacher | None":
    """The bundle's teacher, if it is still there: a workspace keeps only its candidate's."""
    home = chosen.home
    if home is None or not home.teacher.exists():
        return None
    try:
        if Bundle.load(home.bundle).digest != chosen.bundle.digest:
            return None
    except BundleError:
        return None
    from softgate.components.dynamics.networks.teacher import Teacher

    return Teacher.load(home.teacher)
