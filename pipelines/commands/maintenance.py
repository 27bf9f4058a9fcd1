"""`softgate maintenance`"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from softgate.components.field.repair import Faintest, Finding, Repair, check_repair
from softgate.components.field.stretches import holds_alarm
from softgate.components.logs.folders import VOUCHED, find_logs, log_name
from softgate.components.report import suspects
from softgate.edge.errors import InputError
from softgate.edge.faults import SENSOR_FAULT, SETUP_CHANGED, Fault, is_wear
from softgate.edge.recorder.folder import LOG
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.augmenter import augmenter_of
from softgate.pipelines.commands.arguments import choose_bundle, read_log, sparseness
from softgate.pipelines.commands.paths import current_workspace, shown
from softgate.pipelines.field import collection
from softgate.pipelines.field.held_aside import Answer, question, record_answer
from softgate.pipelines.field.journal import Checked, Entry, Outcome, Reference, note_down, read_journal
from softgate.pipelines.field.outcomes import Found, alarm_folders, find_alarm, read_alarm, record_outcome
from softgate.pipelines.field.reference import accept_change
from softgate.pipelines.project.add_logs import add_logs
from softgate.pipelines.workspace.log_reader import read_with_workspace_settings
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import champion_folder
from softgate.pipelines.workspace.run_lock import only_run

_NEXT = {
    "restored": "On the robot, call gate.acknowledge(){tare}.",
    "still faulty": "Keep the robot out of service, and check again after more work on it.",
    "changed": "If the robot is fit for work, accept it as the healthy one: `softgate maintenance accept LOG...`.",
}
_AFTER_ANSWER = {
    "healthy": "`softgate run` uses it as any other log.",
    "worn": "No model learns from it, and each new gate must detect it too. To teach that wear, label it as degraded.",
    "changed": "Give logs of the changed robot, as many as for a new one, to `softgate maintenance accept LOG...`.",
}


def _plain(text: str) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in text)


def list_alarms(as_json: bool) -> None:
    workspace = current_workspace(announced=not as_json)
    journal = read_journal(workspace)
    outcomes = {each.alarm: each for each in journal if isinstance(each, Outcome)}
    alarms: list[dict[str, Any]] = []
    lines = []
    for folder in alarm_folders(workspace.recordings):
        try:
            alarm = read_alarm(folder)
        except InputError as error:
            lines.append(str(error))
            continue
        outcome = outcomes[alarm.name].outcome if alarm.name in outcomes else None
        alarms.append(
            {"name": alarm.name, "at": alarm.at, "suspect": alarm.suspect._asdict(), "outcome": outcome}
        )
        lines.append(
            f"{alarm.name[:8].lstrip('0'):>5}  {alarm.at}  {outcome or 'OPEN':<9} {suspects.name(alarm.suspect)}"
        )
    if as_json:
        entries = [each.model_dump(mode="json") for each in journal]
        print(json.dumps({"alarms": alarms, "journal": entries}, indent=2))
        return
    none = f"There are no alarms in {shown(workspace.recordings)}/. Copy your robots' Recorder folders there."
    lines = ["Alarms", *lines] if lines else [none]
    if journal:
        lines += ["Journal", *(f"  {each.at:%Y-%m-%d %H:%M}  {_describe(each)}" for each in journal)]
    if any(each["outcome"] is None for each in alarms):
        lines.append("Close one with `softgate maintenance outcome NUMBER false|repaired|replaced`.")
    print(*map(_plain, lines), sep="\n")


def _describe(entry: Entry) -> str:
    if isinstance(entry, Checked):
        return f"check of {entry.log}: {entry.answer}. {entry.finding}"
    note = f" ({entry.note})" if entry.note else ""
    if isinstance(entry, Reference):
        return f"changed robot accepted as healthy reference {entry.number}{note}"
    return f"alarm {entry.alarm}: {entry.outcome}{note}"


def outcome(typed: str, outcome: Literal["false", "repaired", "replaced"], found: Found, note: str) -> None:
    workspace = current_workspace()
    alarm = find_alarm(workspace.recordings, typed)
    with only_run(workspace):
        for line in record_outcome(workspace, alarm, outcome, found, note):
            print(line, flush=True)
    if outcome == "false":
        print("On the robot, call gate.acknowledge().")
    else:
        print("Next, record two minutes of its ordinary work, and type `softgate maintenance check LOG`.")


def check(log: Path, bundle: Path | None, time: str | None, episode: str | None, as_json: bool) -> None:
    workspace, chosen = current_workspace(announced=not as_json), choose_bundle(bundle)
    repair, episodes = _under_repair(workspace, chosen.bundle), read_log(log, chosen, time, episode)
    if doubt := sparseness(episodes, chosen.bundle):
        raise InputError(doubt)
    commands = {name: part.command for name, part in workspace.settings.wear.parts.items()}
    augmenter = augmenter_of(workspace) if repair.fault and workspace.subset("train").exists() else None
    found = check_repair(chosen.bundle, episodes, repair, commands, augmenter)
    with only_run(workspace):
        entry = Checked(
            log=log_name(log), digest=chosen.bundle.digest, answer=found.answer, finding=_finding(found)
        )
        note_down(workspace, entry)
    if as_json:
        records = {"suspect": found.suspect, "faintest": found.faintest}
        print(json.dumps(found._asdict() | {k: v and v._asdict() for k, v in records.items()}, indent=2))
        return
    print(f"Using {chosen}\n{found.answer.capitalize()}. {entry.finding}")
    print(_NEXT[found.answer].format(tare=", and tare it if it was re-mounted" if found.offsets else ""))


def _under_repair(workspace: Workspace, bundle: Bundle) -> Repair:
    """The latest true alarm since the robot was last found healthy."""
    standing: dict[str, Outcome] = {}
    for entry in read_journal(workspace):
        if isinstance(entry, Outcome):
            standing.pop(entry.alarm, None)
            if entry.outcome != "false":
                standing[entry.alarm] = entry
        elif isinstance(entry, Reference) or entry.answer == "restored":
            standing.clear()
    if not standing:
        return Repair(None)
    last = list(standing.values())[-1]
    fault = Fault(last.kind, last.part) if last.kind and is_wear(last.kind) else None
    logs = [each / LOG for each in alarm_folders(workspace.recordings) if each.name == last.alarm]
    comparable = logs and last.kind not in (SETUP_CHANGED, SENSOR_FAULT)
    recording = read_with_workspace_settings(logs[0], bundle, workspace) if comparable else ()
    return Repair(fault, last.outcome == "replaced", recording)


def _could_show(faintest: Faintest) -> str:
    what = (
        "the repaired fault at {:.0%} of its limit"
        if faintest.of == "fault"
        else "a loss of {:.0%} in every sensor's gain"
    )
    return f"This log would have revealed {what.format(faintest.size)}. A smaller change could go unnoticed."


def _finding(found: Finding) -> str:
    if found.suspect is None:
        reached = f"The evidence of wear reached {found.evidence:.0%} of what would raise the alarm."
        return f"{reached} {_could_show(found.faintest)}" if found.faintest else reached
    size = f", at {abs(found.suspect.severity):.0%} of its limit" if found.suspect.severity else ""
    same = " It looks as it did in the alarm." if found.as_in_alarm else ""
    return f"The gate finds: {suspects.name(found.suspect)}{size}.{same}"


def accept(logs: Sequence[Path], note: str) -> None:
    workspace = current_workspace()
    with only_run(workspace):
        entry = accept_change(workspace, logs, note)
    print(
        f"These logs now define the healthy robot (reference {entry.number}). "
        f"The earlier logs are in data/earlier-references/{entry.number - 1}.\n"
        "`softgate run` trains on the new ones. Once the robot has that gate, tare it and call gate.acknowledge()."
    )


def vouch(logs: Sequence[Path]) -> None:
    workspace = current_workspace()
    with only_run(workspace):
        files = find_logs(logs)
        taken = collection.collected_logs(workspace)
        fresh = [file for file in files if file.stem not in taken]
        if not fresh:
            raise InputError(
                "These logs were collected for training, so they cannot test a gate. Vouch for others."
            )
        added = add_logs(workspace, fresh, Path(VOUCHED))
    if left := len(files) - len(added.copies):
        print(f"Left out, as they are trained on or in data/ already: {left} of the {len(files)} logs.")
    if alarmed := sum(map(holds_alarm, added.copies)):
        print(f"Logs with an alarm: {alarmed}. Those alarms count as false, unless the log is held aside.")
    if added.copies:
        print(f"Added {added.duration_s:,.0f} s to data/{VOUCHED}. `softgate run` scores the gate on them.")
    for note in added.notes:
        print(f"  Note: {note}")
    if added.held:
        print(question(added.held))


def answer(answer: Answer, logs: Sequence[Path]) -> None:
    workspace = current_workspace()
    with only_run(workspace):
        for log in record_answer(workspace, logs, answer):
            print(f"{log.name}: {answer}.")
            if answer == "changed":
                digest = Bundle.load(champion_folder(workspace)).digest
                note_down(workspace, Checked(log=log.name, digest=digest, answer=answer, finding=log.finding))
    print(_AFTER_ANSWER[answer])


def collect() -> None:
    workspace = current_workspace()
    with only_run(workspace):
        print(collection.collect(workspace))
