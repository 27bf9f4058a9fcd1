"""The options of `softgate maintenance`. Each command imports what it needs when it is called."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from softgate.pipelines.cli.options import Bundle, Episode, Json, Log, Logs, Time

Note = Annotated[str, Option(metavar="TEXT", help="A remark to keep in the journal, maintenance.json.")]
app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _list(context: typer.Context, as_json: Json = False) -> None:
    """List alarms, and act on them. With no command, it lists the alarms in recordings/ and the journal."""
    if context.invoked_subcommand is None:
        from softgate.pipelines.commands.maintenance import list_alarms

        list_alarms(as_json)


@app.command()
def outcome(
    alarm: Annotated[str, Argument(metavar="ALARM", help="The alarm's number, name or folder.")],
    outcome: Annotated[
        Literal["false", "repaired", "replaced"],
        Argument(metavar="false|repaired|replaced", help="A false alarm, or what you did to the worn part."),
    ],
    kind: Annotated[
        str | None,
        Option(
            "--kind",
            metavar="KIND",
            help="The kind of wear: built in, such as leak, or your own. [default: the gate's diagnosis]",
        ),
    ] = None,
    part: Annotated[
        str | None, Option("--part", metavar="PART", help="The worn part. [default: the gate's diagnosis]")
    ] = None,
    severity: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="The amount of wear, where 1 is worn out. [default: the gate's estimate]"
        ),
    ] = None,
    note: Note = "",
) -> None:
    """Record what an alarm turned out to be. Its recording is labelled, so that the next gate learns from it."""
    from softgate.pipelines.commands import maintenance
    from softgate.pipelines.field.outcomes import Found

    maintenance.outcome(alarm, outcome, Found(kind, part, severity), note)


@app.command()
def check(
    log: Log, bundle: Bundle = None, time: Time = None, episode: Episode = None, as_json: Json = False
) -> None:
    """Check a repair. From two minutes of ordinary work, it says if the robot is restored, still faulty or changed."""
    from softgate.pipelines.commands.maintenance import check

    check(log, bundle, time, episode, as_json)


@app.command()
def accept(logs: Logs, note: Note = "") -> None:
    """Accept a changed robot as healthy. Its logs replace those in data/. First, `check` must answer "changed"."""
    from softgate.pipelines.commands.maintenance import accept

    accept(logs, note)


@app.command()
def vouch(logs: Logs) -> None:
    """Declare whole logs healthy. They are scored and never trained on, which can certify a provisional gate."""
    from softgate.pipelines.commands.maintenance import vouch

    vouch(logs)


@app.command()
def answer(
    answer: Annotated[
        Literal["healthy", "worn", "changed"],
        Argument(metavar="healthy|worn|changed", help="The robot's state; changed means altered for good."),
    ],
    logs: Logs,
) -> None:
    """Say what state the robot was in. This is for new logs that are held aside because they look worn."""
    from softgate.pipelines.commands import maintenance

    maintenance.answer(answer, logs)


@app.command()
def collect() -> None:
    """Take training data from recordings/. Only stretches that the gate judged healthy are taken."""
    from softgate.pipelines.commands.maintenance import collect

    collect()
