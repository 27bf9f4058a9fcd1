"""`softgate maintenance ...`. Each command imports what it needs when it is called."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from softgate.pipelines.options import Bundle, Episode, Json, Log, Logs, Time

maintenance = typer.Typer(rich_markup_mode=None)

Note = Annotated[str, Option(metavar="TEXT", help="For the journal.")]


@maintenance.callback(invoke_without_command=True)
def _list(context: typer.Context, as_json: Json = False) -> None:
    """List alarms, record their outcomes, check a repair, and learn from the field."""
    if context.invoked_subcommand is None:
        from softgate.pipelines.commands.maintenance import list_alarms

        list_alarms(as_json)


@maintenance.command()
def outcome(
    alarm: Annotated[str, Argument(metavar="ALARM", help="Its number, its name or its folder.")],
    outcome: Annotated[Literal["false", "repaired", "replaced"], Argument(metavar="false|repaired|replaced")],
    kind: Annotated[
        str | None, Option("--kind", metavar="KIND", help="Built in, or your own. [default: the gate's]")
    ] = None,
    part: Annotated[
        str | None, Option("--part", metavar="PART", help="The part. [default: the gate's]")
    ] = None,
    severity: Annotated[
        float | None, Option(metavar="SHARE", help="Of the limit. [default: the gate's]")
    ] = None,
    note: Note = "",
) -> None:
    """Record what an alarm turned out to be, and label its recording."""
    from softgate.pipelines.commands import maintenance
    from softgate.pipelines.field.outcomes import Found

    maintenance.outcome(alarm, outcome, Found(kind, part, severity), note)


@maintenance.command()
def check(
    log: Log, bundle: Bundle = None, time: Time = None, episode: Episode = None, as_json: Json = False
) -> None:
    """Say from a short log whether the robot is restored, still faulty or changed."""
    from softgate.pipelines.commands.maintenance import check

    check(log, bundle, time, episode, as_json)


@maintenance.command()
def accept(logs: Logs, note: Note = "") -> None:
    """Make logs of the changed robot the new healthy reference."""
    from softgate.pipelines.commands.maintenance import accept

    accept(logs, note)


@maintenance.command()
def vouch(logs: Logs) -> None:
    """Declare whole runs healthy, to tighten the certificate without retraining."""
    from softgate.pipelines.commands.maintenance import vouch

    vouch(logs)


@maintenance.command()
def answer(
    answer: Annotated[Literal["healthy", "worn", "changed"], Argument(metavar="healthy|worn|changed")],
    logs: Logs,
) -> None:
    """Say what the robot was in logs that are held aside because they look worn."""
    from softgate.pipelines.commands import maintenance

    maintenance.answer(answer, logs)


@maintenance.command()
def collect() -> None:
    """Take training data from the stretches of recordings/ that the gate judged healthy."""
    from softgate.pipelines.commands.maintenance import collect

    collect()
