"""`softgate compare`"""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path

from softgate.components.compare.changes import changes_in_code, changes_in_logs, changes_in_settings
from softgate.components.compare.decisions import score
from softgate.components.compare.pair import LETTERS, Pair
from softgate.components.compare.results import Comparison, Scores
from softgate.components.logs.readers.table import listing
from softgate.components.report.compare_page import render_comparison
from softgate.components.report.compare_text import describe
from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError
from softgate.pipelines.commands.arguments import check_page
from softgate.pipelines.commands.paths import current_workspace, find_workspace, shown, workspace_around
from softgate.pipelines.compare.logs import Asked, choose_logs
from softgate.pipelines.compare.names import find_gate
from softgate.pipelines.compare.records import NamedGate, concealed
from softgate.pipelines.workspace.paths import Workspace

_PAGE = "compare.html"


def compare(names: Pair[str], asked: Asked, as_json: bool, page: Path | None) -> None:
    if page:
        check_page(page)
    if (asked.time or asked.episode) and not asked.paths:
        raise InputError(
            "--time and --episode say how to read the logs that --logs names. Name some, or drop them."
        )
    here = current_workspace(announced=not as_json) if find_workspace(Path.cwd()) else None
    gates = names.map(lambda name: find_gate(name, here))
    # Outside a workspace, the logs' own or a bundle's says how to read logs, and what is sealed.
    homes = (workspace_around(each.resolve()) for each in (*asked.paths, *map(Path, reversed([*names]))))
    found = comparison_of(gates, here or next(filter(None, homes), None), asked)
    page = page or (here.reports / _PAGE if here else Path(_PAGE))
    write_text(page, render_comparison(found))
    print(json.dumps(asdict(found), indent=2, allow_nan=False) if as_json else describe(found) + "\n")
    print(f"Wrote {shown(page)}", file=sys.stderr if as_json else sys.stdout)


def comparison_of(gates: Pair[NamedGate], workspace: Workspace | None, asked: Asked) -> Comparison:
    builds = gates.map(lambda each: each.build)
    scores, notes = _scores(gates, workspace, asked)
    notes += [
        f"{letter}: {note}" for letter, build in zip(LETTERS, builds, strict=True) for note in build.notes
    ]
    logs, settings = changes_in_logs(builds), changes_in_settings(builds)
    if logs and None in (builds.a.logs, builds.b.logs):
        notes.append(
            "The changes in the logs come from the two splits, which do not show a log that was removed."
        )
    settings = settings and [
        replace(each, key=concealed(each.key), values=each.values.map(concealed)) for each in settings
    ]
    identities = gates.map(lambda each: each.identity)
    return Comparison(identities, logs, settings, changes_in_code(builds), scores, concealed(notes))


def _scores(
    gates: Pair[NamedGate], workspace: Workspace | None, asked: Asked
) -> tuple[Scores | None, list[str]]:
    try:
        contestants, trained, notes = choose_logs(gates, workspace, asked)
    except InputError as error:
        if asked.paths:
            raise
        return None, [f"The gates are not scored. {error}"]  # what changed is still worth showing
    scores = score(contestants, trained)
    for letter, each in zip(LETTERS, contestants, strict=True):
        if each.untared:
            notes.append(
                f"{letter} could not be tared for {listing(each.untared)}. If the robot was re-mounted for that, "
                "the offset counts against it."
            )
    return scores, notes
