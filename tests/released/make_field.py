"""Makes `field.tar.xz`: what the workspace of `workspace.tar.xz` and its robot write in service.

It must run on commit 4f6084a, as `python -m tests.released.make_field`. See `make.py`.

    robot/recordings/          a recorder's folder: two tares, two alarms and a label
    robot/maintenance.json     each kind of entry
    robot/.softgate/           the webhook's outbox, and the alarms that have been noticed
    store/                     a robot's store, less its copy of the workspace's release
    later/                     moves, a split and looks, as they are after a rollback and a retired seal
    given.npz                  the rows that the recorder's gate was given
    predicted.csv              what the champion's MLflow version made of the leak's log
    record.json                what the commands and the agent said
"""

import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import filecmp
import json
import os
import shutil
import tempfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd

from softgate.components.logs.ledger import PlacedLog, read_ledger, write_ledger
from softgate.components.seal.looks import Look, LookLedger
from softgate.edge import Agent, Fault, Gate, Recorder
from softgate.pipelines.registry.location import local_uri
from softgate.pipelines.registry.moves import History, Move
from softgate.pipelines.serving.alarms import AlarmWatch
from softgate.pipelines.serving.notices import post
from softgate.pipelines.workspace import Workspace
from tests.bellows import bellows_episode, bellows_ramp
from tests.pipelines.terminal import call
from tests.released.archives import pack, unpack
from tests.released.make import LEAK, write_log
from tests.remounting import moved

MEMBERS = (
    *("robot/recordings", "robot/maintenance.json", "robot/.softgate/outbox", "robot/.softgate/alarms.json"),
    *("store", "later", "given.npz", "predicted.csv", "record.json"),
)


def answer(folder, *command):
    return json.loads(call(folder, *command, "--json").stdout)


def record_service(root):
    """Two episodes, each after a re-mounting and a tare, and each with an alarm."""
    gate, given = Gate.load(root / "releases/champion"), []
    shifts = (0.05, -0.02), (-0.03, 0.04)
    with Recorder(gate, root / "recordings", before_s=15, after_s=5) as recorder:
        for seed, (fault, shift) in enumerate(zip((LEAK, Fault("occlusion", "a")), shifts, strict=True), 40):
            gate.acknowledge()
            resting = moved(bellows_episode(seed + 10, 600), shift)
            gate.tare(resting.sensors, resting.commands)
            gate.reset()
            episode = moved(bellows_ramp(seed, fault, span=250, onset=100).episodes[0], shift)
            sensors, commands = episode.sensors.round(4), episode.commands.round(2)
            sensors[20, 0] = np.nan
            for tick, row in enumerate(sensors):
                recorder.record(gate.step(row, commands[tick - 1] if tick else None, 1.5), 1.5)
            given.append((sensors - [gate.offsets.get(name, 0) for name in gate.sensors], commands))
    np.savez(
        root.parent / "given.npz", **dict(zip(("sensors", "commands"), zip(*given, strict=True), strict=True))
    )


def notify(workspace):
    os.environ["SOFTGATE_WEBHOOK"] = "http://127.0.0.1/hook"  # notices wait only if it is set; none is sent
    AlarmWatch(workspace).look(workspace)
    post(workspace, "promotion", "Version 2 waits for a person.", version=2, outcome="challenger")
    post(workspace, "failure", "The disk is full.", job="retrain")
    del os.environ["SOFTGATE_WEBHOOK"]


def maintain(root):
    """The first alarm's part is replaced by a stiffer one, which is accepted."""
    stiffer = bellows_episode(60, 4800, Fault("stiffness", "b"), 0.8)
    log = write_log(root.parent / "after.csv", stiffer)
    for command in (("outcome", "1", "replaced", "--note", "new seal"), ("check", log)):
        print(call(root, "softgate", "maintenance", *command).stdout)
    call(root, "softgate", "maintenance", "accept", log, "--note", "new sleeve")


def fill_store(scratch):
    options = {"key": "robot/releases/key.pub", "source": "robot/releases", "budget_ms": 10_000}
    home = Path.cwd()
    os.chdir(scratch)
    with Agent("store", allow_provisional=True, **options):
        pass
    os.chdir(home)
    status = answer(scratch, "softgate-edge", "status", "store", "--key", options["key"])
    (copy,) = scratch.glob("store/accepted/*/release")
    comparison = filecmp.dircmp(copy, scratch / "robot/releases/champion")
    assert comparison.same_files == comparison.left_list == comparison.right_list
    shutil.rmtree(copy)
    return status


def age(workspace, later):
    """By the release's own writers, since the real events would take three more runs."""
    shutil.copytree(workspace.root / "seal", later.root / "seal")
    history, now = History.load(workspace), datetime.now(UTC).replace(microsecond=0)
    first = history.moves[0].champion
    second = replace(first, version=2, digest="2" * 64, verdict="certified")
    moves = (
        Move("promoted", "mlflow", 2, second, first, "The alias was moved."),
        Move("declined", "mlflow", 3, second, second, "It is refused."),
        Move("rolled_back", "terminal", 1, first, second, "It trips at start-up.", "robin"),
    )
    History((*history.moves, *moves), mirrored=3, mirrored_to="0123456789ab").save(later)

    looks = LookLedger(later.root / "seal", workspace.state / "seal.lock")
    looks.retire(1, now)
    looks.record_look(2, Look(digest=second.digest, at=now, sealed_s=120.5), workspace.settings.seal)
    shutil.rmtree(later.root / "seal/1")

    ledger = read_ledger(workspace.ledger)
    logs = [
        PlacedLog(digest=digit * 64, name=f"data/{name}.csv", spans=((0, 1205, part),))
        for digit, name, part in (
            ("a", "april", "reserve"),
            ("b", "vouched/may", "validation"),
            ("c", "june", "reserve"),
        )
    ]
    write_ledger(ledger.adopting(logs[:1]).rotated(67.1).adopting(logs[1:]), later.ledger)


def predict(workspace, path):
    mlflow.set_tracking_uri(local_uri(workspace))
    model = mlflow.pyfunc.load_model("models:/robot@champion")
    mlflow.set_tracking_uri(None)
    frame = model.predict(pd.read_csv(workspace.data / "leak_2026-03-02.csv"))
    frame.to_csv(path, index=False, float_format="%.4f")


def main(scratch):
    unpack(scratch, "workspace")
    workspace = Workspace(root := scratch / "robot")
    predict(workspace, scratch / "predicted.csv")
    age(workspace, Workspace(scratch / "later"))
    record_service(root)
    logs = [str(path.relative_to(root)) for path in sorted(root.glob("recordings/**/*.csv"))]
    record = {
        "replayed": {log: answer(root, "softgate", "replay", log) for log in logs},
        "store": fill_store(scratch),
    }
    notify(workspace)
    maintain(root)
    record["maintenance"] = answer(root, "softgate", "maintenance")
    (scratch / "record.json").write_text(json.dumps(record, indent=1))
    pack("field", scratch, MEMBERS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="released-", dir="/tmp") as folder:
        main(Path(folder))
