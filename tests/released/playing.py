"""Playing stored rows through the public gate. The same code made the record and checks it."""

import lzma
import tempfile
from pathlib import Path

import numpy as np

from softgate.edge import Fault, Gate

HERE = Path(__file__).parent
WORDS = ("kind", "part", "validated_on", "time_left_validated_on", "symptom")
FIGURES = ("severity", "time_left")
_FORECAST_EVERY, _AHEAD, _SEVERITY = 300, 20, 0.6


def gate_for(robot, state=None):
    gate = Gate.load(HERE / robot / "bundle")
    if state:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "state.json")
            path.write_bytes(lzma.decompress((HERE / robot / "states" / f"{state}.json.xz").read_bytes()))
            assert gate.restore_state(path) is True
    return gate


def play(gate, sensors, commands, faults=()):
    """Row k's commands came after its readings. Forecasts are for the healthy robot, then for each of `faults`."""
    decisions, forecasts = [], []
    wears = [None, *({Fault(*fault): _SEVERITY} for fault in faults)]
    for tick, row in enumerate(sensors):
        decisions.append(gate.step(row, commands[tick - 1] if tick else None))
        if tick % _FORECAST_EVERY == _FORECAST_EVERY // 2:
            forecasts.append([gate.forecast(commands[tick : tick + _AHEAD], wear=wear) for wear in wears])
    mean, std = np.moveaxis(np.array(forecasts), 2, 0)
    return {**_columns(decisions), "mean": mean, "std": std}


def _columns(decisions):
    """Only the fields that the release had. What is not known is "" or NaN."""

    def suspected(name):
        return [each.suspect and getattr(each.suspect, name) for each in decisions]

    fields = ("mode", "reason", "weight", "confidence", "alarm")
    return {
        **{name: np.array([getattr(each, name) for each in decisions]) for name in fields},
        **{name: np.array([each or "" for each in suspected(name)]) for name in WORDS},
        **{name: np.array(suspected(name), float) for name in FIGURES},
        "time_left_interval": np.array(
            [each or (None, None) for each in suspected("time_left_interval")], float
        ),
    }
