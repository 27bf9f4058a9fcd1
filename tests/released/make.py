"""Makes the data in this folder. It must run on commit 4f6084a, the release that the data stands for.

Copy this folder into a checkout of that commit, and there type `python -m tests.released.make [PART...]`, where a
part is `bellows`, `uncommanded` or `workspace`. Never make the data again to get a test to pass: users hold such files.

    ROBOT/bundle/       a bundle, with a release's test vectors
    ROBOT/states/       saved gate states, compressed
    ROBOT/rows/         sensors and commands
    ROBOT/decided/      for each case, what the gate made of its rows
    bellows/native/     a gate.bin, and the state that C saved 1,201 rows into the leak. These are from their own
                        first release, and this script does not make them.
    ROBOT/record.json   the digest, the channels, and each case's rows, first tick and state
    workspace.tar.xz    a workspace after its first run. Its signing key was made for it, and guards nothing.
    workspace.json      its champion's digest, and what `softgate replay` said of two of its logs

The other archives are made by the `make_*.py` beside this file, each of which says what its archive holds.
"""

import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import json
import lzma
import shutil
import sys
import tempfile
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from dvc.utils.serialize import modify_yaml

from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.augmentation.settings import WearSettings
from softgate.components.dynamics.coverage import with_coverage
from softgate.components.dynamics.export import export
from softgate.edge import Fault
from softgate.edge.bundle import Bundle
from softgate.edge.delivery.vectors import record_vectors
from tests.bellows import COMMANDS, RATE_HZ, SENSORS, bellows_corpus, bellows_episode, bellows_ramp
from tests.pipelines.terminal import call
from tests.released.archives import forget_installation, pack
from tests.released.playing import HERE, gate_for, play
from tests.remounting import moved
from tests.rigs import SENTINEL, spring_corpus, spring_episode
from tests.training import teach_wear, train

LEAK = Fault("leak", "b")
LEFT_OUT = (
    *("artifacts/*", "reports", ".dvc/tmp", ".softgate/logs", ".softgate/prefect"),
    *(".softgate/code", ".softgate/linked", ".softgate/python"),  # these name the installation
)
# But `softgate status` reads the length of the seal here.
KEPT = ("artifacts/split", "artifacts/split/stock.json")


class Robot:
    """Writes one robot's folder."""

    def __init__(self, name, bundle, calibration):
        self.name, self.folder, self.cases = name, HERE / name, {}
        self.block = int(bundle.thresholds.wear.block)
        shutil.rmtree(self.folder, ignore_errors=True)
        for each in ("states", "rows", "decided"):
            (self.folder / each).mkdir(parents=True)
        bundle.save(self.folder / "bundle", export(bundle.model, calibration)[0], {"softgate": "0.1.0"})
        record_vectors(self.folder / "bundle")

    def add(self, name, episode, faults=()):
        rows = {"sensors": episode.sensors.round(4), "commands": episode.commands}
        _save(self.folder / "rows" / name, rows)
        self._decide(name, name, 0, None, faults)

    def add_restart(self, state, rows, tick, tare=False):
        """Save the state at `tick`, after stepping or taring on the rows before it, and go on in a new gate."""
        gate, (sensors, commands) = gate_for(self.name), self._rows(rows, slice(tick))
        if tare:
            gate.tare(sensors, commands)
        else:
            play(gate, sensors, commands)
        gate.save_state(path := self.folder / "states" / f"{state}.json")
        path.with_suffix(".json.xz").write_bytes(lzma.compress(path.read_bytes()))
        path.unlink()
        self._decide(f"restored_{state}", rows, tick, state, ())

    def finish(self):
        gate = gate_for(self.name)
        names = ("digest", "sensors", "commands", "context", "poses", "rate_hz", "faults")
        record = {"gate": {name: getattr(gate, name) for name in names}, "block": self.block}
        (self.folder / "record.json").write_text(json.dumps({**record, "cases": self.cases}, indent=1) + "\n")

    def _rows(self, name, ticks):
        with np.load(self.folder / "rows" / f"{name}.npz") as rows:
            return rows["sensors"][ticks], rows["commands"][ticks]

    def _decide(self, case, rows, start, state, faults):
        gate = gate_for(self.name, state)
        self.cases[case] = {"rows": rows, "start": start, "state": state, "offsets": gate.offsets}
        self.cases[case]["what_if"] = faults
        decided = play(gate, *self._rows(rows, slice(start, None)), faults)
        decided |= {name: decided[name].astype(np.float16) for name in ("weight", "confidence")}
        _save(self.folder / "decided" / case, decided)


def _save(path, arrays):
    narrow = {name: each.astype(np.float32) for name, each in arrays.items() if each.dtype == np.float64}
    np.savez_compressed(path, **arrays | narrow)


def bellows(scratch):
    training = replace(bellows_corpus(range(4), 5000), poses=("xa", "xb"))
    calibration = bellows_corpus([10, 11], 6000)
    model = with_coverage(train(training, calibration, steps=300)[1].model, training)
    augmenter = make_augmenter(training, WearSettings())
    bundle = teach_wear(model, augmenter, training, calibration, scratch / "copies")
    robot = Robot("bellows", bundle, calibration)

    frozen, jumping, commands = (
        bellows_episode(75, 900),
        bellows_episode(76, 900),
        bellows_episode(30, 900).commands,
    )
    frozen.sensors[300:, 3] = frozen.sensors[300, 3]
    jumping.sensors[300::37, 0] += 0.8 * jumping.sensors[:, 0].std()
    commands[300:600] += np.linspace(0, 120, 300)[:, None]
    robot.add("healthy", bellows_episode(70, 1500), bundle.model.faults)
    robot.add("leak", bellows_ramp(71, LEAK).episodes[0].cut(0, 1800))
    robot.add("remounted", moved(bellows_episode(20, 1500), (0.4, -0.1)))
    robot.add("frozen", frozen)
    robot.add("jumping", jumping)
    robot.add("unfamiliar", bellows_episode(30, 900, commands=commands))
    alarm = int(np.load(robot.folder / "decided/leak.npz")["alarm"].argmax())
    robot.add_restart("building", "leak", alarm - 23)
    robot.add_restart("latched", "leak", 1201)
    robot.add_restart("tared", "remounted", 600, tare=True)
    robot.finish()


def uncommanded(_):
    def blind(episode):
        return replace(episode, commands=episode.commands[:, :0])

    training, calibration = (
        replace(each, commands=(), episodes=tuple(map(blind, each.episodes)))
        for each in (spring_corpus(range(4), 3000), spring_corpus([10], 6000))
    )
    bundle = train(training, calibration, steps=100)[1]
    robot = Robot(
        "uncommanded", Bundle(with_coverage(bundle.model, training), bundle.thresholds), calibration
    )

    healthy, changed = blind(spring_episode(20, 900)), blind(spring_episode(21, 1500))
    healthy.sensors[400:450, 2] = SENTINEL
    changed.sensors[300:] = spring_episode(21, 1500, gain=2).sensors[300:]
    robot.add("healthy", healthy)
    robot.add("changed", changed)
    robot.finish()


def workspace(scratch):
    root, logs = scratch / "robot", scratch / "logs"
    for seed, (day, offsets) in enumerate([("2026-03-02", (0, 0))] * 2 + [("2026-03-09", (0.05, -0.02))]):
        write_log(logs / day / f"run_{seed}.csv", moved(bellows_episode(seed, 2400), offsets))
    leak = write_log(scratch / "leak_2026-03-02.csv", bellows_ramp(5, LEAK, span=900).episodes[0])
    columns = ("--sensors", "p*,x*", "--commands", "a,b", "--poses", "x*")
    call(scratch, "softgate", "init", root.name, "--logs", *sorted(logs.iterdir()), *columns)
    with modify_yaml(root / "params.yaml") as params:
        params["degraded"]["runs"] = [
            {"files": "leak_*.csv", "kind": "leak", "part": "b", "onset_s": 30, "limit_s": 120}
        ]
        params["model"].update(hidden=8, width=8)
        params["teacher"].update(steps=40, batch_ticks=1024)
        params["student"].update(steps=10, batch_ticks=1024)
        params["augment"]["copies"] = 100
        params["condition"]["steps"] = 400
        params["seal"]["max_days"] = 36_500  # or the tests would begin to fail when the seal retires
        params["search"]["evaluations"] = 20
        params["benchmark"].update(forecasts=50, draws=16, latency_cycles=1000)
    call(root, "softgate", "add", leak)
    print(said := call(root, "softgate", "run").stdout)
    assert "\nPromoted: robot version 1" in said
    replayed = {
        log: json.loads(call(root, "softgate", "replay", f"data/{log}", "--json").stdout)
        for log in ("2026-03-02/run_0.csv", leak.name)
    }
    digest = json.loads((root / "releases/champion/manifest.json").read_text())["digest"]
    block = json.loads((root / "releases/champion/thresholds.json").read_text())["wear"]["block"]
    record = {"digest": digest, "block_s": block / RATE_HZ, "replayed": replayed}
    (HERE / "workspace.json").write_text(json.dumps(record, indent=1) + "\n")
    _pack(root)


def write_log(path, episode):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = np.c_[np.arange(len(episode)) / RATE_HZ, episode.commands, episode.sensors]
    header = ",".join(("time", *COMMANDS, *SENSORS))
    np.savetxt(path, rows, ["%.1f"] + ["%.2f"] * 4 + ["%.4f"] * 2, ",", header=header, comments="")
    return path


def _pack(root):
    def left_out(member):
        name = member.removeprefix(f"{root.name}/")
        return name not in KEPT and any(fnmatch(name, pattern) for pattern in LEFT_OUT)

    forget_installation(root)
    pack("workspace", root.parent, [root.name], left_out)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (bellows, uncommanded, workspace)}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory(prefix="released-", dir="/tmp") as folder:
            parts[part](Path(folder))
