"""The simulator that a recalibration fits: the twin, or a function or program that only recalibration uses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from softgate.components.logs.episodes import Corpus
from softgate.components.twin.interface import Floats, Parameter, Twin
from softgate.components.twin.loading.settings import BUILT_IN, TwinSettings
from softgate.components.twin.loading.sources import built_in_parameters, digest_of, load_twin
from softgate.components.twin.loading.user_code import Function, Program, digest_of_code
from softgate.edge.errors import InputError

Respond = Callable[[Floats, Floats, np.random.Generator], ArrayLike]
"""From parameters (n, d) and commands (ticks, C) to readings (n, ticks, S), starting at rest."""
Source = TwinSettings | str | list[str]
"""A user's twin, or else a value of `recalibrate.simulator`."""

_KEY = "recalibrate.simulator"


def source_of(simulator: str | list[str] | None, twin: TwinSettings | None) -> Source | None:
    """What is fitted, given `recalibrate.simulator` and the workspace's twin."""
    if simulator is not None or twin is None:
        return simulator
    return BUILT_IN if twin.name == BUILT_IN else twin


def name_of(source: Source) -> str | list[str]:
    return str(source.name) if isinstance(source, TwinSettings) else source


def digest_of_source(source: Source, root: Path) -> str:
    return digest_of(source, root) if isinstance(source, TwinSettings) else digest_of_code(source, root)


class _Responding(Twin):
    """A function or a program as a twin. It shows no wear, and cannot be stepped."""

    def __init__(self, respond: Respond, parameters: Mapping[str, Parameter], logs: Corpus) -> None:
        self._respond, self.parameters = respond, parameters
        self.rate_hz, self.commands, self.sensors = logs.rate_hz, logs.commands, logs.sensors

    def rollout(self, theta: Floats, commands: Floats, wear: Floats, rng: np.random.Generator) -> Floats:
        readings = np.asarray(self._respond(theta.copy(), commands.copy(), rng), np.float64)
        if readings.shape != (wanted := (len(theta), len(commands), len(self.sensors))):
            raise ValueError(
                f"it returned the shape {readings.shape}, not (rows of theta, ticks, sensors) = {wanted}"
            )
        return readings


@dataclass(frozen=True)
class Simulator:
    """A healthy twin, with the priors of its parameters."""

    twin: Twin
    parameters: Mapping[str, Parameter]
    name: str = _KEY
    """For messages."""

    @property
    def bounds(self) -> Floats:
        """(2, d)"""
        return np.array([(each.low, each.high) for each in self.parameters.values()]).T

    @property
    def guess(self) -> Floats:
        return np.array([each.guess for each in self.parameters.values()])

    def __call__(self, theta: Floats, commands: Floats, rng: np.random.Generator) -> Floats:
        return self.twin.rollout(theta, commands, np.zeros((len(commands), len(self.twin.faults))), rng)

    def checked(self, theta: Floats, commands: Floats, seed: int = 0) -> Floats:
        """For one set of parameters that must work: (ticks, S)."""
        try:
            return self(theta[None], commands, np.random.default_rng(seed))[0]
        except InputError:
            raise
        except Exception as error:  # the user's code may fail in any way
            values = ", ".join(
                f"{name} = {value:.4g}" for name, value in zip(self.parameters, theta, strict=True)
            )
            raise InputError(
                f"{self.name} fails with {values} ({type(error).__name__}: {error}). Mend it, and try again."
            ) from error


def _overridden(own: Mapping[str, Parameter], given: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """A twin's own parameters, of which `given` may change the priors."""
    if unknown := set(given) - set(own):
        raise InputError(
            f"params.yaml: recalibrate.parameters names {min(unknown)}, and the twin has {', '.join(own) or 'none'}."
        )
    changed = dict(own)
    for name, new in given.items():
        was = own[name]
        kept = {"unit": new.unit or was.unit, "part": new.part or was.part}
        kept_prior = {"log": new.log or (was.log and new.low > 0), "nuisance": new.nuisance or was.nuisance}
        changed[name] = new.model_copy(update=kept | kept_prior)
    return changed


def parameters_of(name: str | list[str], given: Mapping[str, Parameter]) -> Mapping[str, Parameter]:
    """For a value of `recalibrate.simulator`, without loading it."""
    if name == BUILT_IN:
        return _overridden(built_in_parameters(), given)
    if not given:
        raise InputError(
            "params.yaml: recalibrate.parameters is empty. List the simulator's, each with low and high."
        )
    return given


def load_simulator(
    source: Source, given: Mapping[str, Parameter], corpus: Corpus, root: Path, guard: bool = True
) -> Simulator:
    if isinstance(source, TwinSettings):
        twin = load_twin(source, corpus, root, guard=guard)
        return Simulator(twin, _overridden(twin.parameters, given), f"The twin {source.name}")
    parameters = parameters_of(source, given)
    if source == BUILT_IN:
        return Simulator(load_twin(TwinSettings(simulator=BUILT_IN), corpus, root, _KEY), parameters)
    respond: Respond
    if isinstance(source, str):
        respond = Function(source, root, _KEY)
    else:
        respond = Program(source, root, list(parameters), corpus.commands, corpus.sensors)
    return Simulator(_Responding(respond, parameters, corpus), parameters)
