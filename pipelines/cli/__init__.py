"""The command line. Each command imports what it needs when it is called."""

import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.cli import export, maintenance, trend, twin
from softgate.pipelines.cli.compare import compare
from softgate.pipelines.cli.options import Bundle, Episode, Json, Log, Logs, Time
from softgate.pipelines.cli.scene import scene
from softgate.pipelines.cli.scene_import import import_recordings
from softgate.pipelines.cli.scene_plan import plan
from softgate.pipelines.workspace.failures import LostPrefectError, failure_behind

Rate = Annotated[
    float | None, Option(metavar="HZ", help="The control rate. Needed if there is no time column.")
]
Sensors = Annotated[list[str] | None, Option(metavar="NAMES", help="The sensor columns, such as 'x*,y*'.")]
Commands = Annotated[list[str] | None, Option(metavar="NAMES", help="The command columns, such as 'u*'.")]
TimeUnit = Annotated[str | None, Option(metavar="UNIT", help="The unit of time: s, ms, us, ns or ticks.")]
Series = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that says whose sample each row is.")
]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark, '.' or ',', if unclear.")]
Reason = Annotated[str | None, Option(metavar="TEXT", help="Your reason, to keep in the history.")]

app = typer.Typer(
    help="From a soft robot's logs to a certified gate in its control loop.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _port(purpose: str) -> object:
    return Option(min=0, max=65535, metavar="N", help=f"The port on 127.0.0.1 for {purpose}; 0 for any.")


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
    demo: Annotated[bool, Option("--demo", help="Use simulated logs of the demo robot.")] = False,
    hours: Annotated[float | None, Option(metavar="H", help="Hours of demo logs. [default: 1/3]")] = None,
    logs: Annotated[
        list[Path] | None,
        Option(metavar="PATH...", help="Logs of the healthy robot: files, or folders of them."),
    ] = None,
    sensors: Sensors = None,
    commands: Commands = None,
    time: Time = None,
    time_unit: TimeUnit = None,
    rate: Rate = None,
    episode: Episode = None,
    series: Series = None,
    decimal: Decimal = None,
    poses: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="The sensors whose zero moves if the robot is re-mounted."),
    ] = None,
    context: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Unmonitored inputs to the model, such as a payload.")
    ] = None,
    sentinel: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="A value that means no reading, such as -999. Repeatable."),
    ] = None,
) -> None:
    """Make a workspace from your logs, or from the demo robot. It is the folder for one robot's logs and gates."""
    from softgate.pipelines.commands.arguments import Columns
    from softgate.pipelines.commands.init import init

    roles = sentinel or [], poses or [], context or []
    columns = Columns(sensors or [], commands or [], time, time_unit, rate, episode, decimal, series, *roles)
    init(folder, demo, hours, logs or [], columns)


@app.command()
def run() -> None:
    """Build a gate, test it, and promote it if it passes. Only the stages that are out of date are repeated."""
    from softgate.pipelines.commands.run import run

    run()


@app.command()
def serve(
    mlflow_port: Annotated[int, _port("MLflow's pages")] = 5000,
    prefect_port: Annotated[int, _port("Prefect's pages")] = 4200,
    releases_port: Annotated[int, _port("the releases that robots fetch")] = 8470,
) -> None:
    """Run unattended. It retrains on a schedule, carries out promotions made in MLflow, and serves releases."""
    from softgate.pipelines.commands.serve import serve

    serve(mlflow_port, prefect_port, releases_port)


@app.command()
def promote(
    version: Annotated[
        int | None, Argument(min=1, help="The version's number in MLflow. [default: the challenger]")
    ] = None,
    reason: Reason = None,
) -> None:
    """Make a version the champion, which robots load. A version that failed its checks cannot be promoted."""
    from softgate.pipelines.commands.promote import promote

    promote(version, reason)


@app.command()
def rollback(
    version: Annotated[
        int | None, Argument(min=1, help="An earlier champion's version number. [default: the previous one]")
    ] = None,
    reason: Reason = None,
) -> None:
    """Go back to an earlier champion. Robots are told to go back too."""
    from softgate.pipelines.commands.promote import rollback

    rollback(version, reason)


app.command()(compare)


@app.command()
def fleet(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="The workspaces, one for each robot.")],
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="The Dask scheduler to use. [default: compute.scheduler]")
    ] = None,
    rank: Annotated[
        bool, Option("--rank", help="Only rank the robots by their trends; run nothing.")
    ] = False,
) -> None:
    """Do `softgate run` in several workspaces, and rank the robots by trend. They run on Dask workers, or in turn."""
    from softgate.pipelines.commands.fleet import fleet

    fleet(folders, scheduler, rank)


@app.command()
def status() -> None:
    """Show what to do next. The champion, any challenger, the sealed test logs and the last run follow."""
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
    series: Series = None,
    decimal: Decimal = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Also plot it to a .png, .svg or .pdf.")] = None,
    as_json: Json = False,
) -> None:
    """Show how Softgate reads a log: its channels, rate, gaps, repairs and delay. It needs no workspace."""
    from softgate.pipelines.commands.arguments import Columns
    from softgate.pipelines.commands.inspect import inspect

    inspect(
        logs,
        Columns(sensors or [], commands or [], time, time_unit, rate, episode, decimal, series),
        plot,
        as_json,
    )


@app.command()
def add(logs: Logs) -> None:
    """Check new logs, and add them to the workspace. If any of them is refused, nothing is added."""
    from softgate.pipelines.commands.init import add

    add(logs)


@app.command()
def replay(
    log: Log,
    bundle: Bundle = None,
    time: Time = None,
    episode: Episode = None,
    as_json: Json = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write the timeline as a page.")] = None,
    tare: Annotated[bool, Option("--tare", help="Re-zero the poses on the start of the log.")] = False,
) -> None:
    """Run a log through a gate, and show what it decides."""
    from softgate.pipelines.commands.replay import replay

    replay(log, bundle, time, episode, as_json, html, tare)


app.command()(trend.trend)


@app.command()
def watch(
    path: Annotated[
        Path, Argument(metavar="PATH", help="A Recorder's folder, or a log that is being written.")
    ],
    bundle: Bundle = None,
    time: Time = None,
    episode: Episode = None,
    once: Annotated[bool, Option("--once", help="Print the present state once, and exit.")] = False,
) -> None:
    """Show a gate live. It shows the mode, the confidence, the evidence of wear and the latency."""
    from softgate.pipelines.commands.watch import watch

    watch(path, bundle, time, episode, once)


@app.command()
def whatif(
    kind: Annotated[
        str | None, Argument(metavar="KIND", help="A kind of wear, such as leak. Leave it out for a list.")
    ] = None,
    part: Annotated[str | None, Argument(metavar="[PART]", help="The robot's part that wears.")] = None,
    severity: Annotated[
        float,
        Option(metavar="SHARE", help="The amount of wear: 1 is worn out, and a stiffness below 0 is softer."),
    ] = 0.5,
    log: Annotated[
        Path | None, Option(metavar="FILE", help="The log to start from. [default: a log of the workspace]")
    ] = None,
    at: Annotated[
        float | None,
        Option(metavar="SECONDS", help="The time in the log to start at. [default: where wear shows most]"),
    ] = None,
    bundle: Bundle = None,
    time: Time = None,
    episode: Episode = None,
    as_json: Json = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="The page to write. [default: reports/whatif.html]")
    ] = None,
) -> None:
    """Plot what the sensors would show if a part were failing."""
    from softgate.pipelines.commands.whatif import Moment, whatif

    whatif(kind, part, severity, Moment(log, at, time, episode), bundle, as_json, html)


@app.command()
def recalibrate(
    log: Annotated[
        Path | None, Option(metavar="FILE", help="Your log of the test motion that it last asked for.")
    ] = None,
    restart: Annotated[bool, Option("--restart", help="Abandon the last recalibration; start anew.")] = False,
    accept: Annotated[
        bool, Option("--accept", help="Accept the robot as healthy, as the last recalibration found it.")
    ] = False,
) -> None:
    """Fit your simulator to the robot. From a few test motions (probes), it says which parameters have changed."""
    from softgate.pipelines.commands.recalibrate import recalibrate

    recalibrate(log, restart, accept)


qubo = typer.Typer(
    help="Solve the threshold search with a QUBO solver.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(export.app, name="export")
app.add_typer(qubo, name="qubo")
scene.command("import")(import_recordings)
scene.command()(plan)
app.add_typer(scene, name="scene")
app.add_typer(maintenance.app, name="maintenance")
app.add_typer(twin.app, name="twin")


@qubo.command("export")
def export_qubo(path: Annotated[Path, Argument(metavar="FILE", help="The JSON file to write.")]) -> None:
    """Export the threshold search. It is written as a binary quadratic model in dimod's format."""
    from softgate.pipelines.commands.qubo import export

    export(path)


@qubo.command("read")
def read_qubo(path: Annotated[Path, Argument(metavar="FILE", help="The solver's samples, as JSON.")]) -> None:
    """Read a solver's samples. The best is tried on held-out logs, and shown as a setting for params.yaml."""
    from softgate.pipelines.commands.qubo import read

    read(path)


@app.command()
def ui(
    port: Annotated[int, Option(min=1, max=65535, help="MLflow's port on 127.0.0.1.")] = 5000,
    browser: Annotated[bool, Option(help="Open MLflow in a web browser.")] = True,
) -> None:
    """Open MLflow on this workspace's runs and versions."""
    from softgate.pipelines.commands.ui import ui

    ui(port, browser)


@app.command(hidden=True)
def stage(name: str) -> None:
    """Run one stage, as dvc.yaml does."""
    from softgate.pipelines.scenes.workspace import workspace_at
    from softgate.pipelines.workspace.stage_process import FLOW_VARIABLE, run_stage

    workspace = workspace_at(Path.cwd())
    if name == workspace.first_stage and "DVC_STAGE" in os.environ and FLOW_VARIABLE not in os.environ:
        from softgate.pipelines.versioning.folders import mend_after_repro

        for news in mend_after_repro(workspace):
            print(f"data: {news}", flush=True)
    run_stage(workspace, name)


@app.command(hidden=True)
def merge(base: Path, ours: Path, theirs: Path, path: Path) -> None:
    """Merge one of a workspace's files, as git asks of a merge driver."""
    from softgate.pipelines.commands.paths import workspace_around
    from softgate.pipelines.versioning.merges import merge

    if (workspace := workspace_around(path)) is None:
        raise InputError(f"{path} is not in a Softgate workspace.")
    name = path.absolute().relative_to(workspace.root).as_posix()
    merge(workspace, name, base.absolute(), ours.absolute(), theirs.absolute())


@app.command(hidden=True)
def job(name: str) -> None:
    """Run one of the scheduled jobs of `softgate serve`."""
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
    """Score the candidate on the sealed logs. The flow has already recorded this look."""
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
    """Run a command. It exits 2 on bad input, 130 when interrupted and 1 on any other failure, with one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a column's name need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(_repeat_logs_option(sys.argv[1:] if arguments is None else arguments), prog_name="softgate")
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


def _repeat_logs_option(arguments: Sequence[str]) -> list[str]:
    """An option takes one value, but a shell turns `--logs *.csv` into many: repeat the option for each."""
    repeated: list[str] = []
    listing = False
    for argument in arguments:
        if argument.startswith("-"):
            listing = argument.partition("=")[0] == "--logs"
        elif listing and repeated[-1] != "--logs":
            repeated.append("--logs")
        repeated.append(argument)
    return repeated
