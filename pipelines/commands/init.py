"""`softgate init`"""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from softgate.components.logs.episodes import Corpus
from softgate.components.logs.settings import IngestSettings
from softgate.edge.errors import InputError

_DEMO_HOURS = 1 / 3


@dataclass(frozen=True)
class Columns:
    """The options that describe a user's logs, as they were typed."""

    sensors: Sequence[str]
    commands: Sequence[str]
    time: str | None
    time_unit: str | None
    rate: float | None
    episode: str | None
    sentinels: Sequence[str]


def init(folder: Path, demo: bool, hours: float | None, logs: Sequence[Path], columns: Columns) -> None:
    if demo:
        _check_demo(hours, logs, columns)
        from softgate.pipelines.project.creating import create_demo

        _announce(folder, create_demo(folder, hours or _DEMO_HOURS), "simulated logs")
        return
    if not logs:
        raise InputError("Say where the data comes from: --logs PATH... --sensors 'x*,y*', or --demo.")
    if hours is not None:
        raise InputError("--hours sets the length of the demo's logs. Leave it out with --logs.")
    ingest = _ingest_settings(columns)
    from softgate.pipelines.project.creating import create_from_logs

    _announce(folder, create_from_logs(folder, logs, ingest), "logs")


def _check_demo(hours: float | None, logs: Sequence[Path], columns: Columns) -> None:
    if logs or any(value not in (None, []) for value in vars(columns).values()):
        raise InputError("--demo makes its own logs. Leave out either it, or --logs and the column options.")
    if hours is not None and not 0 < hours < math.inf:
        raise InputError(f"--hours is {hours:g}, but it should be a positive number, such as 0.5.")


def _ingest_settings(columns: Columns) -> IngestSettings:
    if not _patterns(columns.sensors):
        raise InputError(
            "--sensors is missing. Name the sensor columns, as in --sensors 'x*,y*': "
            "`softgate inspect LOG` lists them."
        )
    values = {
        "sensors": _patterns(columns.sensors),
        "commands": _patterns(columns.commands),
        "time": columns.time,
        "time_unit": columns.time_unit,
        "rate_hz": columns.rate,
        "episode": columns.episode,
        "sentinels": _patterns(columns.sentinels),
    }
    try:
        return IngestSettings.model_validate(values)
    except ValidationError as failure:
        error = failure.errors()[0]
        key = str(error["loc"][0])
        option = {"rate_hz": "rate", "sentinels": "sentinel"}.get(key, key).replace("_", "-")
        rule = error["msg"].partition(" ")[2].partition(", unable to parse")[0]
        raise InputError(f"--{option} is {error['input']!r}, but it {rule}. Correct it.") from None


def _patterns(options: Sequence[str]) -> list[str]:
    return [part.strip() for option in options for part in option.split(",") if part.strip()]


def _announce(folder: Path, corpus: Corpus, source: str) -> None:
    print(
        f"Made the workspace {folder} from {corpus.duration_s:,.0f} s of {source} at {corpus.rate_hz:g} Hz."
    )
    print(f"  Episodes: {len(corpus.episodes)}")
    for kind, names in (("Sensors: ", corpus.sensors), ("Commands:", corpus.commands)):
        more = f" and {len(names) - 16} more" if len(names) > 16 else ""
        print(f"  {kind} {', '.join(names[:16]) or 'none'}{more}")
    for note in corpus.notes:
        print(f"  Note: {note}")
    step = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    print(f"The settings are in {folder / 'params.yaml'}. Next:\n  {step}softgate run")
