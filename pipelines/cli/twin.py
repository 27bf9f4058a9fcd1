"""`softgate twin ...`. Each command imports what it needs when it is called."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from softgate.pipelines.cli.options import Json

app = typer.Typer(
    help="Work with your own simulator of the robot.", no_args_is_help=True, rich_markup_mode=None
)


@app.command()
def check(
    as_json: Json = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="The page to write. [default: reports/twin.html]")
    ] = None,
) -> None:
    """Plot the twin beside the logs. It says whether it fits, its speed, and what a recalibration will cost."""
    from softgate.pipelines.twin.command import check

    check(as_json, html)
