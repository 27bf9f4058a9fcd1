"""`softgate trend`"""

import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic

from softgate.components.logs.settings import Hints
from softgate.components.report import trend_words
from softgate.components.trend.records import Unit
from softgate.edge.errors import InputError
from softgate.pipelines.commands.arguments import check_page, choose_bundle
from softgate.pipelines.commands.paths import current_workspace, shown
from softgate.pipelines.trend.refresh import PAGE, draw_trends, write_page
from softgate.pipelines.trend.replays import Progress
from softgate.pipelines.trend.sources import default_paths

_MOST_PROBLEMS = 5
_QUIET_S = 15.0


def trend(
    paths: Sequence[Path],
    folder: Path | None,
    time: str | None,
    episode: str | None,
    unit: Unit | None,
    as_json: bool,
    page: Path | None,
) -> None:
    if page:
        check_page(page)
    here = None
    with suppress(InputError) if folder else nullcontext():  # a bundle needs no workspace
        here = current_workspace(announced=not as_json)
    chosen = choose_bundle(folder)
    workspace, remarks = here or chosen.home, sys.stderr if as_json else sys.stdout
    if not paths and workspace is None:
        raise InputError(
            "Outside a workspace there are no recordings. Name the logs: `softgate trend PATH...`."
        )
    paths = default_paths(workspace) if workspace and not paths else paths
    own = home.settings.ingest.hints if (home := chosen.home or here) else Hints()
    unit_of_time = own.time_unit if time in (None, own.time) else None
    hints = replace(own, time=time or own.time, episode=episode or own.episode, time_unit=unit_of_time)
    print(f"Using {chosen}", file=remarks, flush=True)
    found = draw_trends(chosen.bundle, workspace, paths, hints, unit, _progress())
    page = page or (here.reports / PAGE if here else Path(PAGE))
    write_page(page, found, chosen.bundle, str(chosen.release or ""))
    if as_json:
        first, *others = map(trend_words.as_json, found.robots)
        facts = {"digest": chosen.bundle.digest, "replayed": found.replayed, "left_out": found.problems}
        print(json.dumps({**first, **facts, "others": others}, indent=2, allow_nan=False))
    else:
        print("", *(f"{trend_words.describe(each)}\n" for each in found.robots), sep="\n")
    for problem in found.problems[:_MOST_PROBLEMS]:
        print(f"Left out: {trend_words.plain(problem)}", file=remarks)
    if more := len(found.problems[_MOST_PROBLEMS:]):
        print(f"The page lists {more} more that were left out.", file=remarks)
    print(f"Wrote {shown(page)}", file=remarks)


def _progress() -> Progress:
    last = monotonic()

    def tell(done: int, runs: int) -> None:
        nonlocal last
        if monotonic() - last > _QUIET_S:
            print(f"Replayed {done:,} of {runs:,} logs.", file=sys.stderr, flush=True)
            last = monotonic()

    return tell
