"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Logs = Annotated[list[Path], Argument(metavar="LOG...", help="Log files, or folders of them.")]
Log = Annotated[Path, Argument(metavar="LOG", help="A log, or a folder with the files of one run.")]
Time = Annotated[str | None, Option(metavar="COLUMN", help="The time column, if its name is unusual.")]
Episode = Annotated[str | None, Option(metavar="COLUMN", help="A column that changes with each new run.")]
Bundle = Annotated[
    Path | None, Option(metavar="DIR", help="The gate's folder. [default: the champion, else the last built]")
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]
