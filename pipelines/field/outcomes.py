"""Finding the alarms that recorders have left, and recording what each turned out to be, which labels its recording."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import TypeAdapter, ValidationError

from softgate.components.augmentation.parts import sample_of
from softgate.components.benchmark.replay import replay
from softgate.components.degraded.labels import sidecar_of, write_sidecar
from softgate.components.degraded.parts import PartNames
from softgate.components.degraded.settings import FileLabel
from softgate.components.logs.folders import FALSE_ALARMS
from softgate.components.logs.readers.table import listing
from softgate.components.logs.store import load_corpus
from softgate.components.wear_kinds import KINDS
from softgate.edge.decision import Suspect
from softgate.edge.errors import InputError
from softgate.edge.faults import SETUP_CHANGED, is_wear
from softgate.edge.recorder.folder import ALARM_RECORD, ALARMS, LOG, RECORD_FORMAT
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate
from softgate.pipelines.field.collection import withdraw_collected
from softgate.pipelines.field.journal import Outcome, note_down, read_journal
from softgate.pipelines.project.add_logs import add_logs
from softgate.pipelines.versioning.folders import track
from softgate.pipelines.workspace.log_reader import read_with_workspace_settings
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import champion_folder

_TRUE_ALARMS = "alarms"
_QUIET = 0.2  # of the evidence that raises the alarm


@dataclass(frozen=True)
class Alarm:
    folder: Path
    at: str
    suspect: Suspect

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def log(self) -> Path:
        return self.folder / LOG


def read_alarm(folder: Path) -> Alarm:
    with RECORD_FORMAT.reading(folder / ALARM_RECORD) as record:
        return Alarm(folder, str(record["at"]), TypeAdapter(Suspect).validate_python(record["suspect"] or {}))


def alarm_folders(recordings: Path) -> list[Path]:
    """The alarms' folders at any depth, sorted by name."""
    return sorted(
        (path.parent for path in recordings.rglob(f"{ALARMS}/*/{ALARM_RECORD}")), key=lambda each: each.name
    )


def find_alarm(recordings: Path, typed: str) -> Alarm:
    """By its number, its name or its folder."""
    if (Path(typed) / ALARM_RECORD).is_file():
        return read_alarm(Path(typed).absolute())
    folders = alarm_folders(recordings)
    found = [each for each in folders if typed == each.name or typed.zfill(8) == each.name[:8]]
    if len(found) > 1:
        raise InputError(f"{typed} could be {listing([str(each) for each in found])}. Give the folder.")
    if not found:
        names = [each.name for each in folders]
        known = f"It has {listing(names)}" if names else "Copy the recorder's folder there"
        raise InputError(f"{recordings} holds no alarm {typed!r}. {known}.")
    return read_alarm(found[0])


class Found(NamedTuple):
    """What the person found, where it differs from what the gate said."""

    kind: str | None = None
    part: str | None = None
    severity: float | None = None


def record_outcome(
    workspace: Workspace,
    alarm: Alarm,
    outcome: Literal["false", "repaired", "replaced"],
    found: Found,
    note: str,
) -> Iterator[str]:
    """Yields what it has done. The caller holds the run's lock. A later outcome replaces an earlier one."""
    read_journal(workspace)  # fails on a damaged journal before anything is changed
    real, suspect = outcome != "false", alarm.suspect
    if not real and any(each is not None for each in found):
        raise InputError("A false alarm has no kind, part or severity. Leave those options out.")
    label = _label(workspace, alarm, found) if real else None
    kind, part = label.fault if label else (suspect.kind, found.part or suspect.part)
    # Without a severity, a recording would contradict the worn copies of a built-in kind. Others have no copies.
    if label and label.severity is None and label.kind in KINDS:
        label = None
    label = label and label.model_copy(update={"onset_s": _onset_s(workspace, alarm)})
    note_down(workspace, Outcome(alarm=alarm.name, outcome=outcome, kind=kind, part=part, note=note))
    yield f"Alarm {alarm.name}: {outcome}."

    sidecar_of(alarm.log).unlink(missing_ok=True)
    if label:
        write_sidecar(alarm.log, label)
    for subfolder in (FALSE_ALARMS, _TRUE_ALARMS):
        if (earlier := workspace.data / subfolder / alarm.name).exists():
            shutil.rmtree(earlier)
            track(workspace, workspace.data)
    if kind == SETUP_CHANGED:
        yield "Its recording is of a robot that needed a tare, and stays out of data/."
        return
    if real and (count := withdraw_collected(workspace)):
        yield f"The wear may be in the stretches that the gate had judged healthy, so all {count} have left data/."
    if real and not label:
        yield "Its recording has no label, and stays out of data/. To label it, repeat this with --kind and --severity."
        return
    place = Path(_TRUE_ALARMS if real else FALSE_ALARMS, alarm.name)
    try:
        added = add_logs(workspace, [alarm.log], place)
    except InputError as error:
        yield f"Its recording stays out of data/: {error}"
        return
    if not added.copies:
        yield f"Its recording is in the workspace already, as {added.known[alarm.log]}. Remove that, and repeat this."
    elif label:
        size = "" if label.severity is None else f" at {label.severity:.0%}"
        yield f"Its recording is in data/{place}, as {label.fault}{size} from {label.onset_s:.0f} s."
    else:
        yield f"Its recording is in data/{place} as healthy. It will be learned from, or sealed."


def _label(workspace: Workspace, alarm: Alarm, found: Found) -> FileLabel | None:
    """The recording's label. The gate's estimate of the severity is used only for the fault that the gate named."""
    suspect = alarm.suspect
    kind, part = (suspect.kind, suspect.part) if is_wear(suspect.kind) else (None, None)
    if not (kind := found.kind or kind):
        return None
    part = _known_part(workspace, found.part) if found.part else part
    try:
        label = FileLabel(files=alarm.log.name, kind=kind, part=part, severity=found.severity)
    except ValidationError as error:
        raise InputError(f"{error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
    if found.severity is None and suspect.severity and label.fault == (suspect.kind, suspect.part):
        return label.model_copy(update={"severity": suspect.severity})
    return label


def _known_part(workspace: Workspace, part: str) -> str:
    wear = workspace.settings.wear
    if workspace.ingested.exists():
        corpus = sample_of(load_corpus(workspace.ingested))
        names = PartNames(wear, corpus.steered, corpus.episodes)
    else:  # the split will check what the settings alone cannot
        names = PartNames(wear, (), ())
    if (known := names.known(part)) is None:
        raise InputError(f"The robot has no part {part!r}. {names.choices}.")
    return known


def _onset_s(workspace: Workspace, alarm: Alarm) -> float:
    """When the evidence last was low, before it raised the alarm."""
    if not champion_folder(workspace).exists():
        return 0.0
    bundle = Bundle.load(champion_folder(workspace))
    seen = replay(Gate(bundle), read_with_workspace_settings(alarm.log, bundle, workspace))
    quiet = np.flatnonzero(seen.evidence[: seen.alarm.argmax()] < _QUIET)
    return round(float(quiet[-1]) / bundle.rate_hz, 1) if len(quiet) else 0.0
