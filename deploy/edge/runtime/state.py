"""The wear evidence, the temperature, the tare and the alarm on disk, so that a restart does not forget them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.edge.atomic import atomic_file
from softgate.edge.decision import Suspect
from softgate.edge.errors import InputError
from softgate.edge.json_file import JsonFormat
from softgate.edge.model.tare import Tare
from softgate.edge.monitor.alarm import CARRIED, CAUSE, QUIET
from softgate.edge.monitor.fault_cusum import BINS
from softgate.edge.monitor.sensor_faults import SYMPTOMS
from softgate.edge.runtime import packed_state
from softgate.edge.runtime.engine import Engine
from softgate.edge.runtime.migration import state_from_format_1

FORMAT = JsonFormat(2, "It should be a saved gate state. Delete it to start afresh.")
_FINDING = "progress.finding"


def _alarm_and_tare(engine: Engine, digest: str | None) -> dict[str, Any]:
    suspect, model = engine.suspect(), engine.bundle.model
    state = {"digest": digest, "alarm": suspect and suspect._asdict()}
    return state | engine.tare.by_name(model) | {"zero": model.zero}


def save_state(path: Path, engine: Engine, digest: str) -> None:
    evidence = {name: array.tolist() for name, array in engine.memory.items()}
    evidence[_FINDING] = [None if math.isnan(each) else each for each in evidence[_FINDING]]
    FORMAT.write(path, _alarm_and_tare(engine, digest) | {"evidence": evidence})


def save_packed_state(path: Path, engine: Engine, digest: str) -> None:
    with atomic_file(path) as scratch:
        scratch.write_bytes(packed_state.pack(_alarm_and_tare(engine, digest), engine.memory))


def save_alarm_and_tare(path: Path, engine: Engine) -> None:
    """Save a state without evidence or a digest. It is small, and can be saved while another thread steps the gate."""
    FORMAT.write(path, _alarm_and_tare(engine, None) | {"evidence": {}})


def _read_memory(stored: dict[str, Any], engine: Engine) -> dict[str, NDArray[Any]]:
    """The kernels check no bounds, so whatever they index with is checked here."""
    memory = {}
    for name, now in engine.memory.items():
        values = np.array(stored[name], now.dtype)
        if values.size == now.size == 0:
            values = now
        if values.shape != now.shape or (name != _FINDING and not np.isfinite(values).all()):
            raise ValueError(f"{name} does not fit the bundle")
        memory[name] = values
    ranges = {
        "progress.ticks": engine.machine.monitor.wear.block,
        "suspicion.used": BINS,
        "watch.symptom": len(SYMPTOMS) - 1,
    }
    for name, most in ranges.items():
        if memory[name].min() < 0 or memory[name].max() > most:
            raise ValueError(f"{name} is out of range")
    if memory[_FINDING][CAUSE] not in (QUIET, CARRIED):
        engine.naming.suspect(memory[_FINDING].tolist())
    return memory


def _read_suspect(stored: dict[str, Any], path: Path, engine: Engine) -> Suspect:
    suspect = Suspect(**stored)
    if suspect.part not in (None, *engine.naming.sensors, *(fault.part for fault in engine.naming.faults)):
        raise InputError(
            f"{path} holds an alarm on {suspect.part!r}, which this gate does not watch. "
            "Deal with that alarm, then delete the file."
        )
    return Suspect._make(tuple(each) if isinstance(each, list) else each for each in suspect)


@contextmanager
def _reading(path: Path, engine: Engine) -> Iterator[dict[str, Any]]:
    with FORMAT.refusing_damage(path):
        if (data := path.read_bytes()).startswith(packed_state.MAGIC):
            yield packed_state.unpack(data, engine.memory)
        else:
            with FORMAT.reading(path, with_version=True) as state:
                yield state


def restore_state(path: Path, engine: Engine, digest: str) -> bool:
    """Fill the engine's monitor, or leave it as it was and raise. Returns whether the state was this bundle's own."""
    with _reading(path, engine) as state:
        if state["format"] == 1:
            state = state_from_format_1(state, engine.memory)
        suspect = None if state["alarm"] is None else _read_suspect(state["alarm"], path, engine)
        own, tare = state["digest"] == digest, Tare.from_names(state, state["zero"], engine.bundle.model)
        memory = _read_memory(state["evidence"], engine) if own else {}
        if own and (suspect is None) != (memory[_FINDING][CAUSE] == QUIET):
            raise ValueError("the alarm and its evidence disagree")
    if not tare.same_as(engine.tare):
        engine.set_tare(tare)
    engine.resume(memory)
    if suspect is not None:
        engine.resume_alarm(suspect)
    return own
