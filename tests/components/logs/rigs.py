"""Small made-up rigs, and their logs on disk."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from softgate.components.logs.ingest.corpus import ingest_logs
from softgate.components.logs.ingest.streams import open_log
from softgate.components.logs.readers.table import holds_numbers
from softgate.components.logs.settings import Hints, IngestSettings

SHARED = Path(__file__).absolute().parents[4] / "shared" / "data"


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/data/{name} is not here")
    return SHARED / name


def rig(seconds, rate_hz=50, seed=0):
    """Two stepped commands and three noisy sensors that lag them. `row` numbers each row, seed included."""
    random, rows = np.random.default_rng(seed), round(seconds * rate_hz)
    hold = max(2, int(rate_hz / 3))
    commands = np.repeat(random.uniform(0, 1, (rows // hold + 1, 2)), hold, axis=0)[:rows]
    lagged = lfilter([0.2], [1, -0.8], commands, axis=0)
    noise = random.normal(0, 0.002, (rows, 3))
    return pd.DataFrame(
        {
            "time": np.arange(rows) / rate_hz,
            "u1": commands[:, 0],
            "u2": commands[:, 1],
            "p1": lagged[:, 0] + noise[:, 0],
            "p2": lagged[:, 1] + noise[:, 1],
            "x": lagged[:, 0] - lagged[:, 1] + noise[:, 2],
            "row": 1 + np.arange(rows) + 1e6 * seed,
        }
    )


def save(folder, **logs):
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in logs.items():
        frame.to_csv(folder / f"{name}.csv", index=False)


def ingest(folder, **settings):
    settings = {"sensors": ["p*", "x"], "commands": ["u*"], **settings}
    return ingest_logs([folder], IngestSettings(**settings), root=folder)


def ingest_frame(folder, frame, **settings):
    save(folder, log=frame)
    return ingest(folder, **settings)


def columns_of(path):
    """Every column of numbers, stream by stream."""
    streams = open_log([path], Hints()).streams
    return {n: each.numbers(n) for each in streams for n in each.names if holds_numbers(each.column(n))}
