from dataclasses import replace

import numpy as np

from softgate.components.augmentation.recorded import load_worn_runs, save_worn_runs
from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.logs.episodes import Episode
from softgate.edge.faults import Fault


def episode(ticks):
    return Episode("log", *np.split(np.random.default_rng(ticks).random((ticks, 3)), [2], axis=1))


def contents(run):
    return replace(run, episodes=()), [(e.sensors.tolist(), e.commands.tolist()) for e in run.episodes]


def test_worn_runs_come_back_as_they_were(tmp_path):
    runs = [
        WornRun((episode(5), episode(7)), Fault("leak", "wrist"), np.int64(6), 40, shape="crack"),
        WornRun((episode(3),), Fault("delay", None), 0, severity=0.5),
    ]
    save_worn_runs(tmp_path / "runs", runs)
    assert list(map(contents, load_worn_runs(tmp_path / "runs"))) == list(map(contents, runs))
    save_worn_runs(tmp_path / "runs", [])
    assert load_worn_runs(tmp_path / "runs") == ()
