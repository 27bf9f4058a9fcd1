"""`softgate trend` and a fleet's ranking, in workspaces of the bellows robot."""

import json
import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from softgate.edge import Fault, Gate, Recorder
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.field.journal import Outcome, note_down
from softgate.pipelines.trend.refresh import refresh_trend
from softgate.pipelines.workspace.paths import Workspace
from tests.bellows import COMMANDS, SENSORS, bellows_episode
from tests.released.archives import HERE as RELEASED
from tests.remounting import moved, on_a_rig

pytestmark = pytest.mark.slow

LEAK, TICKS = Fault("leak", "a"), 1200


@pytest.fixture
def workspace_of(bellows, tmp_path):
    def make(name, bundle=None):
        workspace = Workspace(tmp_path / name)
        workspace.launcher.parent.mkdir(parents=True)
        workspace.launcher.touch()
        workspace.params.write_text("ingest:\n  sensors: ['p*', 'x*']\n  commands: [a, b]\n")
        (bundle or on_a_rig(bellows)).save(workspace.releases / "champion", b"", {})
        return workspace

    return make


@pytest.fixture
def robot(workspace_of, softgate, monkeypatch):
    monkeypatch.chdir((workspace := workspace_of("robot")).root)
    return workspace


@pytest.fixture
def no_page(monkeypatch):
    """Drawing takes most of the time."""
    for module in ("commands.trend", "trend.refresh"):
        monkeypatch.setattr(f"softgate.pipelines.{module}.write_page", lambda *_: None)


@pytest.fixture
def trend(softgate, no_page):
    return lambda *words: json.loads(softgate("trend", *words, "--json").out)


def table_of(episode, start_s=0.0):
    rows = np.c_[start_s + np.arange(len(episode)) / 10, episode.sensors, episode.commands]
    return pd.DataFrame(rows, columns=["time", *SENSORS, *COMMANDS])


def write(path, episode):
    path.parent.mkdir(parents=True, exist_ok=True)
    table_of(episode).to_parquet(path)
    return path


def write_days(folder, severities, change=lambda day, episode: episode, first=0):
    for day, severity in enumerate(severities, first):
        episode = change(day, bellows_episode(100 + day, TICKS, LEAK, severity))
        write(folder / f"2026-03-{day + 1:02}.parquet", episode)


def flagged(tracks):
    return {
        (each.get("name") or (each["kind"], each["part"])): each["state"]
        for each in tracks
        if each["state"] in ("worsening", "changed")
    }


def marks(found, *kinds):
    return [(each["kind"], each["period"]) for each in found["events"] if each["kind"] in kinds]


def test_a_slow_leak_is_followed_through_a_remounting_to_its_repair(robot, trend):
    truth = 0.03 * (np.arange(12) - 3).clip(0)
    write_days(robot.recordings, truth, lambda day, episode: moved(episode, (0.3 * (day >= 6), 0.0)))
    found = trend()
    leak = found["faults"][0]
    assert (found["verdict"], flagged(found["faults"]), leak["since"]) == (
        "worsening",
        {LEAK: "worsening"},
        4,
    )
    assert [each["value"] for each in leak["points"]] == pytest.approx(truth, abs=0.02, rel=0.2)
    assert leak["time_left"]["low"] < (1 - truth[-1]) / 0.03 < leak["time_left"]["high"]
    assert not any(each["stands_out"] for other in found["faults"][1:] for each in other["points"])
    assert marks(found, "remounting") == [("remounting", 6)]

    write_days(robot.recordings, [0, 0], lambda _, episode: moved(episode, (0.3, 0.0)), first=12)
    found = trend()
    assert (found["verdict"], found["replayed"]) == ("steady", 2)
    assert marks(found, "recovery", "repair") == [("recovery", 12)]
    at = datetime(2026, 3, 12, 18, tzinfo=UTC)
    note_down(robot, Outcome(at=at, alarm="1", outcome="repaired", kind="leak", part="a"))
    assert marks(trend(), "recovery", "repair") == [("repair", 11)]


def test_a_summary_is_kept_by_content_and_gate(robot, trend, workspace_of, bellows):
    write_days(robot.recordings, [0] * 4)
    first = trend()
    shutil.copytree(robot.recordings, robot.root / "copy")
    assert (first["replayed"], trend()) == (4, first | {"replayed": 0})
    assert trend("copy") == first | {"replayed": 0}
    assert trend("recordings", "copy")["periods"] == first["periods"]
    write_days(robot.recordings, [0.3], first=3)
    assert [(found := trend())["replayed"], flagged(found["faults"])] == [1, {LEAK: "changed"}]
    for entry in robot.state.rglob("*.json"):
        entry.write_text('{"summaries": [{')
    assert trend() == found | {"replayed": 4}
    bellows.bundle.save(robot.releases / "champion", b"", {})
    assert trend()["replayed"] == 4


def test_a_gate_that_names_no_wear_follows_its_sensors_by_run(robot, trend, bellows):
    bundle = on_a_rig(bellows)
    replace(bundle, thresholds=replace(bundle.thresholds, claims={})).save(robot.root / "plain", b"", {})
    logs = []
    for run in range(12):
        episode = bellows_episode(100 + run, TICKS)
        episode.sensors[:, 1] += 1.5 * max(run - 4, 0)
        logs.append(write(robot.root / f"run_{run}.parquet", episode))
    found = trend(*sorted(logs), "--bundle", "plain")
    assert [each["label"] for each in found["periods"]] == [each.name for each in logs]
    assert (found["unit"], found["verdict"], found["faults"]) == ("run", "worsening", [])
    assert "no date" in found["notes"][0]
    drift = next(each for each in found["sensors"] if each["name"] == "pb")
    assert (drift["state"], drift["pace"]) == ("worsening", pytest.approx(1.5, rel=0.2))
    assert [each["stands_out"] for each in found["periods"]][::11] == [False, True]


def test_a_pose_that_creeps_is_not_tared_away(robot, trend):
    write_days(
        robot.recordings, [0] * 14, lambda day, episode: moved(episode, (0.004 * max(day - 3, 0),) * 2)
    )
    found = trend()
    drift = next(each for each in found["sensors"] if each["name"] == "xa")
    assert (drift["state"], drift["now"]) == ("worsening", pytest.approx(0.04, rel=0.25))


def test_days_that_cannot_be_judged_and_files_that_cannot_be_read_are_set_aside(robot, trend, softgate):
    write_days(robot.recordings, [0] * 4)
    write(robot.recordings / "2026-03-05.parquet", bellows_episode(1, 40))
    write(
        robot.recordings / "2026-03-06.parquet",
        bellows_episode(2, TICKS, commands=np.full((TICKS, 2), 300.0)),
    )
    whole = write(robot.recordings / "2026-03-07.parquet", bellows_episode(3, TICKS))
    whole.write_bytes(whole.read_bytes()[:999])
    found = trend()
    assert [each["unjudged"] for each in found["periods"]][3:] == [None, "too little work", "unfamiliar work"]
    assert (found["verdict"], found["faults"][0]["points"][4:]) == ("unknown", [None, None])
    assert ["2026-03-07" in each for each in found["left_out"]] == [True]
    assert "damaged" in softgate("trend", whole, status=2).err
    assert "does not exist" in softgate("trend", "nowhere", status=2).err
    assert ".html" in softgate("trend", "--html", whole, status=2).err
    assert trend(robot.recordings / "2026-03-01.parquet")["verdict"] == "unknown"


def test_a_dead_sensor_is_a_change(robot, trend):
    def dying(day, episode):
        episode.sensors[:, 1] *= np.nan if day >= 4 else 1
        return episode

    write_days(robot.recordings, [0] * 6, dying)
    found = trend()
    assert (flagged(found["sensors"]), found["sensors"][0]["since"]) == ({"pb": "changed"}, 4)


def test_days_come_from_a_clock_and_a_run_may_be_several_files(robot, trend):
    evening = datetime(2026, 3, 1, 23, 59, tzinfo=UTC).timestamp()
    runs = [table_of(bellows_episode(day, TICKS), evening + 2 * 86_400 * day) for day in range(2)]
    pd.concat(runs).to_parquet("long.parquet")
    found = trend("long.parquet")
    assert [(each["label"], each["duration_s"]) for each in found["periods"]] == [
        (f"2026-03-0{day}", pytest.approx(60, abs=0.11)) for day in (1, 2, 3, 4)
    ]
    (robot.root / "halves").mkdir()
    for number in range(2):
        table = table_of(bellows_episode(number, TICKS))
        table[["time", *SENSORS]].to_parquet(f"halves/sensors_{number}.parquet")
        table[["time", *COMMANDS]].to_parquet(f"halves/commands_{number}.parquet")
    found = trend("halves")
    assert (len(found["periods"]), found["left_out"]) == (2, [])


def test_a_recorders_alarms_and_tares_are_marked_and_its_text_stays_text(robot, softgate):
    gate, folder = Gate.load("releases/champion"), robot.recordings / "arm"
    episode = moved(bellows_episode(7, 2000), (0.3, -0.2))
    with Recorder(gate, folder) as recorder:
        for tick, (row, command) in enumerate(zip(episode.sensors, episode.last_commands, strict=True)):
            if tick == 400:
                gate.tare(episode.sensors[:400], episode.commands[:400])
            recorder.record(gate.step(row, command))
    (alarm,) = (folder / "alarms").iterdir()
    note_down(robot, Outcome(alarm=alarm.name, outcome="replaced", note="<b>new\x1b[2J"))
    found = json.loads(softgate("trend", "--json").out)
    (day,) = found["periods"]
    assert (day["duration_s"], day["stands_out"], day["unjudged"]) == (pytest.approx(200), False, None)
    assert sorted(each["kind"] for each in found["events"]) == ["alarm", "repair", "tare"]
    page = (robot.reports / "trend.html").read_text()
    assert ("&lt;b&gt;new" in page, "<b>" in page) == (True, False)
    assert {each[:5] for each in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:"}


def test_two_recorders_that_work_on_the_same_days_are_two_robots(robot, trend):
    for name, severity in (("left", 0.0), ("right", 0.3)):
        for day in range(1, 5):
            path = robot.recordings / name / "field" / f"{day:08}_2026-03-0{day}T080000Z.csv"
            write(path, bellows_episode(day, TICKS, LEAK, severity))
    found = trend()
    assert [(each["name"], each["verdict"]) for each in (found, *found["others"])] == [
        ("recordings/right", "changed"),
        ("recordings/left", "steady"),
    ]


def test_a_gate_of_the_first_format_still_shows_its_parts(robot, softgate, no_page):
    write_days(robot.recordings, 0.05 * (np.arange(8) - 2).clip(0))
    said = softgate("trend", "--bundle", RELEASED / "bellows/bundle").out
    assert "It is getting worse.\nA leak in a has grown since 2026-03-04" in said
    assert not len(Bundle.load(RELEASED / "bellows/bundle").thresholds.cells)


def test_a_fleet_is_ranked_by_the_time_that_its_robots_have_left(workspace_of, softgate, no_page):
    paces = {"new": None, "sound": 0.0, "slow": 0.03, "quick": 0.1}
    for name, pace in paces.items():
        workspace = workspace_of(name)
        if pace is not None:
            write_days(workspace.recordings, pace * (np.arange(8) - 2).clip(0))
    rows = [line[1:].split()[:2] for line in softgate("fleet", *paces, "--rank").out.splitlines()[1:]]
    assert rows == [["quick", "worsening"], ["slow", "worsening"], ["sound", "steady"], ["new", "none"]]
    assert refresh_trend(workspace).startswith("It is getting worse. A leak in a")
    assert refresh_trend(Workspace(workspace.root.with_name("new"))).startswith(
        "Not drawn. There are no logs"
    )
