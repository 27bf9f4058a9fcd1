"""The options of `softgate compare`. It imports what it needs when it is called."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from softgate.pipelines.cli.options import Episode, Json, Time


def compare(
    a: Annotated[
        str,
        Argument(
            metavar="A",
            help="champion, challenger, candidate, a version's number, a bundle's folder, the start of a digest, "
            "a DVC experiment or a git revision.",
        ),
    ],
    b: Annotated[str, Argument(metavar="B", help="The gate to set beside it, named in the same way.")],
    logs: Annotated[
        list[Path] | None,
        Option(metavar="PATH...", help="The logs to score both on. [default: the workspace's fairest]"),
    ] = None,
    time: Time = None,
    episode: Episode = None,
    as_json: Json = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="The page to write. [default: reports/compare.html]")
    ] = None,
) -> None:
    """Compare two gates. It shows what changed in data, settings and code, and scores both on the same logs."""
    from softgate.components.compare.pair import Pair
    from softgate.pipelines.compare.command import compare
    from softgate.pipelines.compare.logs import Asked

    compare(Pair(a, b), Asked(logs or (), time, episode), as_json, html)
