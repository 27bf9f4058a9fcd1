"""The twin with the parameters that a recalibration has fitted."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from softgate.components.twin.robot import NOMINAL, PARTS, Robot
from softgate.components.twin.simulator import Wear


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
