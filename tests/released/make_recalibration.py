"""Makes `recalibration.tar.xz`: two recalibrations of the workspace in `workspace.tar.xz`.

It must run on commit 4f6084a, as `python -m tests.released.make_recalibration`. See `make.py`.

    robot/recalibrations/001/    finished, less its report, which nothing reads
    robot/recalibrations/002/    waiting for the log of its first probe
    robot/twin.json              as the first left it
    robot/sim.py, params.yaml    the simulator and its settings
    accepted.json                twin.json after the first was accepted
    sample.npz                   the healthy logs that the first began with, as they were read
    record.json                  for each posterior, its draws and their densities
"""

import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from dvc.utils.serialize import modify_yaml

from softgate.components.logs.store import load_corpus
from tests.pipelines.terminal import call
from tests.released.archives import pack, unpack
from tests.released.posteriors import restored

SIMULATOR = '''"""The bellows robot, and one whose finger b has stiffened."""

import numpy as np
from scipy import signal


def respond(theta, commands, rng):
    pressure = signal.lfilter([0, 0.3], [1, -0.7], commands, axis=0)
    bend = signal.lfilter([0, 0.4], [1, -0.9, 0.3], pressure / 100, axis=0) / theta[:, None]
    pressure = np.broadcast_to(pressure, bend.shape)
    return np.concatenate([rng.normal(pressure, 0.3), rng.normal(bend, 0.004)], axis=2)


def stiffened(commands):
    return respond(np.array([[1.0, 1.5]]), commands, np.random.default_rng(0))[0]
'''
PARAMETERS = {f"stiffness_{part}": {"low": 0.5, "high": 2.0, "unit": "N/m", "part": part} for part in "ab"}
MEMBERS = (
    *("robot/recalibrations", "robot/twin.json", "robot/sim.py", "robot/params.yaml"),
    *("accepted.json", "sample.npz", "record.json"),
)


def recalibrate(root, **settings):
    with modify_yaml(root / "params.yaml") as params:
        params["recalibrate"].update(settings)
    print(call(root, "softgate", "recalibrate").stdout)


def drawn(path):
    experiment = restored(path)
    theta = experiment.sample(20)
    return {"theta": theta.tolist(), "log_prob": experiment.log_prob(theta).tolist()}


def main(scratch):
    unpack(scratch, "workspace")
    root = scratch / "robot"
    (root / "sim.py").write_text(SIMULATOR)
    question = {"simulator": "sim.py:respond", "parameters": PARAMETERS, "simulations": 600, "probe_s": 4}
    recalibrate(root, **question, robot="sim.py:stiffened", max_probes=2, min_gain=0)
    fitted = (root / "twin.json").read_bytes()
    call(root, "softgate", "recalibrate", "--accept")
    shutil.move(root / "twin.json", scratch / "accepted.json")
    (root / "twin.json").write_bytes(fitted)
    recalibrate(root, robot=None)

    episodes = load_corpus(root / "recalibrations/001/healthy_logs").episodes
    np.savez(scratch / "sample.npz", *(np.c_[each.commands, each.sensors] for each in episodes))
    names = [f"recalibrations/{n}/{fit}.json" for n in ("001", "002") for fit in ("healthy", "posterior")]
    (scratch / "record.json").write_text(json.dumps({name: drawn(root / name) for name in names}))
    pack("recalibration", scratch, MEMBERS, lambda member: member.endswith("report.html"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="released-", dir="/tmp") as folder:
        main(Path(folder))
