"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Logs = Annotated[list[Path], Argument(metavar="LOG...", help="Log files, or folders of them.")]
Log = Annotated[Path, Argument(metavar="LOG", help="A log, or a folder with the files of one run.")]
Time = Annotated[str | None, Option(metavar="COLUMN", help="The time column, if its name is not obvious.")]
Rate = Annotated[float | None, Option(metavar="HZ", help="The control rate. Needed without a time column.")]
Episode = Annotated[str | None, Option(metavar="COLUMN", help="A column that changes with each episode.")]
Bundle = Annotated[
    Path | None, Option(metavar="DIR", help="The bundle. [default: the champion, else the candidate]")
]
Sensors = Annotated[list[str] | None, Option(metavar="NAMES", help="Sensor columns, as 'x*,y*'.")]
Commands = Annotated[list[str] | None, Option(metavar="NAMES", help="Command columns, as 'u*'.")]
TimeUnit = Annotated[str | None, Option(metavar="UNIT", help="s, ms, us, ns or ticks.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="'.' or ',', if the numbers leave it open.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]
