"""The options of `softgate export`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from softgate.pipelines.cli.options import Bundle

app = Typer(help="Export a gate for another language.", no_args_is_help=True, rich_markup_mode=None)


@app.command("c")
def export_c(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write.")],
    bundle: Bundle = None,
    target: Annotated[
        str | None,
        Option(
            metavar="TRIPLE",
            help="x86_64-linux-gnu, aarch64-linux-gnu or thumbv7em-none-eabihf. [default: this machine]",
        ),
    ] = None,
) -> None:
    """Export the gate as a C library. It writes softgate.h, libsoftgate.a, gate.bin, a CMake package and an example."""
    from softgate.pipelines.commands.export import export

    export(out, bundle, target)
