"""The simulator that `params.yaml` names, with the workspace's commands and sensors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from softgate.components.asbi.beliefs import Floats
from softgate.components.logs.episodes import Corpus
from softgate.components.recalibration import tentacle
from softgate.components.recalibration.settings import TENTACLE, Parameter
from softgate.components.recalibration.user_code import Function, Program
from softgate.components.twin.fitted import twin_channels
from softgate.edge.errors import InputError

Respond = Callable[[Floats, Floats, np.random.Generator], ArrayLike]
"""From parameters (n, d) and commands (ticks, C) to readings (n, ticks, S), starting at rest."""


@dataclass(frozen=True)
class Simulator:
    respond: Respond
    parameters: Mapping[str, Parameter]
    sensors: int

    @property
    def bounds(self) -> Floats:
        """(2, d)"""
        return np.array([(each.low, each.high) for each in self.parameters.values()]).T

    def __call__(self, theta: Floats, commands: Floats, rng: np.random.Generator) -> Floats:
        readings = np.asarray(self.respond(theta.copy(), commands.copy(), rng), np.float64)
        if readings.shape != (wanted := (len(theta), len(commands), self.sensors)):
            raise ValueError(
                f"it returned the shape {readings.shape}, not (rows of theta, ticks, sensors) = {wanted}"
            )
        return readings

    def checked(self, theta: Floats, commands: Floats, seed: int = 0) -> Floats:
        """For one set of parameters that must work: (ticks, S)."""
        try:
            return self(theta[None], commands, np.random.default_rng(seed))[0]
        except Exception as error:  # the user's code may fail in any way
            values = ", ".join(
                f"{name} = {value:.4g}" for name, value in zip(self.parameters, theta, strict=True)
            )
            raise InputError(
                f"recalibrate.simulator fails with {values} ({type(error).__name__}: {error}). Mend it, and try again."
            ) from error


def parameters_of(name: str | list[str] | None, given: Mapping[str, Parameter]) -> Mapping[str, Parameter]:
    """The tentacle has its own, of which `given` may change the ranges."""
    if name != TENTACLE:
        if not given:
            raise InputError(
                "params.yaml: recalibrate.parameters is empty. List the simulator's, each with low and high."
            )
        return given
    if unknown := set(given) - set(tentacle.PARAMETERS):
        raise InputError(
            f"params.yaml: recalibrate.parameters names {min(unknown)}, and the tentacle has "
            f"{', '.join(tentacle.PARAMETERS)}."
        )
    return {
        name: own.model_copy(update=given.get(name, own).model_dump(include={"low", "high"}))
        for name, own in tentacle.PARAMETERS.items()
    }


def load_simulator(
    name: str | list[str], given: Mapping[str, Parameter], corpus: Corpus, root: Path
) -> Simulator:
    parameters = parameters_of(name, given)
    respond: Respond
    if name == TENTACLE:
        respond = partial(_tentacle, *twin_channels(corpus, "recalibrate.simulator"))
    elif isinstance(name, str):
        respond = Function(name, root, "recalibrate.simulator")
    else:
        respond = Program(name, root, list(parameters), corpus.commands, corpus.sensors)
    return Simulator(respond, parameters, len(corpus.sensors))


def _tentacle(
    commands: list[int], sensors: list[int], theta: Floats, given: Floats, rng: np.random.Generator
) -> Floats:
    readings = tentacle.respond(theta, given[:, commands], rng)
    return readings if sensors == list(range(readings.shape[2])) else readings[..., sensors]
