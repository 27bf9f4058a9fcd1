"""`softgate inspect`"""

import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from softgate.components.logs.folders import log_name
from softgate.components.logs.ingest.corpus import ingest_logs
from softgate.components.logs.ingest.inspect import LogSummary, StreamSummary, inspect_log, patterns_for
from softgate.components.logs.readers.table import printable
from softgate.components.logs.settings import HIGHEST_RATE_HZ, LOWEST_RATE_HZ, Hints, SplitSettings
from softgate.components.logs.split.assign import place
from softgate.components.report.terminal import table
from softgate.edge.atomic import atomic_file
from softgate.edge.errors import InputError
from softgate.pipelines.commands.arguments import Columns

_PICTURES = (".png", ".svg", ".pdf")
_HOLES_SHOWN = 3


def inspect(logs: Sequence[Path], columns: Columns, plot: Path | None, as_json: bool) -> None:
    if plot and plot.suffix.lower() not in _PICTURES:  # which also keeps it from replacing a log
        raise InputError(
            f"--plot is {plot}, which is not the name of a picture. End it with .png, .svg or .pdf."
        )
    hints, title = columns.hints(), " + ".join(map(log_name, logs))
    found = inspect_log(logs, hints, *columns.patterns())
    if as_json:
        print(json.dumps(found.to_json(), indent=2, allow_nan=False))
    else:
        heading = f"{title}: {', '.join(found.formats)}"
        print(heading, *_describe(found), *_advise(found, logs, hints), sep="\n")
    if plot:
        from softgate.components.report.log_plot import save_log_plot

        with atomic_file(plot) as scratch:
            save_log_plot(found, title, scratch, plot.suffix.lower()[1:])
        print(f"Wrote {plot}", file=sys.stderr if as_json else sys.stdout)


def _describe(found: LogSummary) -> Iterator[str]:
    for stream in found.streams:
        yield ""
        yield (f"{stream.title}: " if found.streams[1:] else "") + _extent(stream)
        if stream.holes_s:
            longest = sorted(stream.holes_s, key=lambda hole: -hole[1])[:_HOLES_SHOWN]
            yield "Longest holes: " + ", ".join(f"{length:,.2f} s at {at:,.2f} s" for at, length in longest)
        rows = [
            (
                name,
                printable(each.unit) or "-",
                _shown(each.min, ".6g"),
                _shown(each.max, ".6g"),
                f"{each.missing:,}",
                _shown(each.gap_s or None, ".3g"),
                _shown(each.updates_hz, ",.1f"),
            )
            for name, each in stream.channels.items()
        ]
        yield table(rows, ("channel", "unit", "min", "max", "missing", "gap s", "changes/s"), right=5)
    yield ""
    yield from (f"Note: {printable(note)}" for note in found.notes)


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _extent(stream: StreamSummary) -> str:
    pace = "rate unknown (see --time, --rate)"
    if stream.duration_s is not None:
        pace = f"{stream.duration_s:,.{1 if stream.duration_s >= 1 else 4}f} s at {stream.rate_hz:g} Hz"
    time = ", ".join(filter(None, [stream.time or "none", stream.reading]))
    return f"{stream.rows:,} rows, {pace}. Time: {time}. Episodes: {stream.episodes}."


def _advise(found: LogSummary, logs: Sequence[Path], hints: Hints) -> Iterator[str]:
    if found.delay:
        seconds, sensor = found.delay
        yield f"Apparent delay from command to motion: {1000 * seconds:,.0f} ms, seen in {sensor}."
    elif not found.commands:
        yield "No channel's name suggests a command. Give --commands to see the delay from command to motion."
    elif found.main.rate_hz:
        yield "No delay is apparent: the commands are too regular, or explain little of any sensor's motion."
    if not found.sensors:
        return
    if not (rate_hz := hints.rate_hz or found.main.rate_hz):
        yield "To begin, inspect it again with --rate HZ or --time COLUMN, which a workspace needs."
        return
    # Streams that cannot be joined to the main one are left out before the log is given up.
    choices = dict.fromkeys(
        (tuple(n for n in found.sensors if n in names), tuple(n for n in found.commands if n in names))
        for names in (found.channels, found.main.channels)
    )
    refusals = []
    for sensors, commands in (each for each in choices if each[0]):
        columns = Columns(
            patterns_for(sensors, found.names),
            patterns_for(commands, found.names),
            hints.time,
            hints.time_unit,
            min(max(rate_hz, LOWEST_RATE_HZ), HIGHEST_RATE_HZ),
            found.episode,
            hints.decimal,
            hints.series,
        )
        if (refusal := _refusal(logs, columns)) is None:
            paths = [f"./{log}" if str(log)[0] == "-" else str(log) for log in logs]
            yield "To begin, check the channels' roles and the control rate in this line:"
            yield f"  {printable(shlex.join(['softgate', 'init', 'robot', '--logs', *paths, *_options(columns)]))}"
            return
        refusals.append((refusal, columns))
    for refusal, columns in refusals[:1]:
        yield f"This alone cannot start a workspace. {printable(refusal)}"
        yield f"The options for such logs would be: {printable(shlex.join(_options(columns)))}"


def _options(columns: Columns) -> list[str]:
    values = vars(columns) | {"rate": f"{columns.rate:g}"}
    values |= {role: ",".join(values[role]) for role in ("sensors", "commands")}
    pairs = [(f"--{name.replace('_', '-')}", value) for name, value in values.items() if value]
    return [word for pair in pairs for word in (["=".join(pair)] if pair[1].startswith("-") else pair)]


def _refusal(logs: Sequence[Path], columns: Columns) -> str | None:
    """What `softgate init` would say against these logs, found by reading and splitting them as it does."""
    from softgate.pipelines.project.outlook import require_trainable

    try:
        corpus = ingest_logs(logs, columns.settings())
        require_trainable(place(corpus, SplitSettings(), None).subsets["train"], None)
    except InputError as error:
        return str(error)
    return None
