"""Drawing a trend from logs, and keeping a workspace's page up to date."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from softgate.components.logs.settings import Hints
from softgate.components.report import suspects
from softgate.components.report.trend_words import headline
from softgate.components.trend.assess import assess
from softgate.components.trend.records import Trend, Unit
from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.trend.events import Noted
from softgate.pipelines.trend.replays import Progress, Replayer
from softgate.pipelines.trend.sources import by_robot, default_paths, doubt_of_dates, find_sources
from softgate.pipelines.trend.store import Store
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import champion_folder, read_champion

PAGE = "trend.html"
OF_DATA = (
    "These are the logs in data/. The gate learned from most of them, so they look healthier than new ones."
)


class Trends(NamedTuple):
    robots: list[Trend]
    """The most pressing first. There is at least one."""
    problems: list[str]
    """Why each file that could not be read was left out."""
    replayed: int
    """The runs that had no stored summary."""


def draw_trends(
    bundle: Bundle,
    workspace: Workspace | None,
    paths: Sequence[Path],
    hints: Hints,
    unit: Unit | None = None,
    progress: Progress | None = None,
) -> Trends:
    """The workspace gives the journal, and keeps the summaries."""
    root = workspace.root if workspace else Path.cwd()
    robots = by_robot(find_sources(paths, root), root)
    store = Store(workspace.state / "trend" if workspace else None, bundle.digest, hints)
    replayer, trends, problems = Replayer(bundle, hints, store, progress), [], []
    try:
        for name, sources in robots.items():
            noted = Noted(sources, workspace, alone=len(robots) == 1)
            runs, undated, unread, notes = replayer.runs(sources, noted.tared)
            if runs:
                notes += doubt_of_dates(undated, refuse=unit != "run")
                trend = assess(
                    bundle, runs, noted.events, suspects.name, unit, [each.name for each in unread]
                )
                learned = bool(workspace and list(paths) == [workspace.data])
                trends.append(replace(trend, name=name, notes=(*trend.notes, *notes, *[OF_DATA] * learned)))
            problems += noted.problems
    finally:
        store.close()
    if not trends:
        others = f" Nor can any of the other {len(replayer.problems) - 1} logs be used." * (
            len(replayer.problems) > 1
        )
        raise InputError(f"{replayer.problems[0]}{others}")
    trends.sort(key=lambda each: each.urgency)
    return Trends(trends, list(dict.fromkeys(replayer.problems + problems)), replayer.replayed)


def write_page(page: Path, found: Trends, bundle: Bundle, release: str) -> None:
    from softgate.components.report.trend_page import render_trend  # Matplotlib is slow to import

    write_text(page, render_trend(found.robots, found.problems, bundle, release))


def workspace_trends(workspace: Workspace) -> Trends:
    """The champion's view of the workspace's recordings, or else its logs. It is written to `reports/trend.html`.

    Raises:
        InputError: There is no champion, or no log that can be read.
    """
    if not champion_folder(workspace).exists():
        raise InputError("There is no champion yet.")
    paths, bundle = default_paths(workspace), Bundle.load(champion_folder(workspace))
    found = draw_trends(bundle, workspace, paths, workspace.settings.ingest.hints)
    write_page(workspace.reports / PAGE, found, bundle, str(read_champion(workspace) or ""))
    return found


def refresh_trend(workspace: Workspace) -> str:
    """For a scheduled run: bring the page up to date, and return one line about it. Bad logs never fail a run."""
    try:
        first = workspace_trends(workspace).robots[0]
    except InputError as error:
        return f"Not drawn. {error}"
    return f"{first.name}{': ' * bool(first.name)}{headline(first)}"
