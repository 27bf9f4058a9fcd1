"""`softgate maintenance` in a workspace of the bellows robot, whose gate stands in as its champion."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from dvc.utils.serialize import modify_yaml

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.logs.split.assign import record_placement
from softgate.components.logs.split.ledger import SUBSETS, read_ledger
from softgate.components.logs.store import load_corpus
from softgate.edge import Fault, Gate, Recorder
from softgate.pipelines.field.held_aside import question
from softgate.pipelines.project.screen import screen_new_logs
from softgate.pipelines.sealing.rotation import keep_places_in_use
from softgate.pipelines.stages import ingest, split
from softgate.pipelines.workspace.paths import Workspace
from tests.bellows import COMMANDS, SENSORS, bellows_episode
from tests.remounting import moved, on_a_rig

pytestmark = pytest.mark.slow

LEAK = Fault("leak", "a")


def write(path, episode):
    rows = np.c_[np.arange(len(episode)) / 10, episode.sensors, episode.commands]
    np.savetxt(path, rows, delimiter=",", header=",".join(["time", *SENSORS, *COMMANDS]), comments="")
    return path


@pytest.fixture
def rig(bellows, softgate, tmp_path, monkeypatch, capsys):
    log = write(tmp_path / "first.csv", bellows_episode(0, 3000))
    softgate("init", "robot", "--logs", log, "--sensors", "p*,x*", "--commands", "a,b", "--poses", "x*")
    workspace, bundle = Workspace(tmp_path / "robot"), on_a_rig(bellows)
    bundle.save(workspace.releases / "champion", b"", {})
    monkeypatch.chdir(workspace.root)
    gate = Gate(bundle)

    def serve(episode):
        gate.reset()
        with Recorder(gate, workspace.recordings) as recorder:
            for row, command in zip(episode.sensors, episode.last_commands, strict=True):
                recorder.record(decision := gate.step(row, command))
        return decision

    def parts():
        home = Workspace(workspace.root)
        ingest.run(home)
        record_placement(load_corpus(home.ingested), home.settings.split, home.ledger)
        split.run(home)
        capsys.readouterr()
        return {
            name: {each.source.split("/")[1] for each in load_corpus(home.subset(name)).episodes}
            for name in SUBSETS
        }

    def check(episode):
        return json.loads(
            softgate("maintenance", "check", write(tmp_path / "after.csv", episode), "--json").out
        )

    return SimpleNamespace(workspace=workspace, gate=gate, serve=serve, parts=parts, check=check)


def leaking(seed, fault=LEAK):
    return bellows_episode(seed, 5000, fault, 0.6 * (np.arange(5000) > 2500))


def test_the_whole_story(rig, softgate):
    assert "There are no alarms" in softgate("maintenance").out
    assert rig.serve(leaking(1)).suspect[:2] == LEAK
    assert "OPEN      a leak in a" in softgate("maintenance").out
    assert "holds no alarm '2'" in softgate("maintenance", "outcome", 2, "repaired", status=2).err
    assert (
        "Did you mean leak?"
        in softgate("maintenance", "outcome", 1, "repaired", "--kind", "leek", status=2).err
    )
    assert not rig.workspace.journal.exists()

    softgate("maintenance", "outcome", 1, "false")
    assert [part for part, logs in rig.parts().items() if "false-alarms" in logs] in (["train"], ["sealed"])
    softgate("maintenance", "outcome", 1, "repaired", "--note", "new seal")
    assert set().union(*rig.parts().values()) == {"first.csv"}
    (run,) = load_worn_runs(rig.workspace.labelled)
    assert (run.fault, run.severity) == (LEAK, pytest.approx(0.6, abs=0.2))
    assert run.onset == pytest.approx(2500, abs=200)

    botched = rig.check(moved(bellows_episode(2, 1500, LEAK, 0.4), (0.2, 0.0)))
    assert (botched["answer"], botched["as_in_alarm"]) == ("still faulty", True)
    assert "only right after a check" in softgate("maintenance", "accept", "../after.csv", status=2).err
    mended = moved(bellows_episode(3, 1500), (0.2, 0.0))
    assert rig.check(mended)["answer"] == "restored"
    rig.gate.acknowledge()
    rig.gate.tare(mended.sensors, mended.commands)
    assert rig.serve(moved(bellows_episode(4, 3000), (0.2, 0.0)))[::4] == ("trust", False)
    second = Fault("leak", "b")
    assert rig.serve(moved(leaking(5, second), (0.2, 0.0))).suspect[:2] == second

    listed = json.loads(softgate("maintenance", "--json").out)
    assert [each["outcome"] for each in listed["alarms"]] == ["repaired", None]
    assert [each["event"] for each in listed["journal"]] == ["outcome", "outcome", "check", "check"]


def test_a_log_saved_at_a_lower_rate_is_not_judged_without_a_word(rig, softgate, tmp_path):
    log = write(tmp_path / "thinned.csv", bellows_episode(3, 1500))
    assert "Warning" not in softgate("replay", log).out
    pd.read_csv(log)[::2].to_csv(log, index=False)
    assert "Warning: This log has 5 rows a second" in softgate("replay", log).out
    assert "Record at the full rate" in softgate("maintenance", "check", log, status=2).err


def test_an_outcome_may_name_a_kind_of_the_users_own(rig, softgate):
    rig.serve(leaking(1))
    rig.parts()
    outcome = ("maintenance", "outcome", 1, "repaired", "--kind")
    assert "the gate's own word" in softgate(*outcome, "sensor_fault", status=2).err
    assert "has no part 'c'" in softgate(*outcome, "split seam", "--part", "c", status=2).err
    assert "stays out of data/" in softgate(*outcome, "occlusion").out
    assert "as split seam in b from" in softgate(*outcome, "Split seam", "--part", "B").out
    rig.parts()
    (run,) = load_worn_runs(rig.workspace.labelled)
    assert (run.fault, run.severity) == (Fault("split seam", "b"), None)
    assert json.loads(softgate("maintenance", "--json").out)["journal"][-1]["kind"] == "split seam"


def test_an_accepted_change_starts_a_new_reference_and_loses_no_log(rig, softgate, tmp_path):
    assert rig.check(moved(bellows_episode(6, 3000), gain=-1.0))["answer"] == "changed"
    short = write(tmp_path / "short.csv", bellows_episode(7, 200))
    assert "too little data" in softgate("maintenance", "accept", short, status=2).err
    assert "a place in the split already" in softgate("maintenance", "accept", "../first.csv", status=2).err
    assert set().union(*rig.parts().values()) == {"first.csv"}
    softgate("maintenance", "accept", "../after.csv", "--note", "camera turned round")
    assert list(rig.parts().values()) == [{"after.csv"}, set(), {"after.csv"}]
    assert (rig.workspace.data / "earlier-references/1/first.csv").exists()
    assert "healthy reference 2 (camera turned round)" in softgate("maintenance").out


def test_field_logs_train_or_score_and_never_both(rig, softgate):
    with modify_yaml(rig.workspace.params) as params:
        params["field"]["clear_s"] = 50
    for seed in (10, 11, 12):
        rig.serve(bellows_episode(seed, 1000))
    assert "Added 100 s" in softgate("maintenance", "collect").out
    assert "No new stretch" in softgate("maintenance", "collect").out
    assert "1 of the 3 logs" in softgate("maintenance", "vouch", "recordings/field").out
    shelves = {part: logs - {"first.csv"} for part, logs in rig.parts().items()}
    assert list(shelves.values()) == [{"gate-judged"}, {"vouched"}, {"vouched"}]
    assert load_corpus(rig.workspace.subset("reference")).episodes

    rig.serve(leaking(13))
    assert "have left data/" in softgate("maintenance", "outcome", 1, "replaced").out
    assert "gate-judged" not in rig.parts()["train"]


def test_a_damaged_journal_is_named_and_kept(rig, softgate):
    rig.workspace.journal.write_text('{"format": 1, "entries": [{"event": "check"}]}')
    assert "maintenance.json is damaged at entries.0" in softgate("maintenance", status=2).err


@pytest.mark.parametrize("way", ["add", "add a folder", "vouch", "copy", "dvc repro"])
def test_a_worn_log_is_held_aside_however_it_arrives(rig, softgate, tmp_path, way):
    home = rig.workspace
    (folder := (home.data if way in ("copy", "dvc repro") else tmp_path) / "tuesday").mkdir()
    logs = write(folder / "worn.csv", leaking(1)), write(folder / "sound.csv", bellows_episode(2, 3000))
    if way in ("copy", "dvc repro"):
        ingest.run(home)
        if way == "dvc repro":
            split.run(home)
        said = question(screen_new_logs(home, load_corpus(home.ingested)).held)
        keep_places_in_use(home)
    else:
        words = {
            "add": ("add", *logs),
            "add a folder": ("add", folder),
            "vouch": ("maintenance", "vouch", *logs),
        }
        said = softgate(*words[way]).out
    assert re.findall(r"(\w+).csv is held aside", said) == ["worn"]
    assert "a leak in a" in said
    rig.parts()
    placed = [Path(log.name).name for log in read_ledger(home.ledger).logs]
    assert placed == ["first.csv", "sound.csv"]
    assert len(list(home.data.rglob("worn.csv"))) == 1
    assert "worn.csv is held aside" in softgate("status").out


def test_a_person_says_what_a_held_log_is(rig, softgate, tmp_path):
    def used():
        return "worn.csv" in set().union(*rig.parts().values())

    softgate("add", write(tmp_path / "worn.csv", leaking(1)))
    assert "Name one of data/worn.csv" in softgate("maintenance", "answer", "worn", "first.csv", status=2).err
    softgate("maintenance", "answer", "worn", "data/worn.csv")
    assert not used()
    assert "held aside" not in softgate("status").out
    softgate("maintenance", "answer", "healthy", "worn.csv")
    assert used()


def test_a_held_log_of_a_changed_robot_can_become_the_reference(rig, softgate, tmp_path):
    softgate("add", write(tmp_path / "sleeve.csv", bellows_episode(1, 3000, Fault("stiffness", "a"), 0.6)))
    softgate("maintenance", "answer", "changed", "sleeve.csv")
    softgate("maintenance", "accept", "data/sleeve.csv")
    assert rig.parts()["train"] == {"sleeve.csv"}


def test_a_remounted_robot_is_not_held_aside_and_faint_wear_in_short_logs_is(rig, softgate, tmp_path):
    (folder := tmp_path / "tuesday").mkdir()
    write(folder / "moved.csv", moved(bellows_episode(3, 1500), (0.2, 0.1)))
    assert "held aside" not in softgate("add", folder).out
    whole = bellows_episode(4, 900, LEAK, 0.3)
    logs = [write(tmp_path / f"{start}.csv", whole.cut(start, start + 60)) for start in range(0, 900, 60)]
    assert "of playing it over and over" in softgate("add", *logs).out
