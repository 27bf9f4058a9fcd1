"""`softgate maintenance ...`. Each command imports what it needs when it is called."""

import typer

maintenance = typer.Typer(
    help="List alarms, record their outcomes, and check a repair.", rich_markup_mode=None
)
