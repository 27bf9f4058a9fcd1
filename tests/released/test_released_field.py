"""What commit 4f6084a wrote in service is read whole: recordings, the journal, notices and a robot's store."""

import json

import numpy as np
import pytest

from softgate.components.degraded.labels import read_sidecar
from softgate.edge import Agent, Gate, Recorder
from softgate.edge.delivery.signatures import Announcement, read_keys
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.serving.alarms import AlarmWatch
from softgate.pipelines.serving.notices import deliver
from softgate.pipelines.workspace.log_reader import read_with_workspace_settings
from softgate.pipelines.workspace.paths import Workspace
from tests.pipelines.webhook import receiving
from tests.released.comparing import assert_whole, stored
from tests.released.playing import WORDS


@pytest.fixture
def was(served):
    return stored(served.parent / "record.json")


def test_a_recording_gives_back_the_rows_and_episodes_that_the_gate_was_given(served):
    (log,) = served.glob("recordings/field/*.csv")
    episodes = read_with_workspace_settings(log, Bundle.load(served / "releases/champion"), None)
    with np.load(served.parent / "given.npz") as given:
        np.testing.assert_allclose([each.sensors for each in episodes], given["sensors"], rtol=1e-12)
        # The gate never hears of an episode's last command.
        np.testing.assert_array_equal([each.commands[:-1] for each in episodes], given["commands"][:, :-1])


def test_the_recordings_replay_as_they_did(served, was, command):
    assert len(was["replayed"]) == 3
    for log, then in was["replayed"].items():
        now = json.loads(command(served, "softgate", "replay", log, "--json"))
        assert (now["cycles"], now["alarm"]) == (then["cycles"], True)
        assert now["modes"] == pytest.approx(then["modes"], abs=0.01)
        assert now["first_alarm_s"] == pytest.approx(then["first_alarm_s"], abs=0.51)  # a block
        assert [now["suspect"][name] for name in WORDS] == [then["suspect"][name] for name in WORDS]


def test_the_alarms_and_the_journal_are_listed_as_they_were(served, was, command):
    then = was["maintenance"]
    assert [each["outcome"] for each in then["alarms"]] == ["replaced", None]
    assert [each["event"] for each in then["journal"]] == ["outcome", "check", "reference"]
    assert_whole(json.loads(command(served, "softgate", "maintenance", "--json")), then)


def test_a_label(served):
    (path,) = served.glob("recordings/alarms/*/log.csv.label.json")
    assert_whole(read_sidecar(path.with_name("log.csv")), stored(path, "format"))


def test_a_recorder_goes_on_from_the_tares_and_the_logs(served):
    folder, gate = served / "recordings", Gate.load(served / "releases/champion")
    tares = stored(folder / "tares.json")["tares"]
    logs = {path: path.read_bytes() for path in folder.rglob("*.csv")}

    with Recorder(gate, folder) as recorder:
        recorder.record(gate.step([50, 50, 0.5, 0.5]))

    *earlier, latest = stored(folder / "tares.json")["tares"]
    assert (len(earlier), earlier, latest["offsets"]) == (2, tares, {})
    assert {path: path.read_bytes() for path in logs} == logs
    assert sorted(path.name[:8] for path in folder.glob("field/*.csv")) == ["00000001", "00000002"]


def test_waiting_notices_are_sent_unchanged_and_their_alarms_are_not_told_again(served, monkeypatch):
    outbox, workspace = served / ".softgate/outbox", Workspace(served)
    waiting = [stored(path) for path in sorted(outbox.iterdir())]
    assert [each["event"] for each in waiting] == ["alarm", "promotion", "failure"]

    with receiving() as hook:
        monkeypatch.setenv("SOFTGATE_WEBHOOK", hook.url)
        AlarmWatch(workspace).look(workspace)
        deliver(workspace)

    assert hook.notices == waiting
    assert not list(outbox.iterdir())


def test_the_announcement(root):
    path = root / "releases/latest.json"
    announcement = Announcement.read(path.read_bytes(), read_keys(root / "releases/key.pub"), path)
    assert_whole(announcement, stored(path)["announcement"])


def test_a_release_passes_its_signature_and_its_vectors(root, command):
    options = ("--key", "releases/key.pub", "--source", "releases", "--allow-provisional")
    command(root, "softgate-edge", "fetch", "store", *options, "--budget-ms", 10_000)
    (fetched,) = root.glob("store/accepted/*/release")
    released, taken = (
        {path.name: path.read_bytes() for path in folder.iterdir()}
        for folder in (root / "releases/champion", fetched)
    )
    assert {"signature.json", "vectors.npz"} < released.keys()
    assert taken == released


def test_a_robot_starts_from_its_store_alone(served, was, command):
    key, (release,) = served / "releases/key.pub", was["store"]["releases"]
    status = command(served.parent, "softgate-edge", "status", "store", "--key", key, "--json")
    assert_whole(json.loads(status), was["store"])
    assert release["ran_last"]

    with Agent(served.parent / "store", key=key, allow_provisional=True) as agent:
        assert agent.gate.digest == release["digest"]
        assert_whole(agent.status.running, {name: release[name] for name in ("model", "version", "verdict")})
