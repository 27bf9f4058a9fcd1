"""Test vectors: inputs, and the outputs that the gate gave on the machine that released it.

The inputs are sampled from the model itself, so a release contains no logs and nothing from the seal.
"""

import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgate.edge.errors import ReleaseError
from softgate.edge.model.student import Arrays, load_arrays, save_arrays
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate

VECTORS = "vectors.npz"
_FORMAT = 1
TICKS, FORECAST_EVERY, AHEAD = 600, 50, 20
_SHIFT_STDS = 3.0
# Processors round float32 sums differently. The first two are in σ, and the others absolute.
TOLERANCES = {"mean": 2e-3, "std": 2e-3, "confidence": 1e-2, "weight": 2e-2}

Floats = NDArray[np.float64]


def synthetic_inputs(bundle: Bundle, ticks: int = TICKS) -> tuple[Floats, Floats]:
    """(ticks, S) sensors, and the (ticks, C) commands and context before them. The last sixth is surprising."""
    gate, linear, count = Gate(bundle), bundle.model.linear, len(bundle.sensors)
    rng, usual = np.random.default_rng(0), slice(count, count + len(bundle.commands))
    periods = rng.uniform(0.5, 2.0, len(bundle.commands)) * len(linear.error)
    commands = linear.centre[usual] + linear.spread[usual] * np.sin(
        np.pi * np.arange(ticks)[:, None] / periods
    )
    sensors = np.tile(linear.centre[:count], (ticks, 1))
    for tick in range(ticks):
        mean, std = (each[0] for each in gate.forecast(commands[tick, None]))
        noise = rng.normal(size=count) * (_SHIFT_STDS if tick > ticks * 5 / 6 else 1.0)
        drawn = mean + std * noise if tick else sensors[0] + 0.01 * linear.spread[:count] * noise
        sensors[tick] = np.where(tick % linear.interval == 0, drawn, np.nan)
        gate.step(sensors[tick], commands[tick])
    return sensors, commands


def _answers(bundle: Bundle, sensors: Floats, commands: Floats) -> dict[str, Floats]:
    gate, decisions, forecasts = Gate(bundle), [], []
    for tick, (row, command) in enumerate(zip(sensors, commands, strict=True)):
        decisions.append(gate.step(row, command))
        if tick % FORECAST_EVERY == 0:
            forecasts.append(gate.forecast(commands[tick + 1 : tick + 1 + AHEAD]))
    mean, std = np.concatenate(forecasts, axis=1) / bundle.model.linear.spread[: len(bundle.sensors)]
    confidence, weight = np.array([(each.confidence, each.weight) for each in decisions]).T
    return {"mean": mean, "std": std, "confidence": confidence, "weight": weight}


def _recorded(bundle: Bundle) -> Arrays:
    sensors, commands = synthetic_inputs(bundle)
    inputs: Arrays = {"format": np.array(_FORMAT), "sensors": sensors, "commands": commands}
    return {**inputs, **_answers(bundle, sensors, commands)}


def record_vectors(folder: Path) -> None:
    save_arrays(folder / VECTORS, _recorded(Bundle.load(folder)))


def vectors_of(folder: Path, bundle: Bundle) -> Arrays:
    """A release's own, once they have passed here; new ones for a bundle that has none."""
    if not (folder / VECTORS).exists():
        return _recorded(bundle)
    check_vectors(folder, bundle)
    return load_arrays(folder / VECTORS)


def check_vectors(folder: Path, bundle: Bundle) -> None:
    """Does the gate answer here as it did where it was released?"""
    try:
        stored = load_arrays(folder / VECTORS)
        if stored["format"] != _FORMAT:
            raise ReleaseError("The test vectors are of a later format. Upgrade Softgate on the robot.")
        found = _answers(bundle, stored["sensors"], stored["commands"])
        gaps = {name: np.abs(found[name] - stored[name]).max() for name in TOLERANCES}
    except (OSError, EOFError, ValueError, LookupError, zipfile.BadZipFile) as error:
        raise ReleaseError(f"The release has no usable test vectors ({error}).") from error
    for name, gap in gaps.items():
        if not gap <= TOLERANCES[name]:
            raise ReleaseError(
                f"The test vectors come out differently on this device: {name} by {gap:.3g}, where "
                f"{TOLERANCES[name]:g} is allowed. Install the release of Softgate that the workspace has."
            )
