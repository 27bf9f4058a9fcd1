"""The options of `softgate trend`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from softgate.pipelines.cli.options import Bundle, Episode, Json, Time


def trend(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]...", help="Logs, or folders of them. [default: recordings/, else data/]"),
    ] = None,
    bundle: Bundle = None,
    time: Time = None,
    episode: Episode = None,
    by: Annotated[
        Literal["day", "run"] | None,
        Option(metavar="day|run", help="What one point stands for. [default: day, if the logs have dates]"),
    ] = None,
    as_json: Json = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="The page to write. [default: reports/trend.html]")
    ] = None,
) -> None:
    """Show whether the robot is getting worse. It follows each part's severity and each sensor's drift by day."""
    from softgate.pipelines.commands.trend import trend

    trend(paths or [], bundle, time, episode, by, as_json, html)
