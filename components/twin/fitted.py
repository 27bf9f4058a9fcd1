"""The twin as a workspace uses it: matched to the logs' channels, with the parameters that a recalibration fitted."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from softgate.components.logs.episodes import Corpus
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS
from softgate.components.twin.robot import NOMINAL, PARTS, Robot
from softgate.components.twin.simulator import Wear
from softgate.edge.errors import InputError


def twin_channels(corpus: Corpus, key: str) -> tuple[list[int], list[int]]:
    """Where the logs have each of the twin's commands, and where the twin has each of the logs' sensors."""
    if (
        corpus.rate_hz != RATE_HZ
        or set(corpus.steered) != set(COMMANDS)
        or set(corpus.sensors) - set(SENSORS)
    ):
        raise InputError(
            f"params.yaml: {key} names the tentacle, which runs at {RATE_HZ:g} Hz with the commands "
            f"{', '.join(COMMANDS)} and sensors among {', '.join(SENSORS)}. These logs differ. Set it to null."
        )
    return [corpus.commands.index(name) for name in COMMANDS], [
        SENSORS.index(name) for name in corpus.sensors
    ]


def fitted_twin(values: Mapping[str, ArrayLike]) -> tuple[Robot, Wear]:
    """Each value is a number, or (robots,). The wear holds the leaks."""

    def each(name: str) -> np.ndarray:
        return np.stack([values[f"{part}.{name}"] for part in PARTS], axis=-1)

    def all_alike(name: str) -> np.ndarray:
        return np.asarray(values[name])[..., None]

    robot = replace(
        NOMINAL,
        stiffness=each("stiffness"),
        valve_flow=each("valve_flow"),
        valve_lag=all_alike("valve_lag"),
        hardening=all_alike("hardening"),
        relaxation=all_alike("relaxation"),
        mass=np.asarray(NOMINAL.mass) + all_alike("payload") * (np.array(PARTS) == PARTS[-1]),
        tilt=values["tilt"],
    )
    return robot, Wear(leak=each("leak"))
