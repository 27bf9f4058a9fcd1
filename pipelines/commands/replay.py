"""`softgate replay`"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from softgate.components.benchmark.replay import Replay
from softgate.components.benchmark.replay import replay as replay_episodes
from softgate.components.benchmark.tares import tare_rows
from softgate.components.report import suspects
from softgate.components.report.replay_summary import findings
from softgate.components.report.terminal import table
from softgate.edge import Gate
from softgate.edge.atomic import write_text
from softgate.pipelines.commands.arguments import check_page, choose_bundle, read_log, sparseness


def replay(
    log: Path,
    folder: Path | None,
    time: str | None,
    episode: str | None,
    as_json: bool,
    page: Path | None,
    tare: bool = False,
) -> None:
    if page:
        check_page(page)
    chosen = choose_bundle(folder)
    episodes = read_log(log, chosen, time, episode)  # first, so that a mistake does not wait for the kernels
    remarks = sys.stderr if as_json else sys.stdout
    print(f"Using {chosen}", file=remarks)
    if doubt := sparseness(episodes, chosen.bundle):
        print(f"Warning: {doubt}", file=remarks)
    gate = Gate(chosen.bundle)
    if tare:
        offsets = gate.tare_on(tare_rows(chosen.bundle.model, episodes))
        print(f"Tared: {', '.join(f'{name} {each:+.4g}' for name, each in offsets.items())}", file=remarks)
    result = replay_episodes(gate, episodes)
    if page:
        from softgate.components.report.page import render_replay

        write_text(page, render_replay(result, chosen.bundle, log.name, str(chosen.release or "")))
        print(f"Wrote {page}", file=remarks)
    print(json.dumps(findings(result), indent=2, allow_nan=False) if as_json else describe(result))


def describe(result: Replay) -> str:
    found = findings(result)
    quiet = f"none (the evidence of wear reached {found['peak_evidence']:.0%} of what would raise it)"
    rows = [
        ("Cycles", f"{found['cycles']:,} in {found['duration_s']:,.1f} s"),
        ("Modes", _shares(found["modes"])),
        ("Reasons", _shares(found["reasons"])),
        ("Notices", ", ".join(f"{kind} {count}" for kind, count in result.notices.items()) or "none"),
        ("Alarm", f"raised at {found['first_alarm_s']:,.2f} s" if found["alarm"] else quiet),
    ]
    if result.suspect:
        rows += suspects.particulars(result.suspect, result.constant_context).items()
    if len(periods := suspects.main_periods(suspects.alarm_periods(result))) > 1:
        for i, each in enumerate(periods):
            span = f"{each.start_s:,.1f} to {each.end_s:,.1f} s"
            rows.append(("" if i else "Named", f"{span}: {suspects.name(each.suspect)}"))
    return table(rows)


def _shares(shares: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
