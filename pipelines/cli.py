"""The command line. Each command imports what it needs when it is called."""

import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.commands.scene import scene
from softgate.pipelines.workspace.failures import LostPrefectError, failure_behind

# The arguments and options that several commands take.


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


# `softgate maintenance ...`. Each command imports what it needs when it is called.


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


app = typer.Typer(
    help="From a soft robot's logs to a certified gate in its control loop.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Port = Annotated[int, Option(min=0, max=65535, metavar="N", help="On 127.0.0.1; 0 takes any free port.")]
Reason = Annotated[str | None, Option(metavar="TEXT", help="Why, for the record.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"softgate {version('softgate')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    demo: Annotated[bool, Option("--demo", help="Simulate the demo robot's logs.")] = False,
    hours: Annotated[float | None, Option(metavar="H", help="The demo's length. [default: 1/3]")] = None,
    logs: Annotated[
        list[Path] | None, Option(metavar="PATH...", help="Log files, or folders of them.")
    ] = None,
    sensors: Sensors = None,
    commands: Commands = None,
    time: Time = None,
    time_unit: TimeUnit = None,
    rate: Rate = None,
    episode: Episode = None,
    decimal: Decimal = None,
    poses: Annotated[
        list[str] | None, Option(metavar="NAMES", help="The sensors whose zero moves with a re-mounting.")
    ] = None,
    context: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Columns such as a payload: used, and not monitored.")
    ] = None,
    sentinel: Annotated[
        list[str] | None, Option(metavar="VALUE", help="A value logged in place of a reading. Repeatable.")
    ] = None,
) -> None:
    """Make a workspace from your logs, or from the demo robot."""
    from softgate.pipelines.commands.arguments import Columns
    from softgate.pipelines.commands.init import init

    roles = sentinel or [], poses or [], context or []
    columns = Columns(sensors or [], commands or [], time, time_unit, rate, episode, decimal, *roles)
    init(folder, demo, hours, logs or [], columns)


@app.command()
def run() -> None:
    """Build a gate, score it on validation and sealed logs, and promote it if it holds up."""
    from softgate.pipelines.commands.run import run

    run()


@app.command()
def serve(
    mlflow_port: Port = 5000,
    prefect_port: Port = 4200,
    releases_port: Port = 8470,
) -> None:
    """Run unattended: retrain on schedule, answer promotions made in MLflow, and serve releases to robots."""
    from softgate.pipelines.commands.serve import serve

    serve(mlflow_port, prefect_port, releases_port)


@app.command()
def promote(
    version: Annotated[
        int | None, Argument(min=1, help="Its number in MLflow. [default: the challenger]")
    ] = None,
    reason: Reason = None,
) -> None:
    """Make a version champion, if its certificate allows it."""
    from softgate.pipelines.commands.promote import promote

    promote(version, reason)


@app.command()
def rollback(
    version: Annotated[int | None, Argument(min=1, help="An earlier champion. [default: the last]")] = None,
    reason: Reason = None,
) -> None:
    """Go back to an earlier champion, and tell the robots to."""
    from softgate.pipelines.commands.promote import rollback

    rollback(version, reason)


@app.command()
def fleet(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="The workspaces.")],
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler. [default: compute.scheduler]")
    ] = None,
) -> None:
    """Do `softgate run` in several workspaces: on a Dask scheduler's workers, or here in turn."""
    from softgate.pipelines.commands.fleet import fleet

    fleet(folders, scheduler)


@app.command()
def status() -> None:
    """Show the champion, the challenger, the seal and the last run."""
    from softgate.pipelines.commands.status import status

    status()


@app.command()
def inspect(
    logs: Annotated[list[Path], Argument(metavar="LOG...", help="A log, or the files or folder of one run.")],
    sensors: Sensors = None,
    commands: Commands = None,
    time: Time = None,
    time_unit: TimeUnit = None,
    rate: Rate = None,
    episode: Episode = None,
    decimal: Decimal = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Also draw it: .png, .svg or .pdf.")] = None,
    as_json: Json = False,
) -> None:
    """Show how a log is understood: channels, rate, gaps, repairs and delay."""
    from softgate.pipelines.commands.arguments import Columns
    from softgate.pipelines.commands.inspect import inspect

    inspect(
        logs, Columns(sensors or [], commands or [], time, time_unit, rate, episode, decimal), plot, as_json
    )


@app.command()
def add(logs: Logs) -> None:
    """Check new logs, and version them in the workspace. If one is refused, nothing changes."""
    from softgate.pipelines.commands.add import add

    add(logs)


@app.command()
def replay(
    log: Log,
    bundle: Bundle = None,
    time: Time = None,
    episode: Episode = None,
    as_json: Json = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write a page with the timeline.")] = None,
    tare: Annotated[bool, Option("--tare", help="First tare the poses on the start of the log.")] = False,
) -> None:
    """Run a log through a gate, and show what it decides."""
    from softgate.pipelines.commands.replay import replay

    replay(log, bundle, time, episode, as_json, html, tare)


@app.command()
def watch(
    path: Annotated[
        Path, Argument(metavar="PATH", help="A Recorder's folder, or a log that is being written.")
    ],
    bundle: Bundle = None,
    time: Time = None,
    episode: Episode = None,
    once: Annotated[bool, Option("--once", help="Show the present state, and end.")] = False,
) -> None:
    """Show a gate live: its mode, confidence, evidence of wear and latency."""
    from softgate.pipelines.commands.watch import watch

    watch(path, bundle, time, episode, once)


@app.command()
def whatif(
    kind: Annotated[
        str | None, Argument(metavar="KIND", help="Such as leak. Leave it out for a list.")
    ] = None,
    part: Annotated[str | None, Argument(metavar="[PART]", help="The part that wears.")] = None,
    severity: Annotated[
        float, Option(metavar="SHARE", help="Of the wear's limit; below 0 for softening.")
    ] = 0.5,
    log: Annotated[
        Path | None, Option(metavar="FILE", help="The log to start from. [default: a log of the workspace]")
    ] = None,
    at: Annotated[
        float | None, Option(metavar="SECONDS", help="The moment. [default: where the wear shows most]")
    ] = None,
    bundle: Bundle = None,
    time: Time = None,
    episode: Episode = None,
    as_json: Json = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="The page. [default: reports/whatif.html]")
    ] = None,
) -> None:
    """Plot what the sensors would show if a part were failing."""
    from softgate.pipelines.commands.whatif import Moment, whatif

    whatif(kind, part, severity, Moment(log, at, time, episode), bundle, as_json, html)


@app.command()
def recalibrate(
    log: Annotated[
        Path | None, Option(metavar="FILE", help="The recording of the probe that is waiting.")
    ] = None,
    restart: Annotated[bool, Option("--restart", help="Leave an unfinished one, and begin another.")] = False,
    accept: Annotated[
        bool, Option("--accept", help="Make the robot that was found the new healthy.")
    ] = False,
) -> None:
    """Fit the simulator to the robot from a few chosen probes, and say what has changed."""
    from softgate.pipelines.commands.recalibrate import recalibrate

    recalibrate(log, restart, accept)


qubo = typer.Typer(
    help="Hand the threshold search to an outside solver.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(qubo, name="qubo")
app.add_typer(scene, name="scene")
app.add_typer(maintenance, name="maintenance")


@qubo.command("export")
def export_qubo(path: Annotated[Path, Argument(metavar="FILE", help="The JSON file to write.")]) -> None:
    """Write the search as a binary quadratic model in dimod's format."""
    from softgate.pipelines.commands.qubo import export

    export(path)


@qubo.command("read")
def read_qubo(path: Annotated[Path, Argument(metavar="FILE", help="The solver's samples, as JSON.")]) -> None:
    """Measure a solver's samples, and show the best as a setting for params.yaml."""
    from softgate.pipelines.commands.qubo import read

    read(path)


@app.command()
def ui(
    port: Annotated[int, Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 5000,
    browser: Annotated[bool, Option(help="Open it in a browser.")] = True,
) -> None:
    """Open MLflow on this workspace's runs and versions."""
    from softgate.pipelines.commands.ui import ui

    ui(port, browser)


@app.command(hidden=True)
def stage(name: str) -> None:
    """Run one stage, as dvc.yaml does."""
    from softgate.pipelines.scenes.workspace import workspace_at
    from softgate.pipelines.workspace.stage_process import run_stage

    run_stage(workspace_at(Path.cwd()), name)


@app.command(hidden=True)
def job(name: str) -> None:
    """Do the work of one of the deployments of `softgate serve`."""
    from softgate.pipelines.commands.serve import job

    job(name)


@app.command(hidden=True)
def fleet_member() -> None:
    """Do `softgate run` for `softgate fleet`."""
    from softgate.pipelines.fleet.member import as_member

    with as_member():
        main(["run"])


@app.command(hidden=True)
def sealed_benchmark() -> None:
    """Finish the look at the seal that the flow has recorded."""
    from softgate.pipelines.workspace.paths import Workspace
    from softgate.pipelines.workspace.stage_process import run_step

    run_step(Workspace(Path.cwd()), "sealed-benchmark", "softgate.pipelines.sealing.sealed_benchmark")


@app.command(hidden=True)
def warm_up() -> None:
    """Compile the kernels that the flow's later stages will need."""
    from softgate.pipelines.workspace.paths import Workspace
    from softgate.pipelines.workspace.stage_process import run_step

    run_step(Workspace(Path.cwd()), "warm-up", "softgate.pipelines.orchestration.warm_up", reported=False)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits 2 on bad input, 130 when interrupted and 1 on any other failure, each with one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a column's name need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(_spread_logs(sys.argv[1:] if arguments is None else arguments), prog_name="softgate")
    except SoftgateError as error:
        print(error, file=sys.stderr, flush=True)
        if isinstance(error, LostPrefectError):
            sys.stdout.flush()
            os._exit(1)
        sys.exit(2 if isinstance(error, InputError) else getattr(error, "exit_code", 1))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        if failure := failure_behind(error):
            print(f"{place}{failure}", file=sys.stderr)
            sys.exit(1)
        if not error.errno:
            raise
        print(f"{place}{os.strerror(error.errno)}.", file=sys.stderr)
        sys.exit(2 if error.filename else 1)


def _spread_logs(arguments: Sequence[str]) -> list[str]:
    """An option takes one value, but a shell turns `--logs *.csv` into many: repeat the option for each."""
    spread: list[str] = []
    listing = False
    for argument in arguments:
        if argument.startswith("-"):
            listing = argument.partition("=")[0] == "--logs"
        elif listing and spread[-1] != "--logs":
            spread.append("--logs")
        spread.append(argument)
    return spread
