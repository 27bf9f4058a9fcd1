"""Trajectories drawn from the gate, beside those that the robot made from the same past and the same commands."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.benchmark.cases import Case, draw_from, freedom_ahead, watch
from softgate.components.logs.episodes import held_values
from softgate.edge.gate import Gate

_STAGES = 4


class Embeddings(NamedTuple):
    """One row for each trajectory."""

    shape: NDArray[np.float64]
    """For each sensor: how far it has moved in each quarter of the trajectory, and its RMS step."""
    latent: NDArray[np.float64]
    """The state of the gate's recurrent network, once it has seen the trajectory."""


def _latent(gate: Gate) -> NDArray[np.float64]:
    machine = gate.engine.machine
    first = len(machine.track.inputs)
    return machine.activity.units[first : first + len(machine.network.state_weights)].astype(np.float64)


def _shape(start: NDArray[np.float64], rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """`rows` (ticks, S) is NaN between readings, and follows the readings `start` (S,)."""
    path = held_values(np.vstack([start, rows])) - start
    stages = [each.mean(axis=0) for each in np.array_split(path[1:], min(_STAGES, len(rows)))]
    steps = np.square(np.diff(path, axis=0)).sum(axis=0) / np.maximum(np.isfinite(rows).sum(axis=0), 1)
    return np.vstack([*stages, np.sqrt(steps)])


def _draw(gate: Gate, case: Case, rng: np.random.Generator) -> NDArray[np.float64]:
    """Each reading is drawn from the gate's forecast and fed back to it, wherever the robot gave one."""
    engine, rows = gate.engine, np.full(case.truth.shape, np.nan)
    for row, command, read in zip(rows, case.plan, np.isfinite(case.truth), strict=True):
        if read.any():
            (mean,), (std,), (covariance,) = gate.forecast(command[None], covariance=True)
            (freedom,), noise = freedom_ahead(gate, 1), rng.standard_normal(len(row))
            row[read] = (mean + draw_from(std, freedom, covariance / np.outer(std, std), noise))[read]
        engine.machine.row[:], engine.machine.command[:] = row, command
        engine.cycle(engine.handle, 0.0)
    return rows


def embed_trajectories(
    gate: Gate, cases: Sequence[Case], rng: np.random.Generator
) -> tuple[Embeddings, Embeddings]:
    """The model's and the robot's."""
    prior, sensors = gate.engine.machine.prior, len(gate.sensors)
    model, real = [], []
    for case in cases:
        watch(gate, case)
        last = gate.engine.machine.track.last
        start = np.where(np.isfinite(last), last, prior.centre[:sensors])
        gate.engine.replay(case.truth, case.plan)
        real.append(((_shape(start, case.truth) / prior.spread[:sensors]).ravel(), _latent(gate)))
        watch(gate, case)
        model.append(
            ((_shape(start, _draw(gate, case, rng)) / prior.spread[:sensors]).ravel(), _latent(gate))
        )
    drawn, seen = (Embeddings(*map(np.array, zip(*each, strict=True))) for each in (model, real))
    return drawn, seen
