"""A user's twin, checked against the logs, and with its channels in their order."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from softgate.components.logs.episodes import Corpus
from softgate.components.twin.interface import Floats, Parameter, Robots, Twin
from softgate.components.wear_kinds import KINDS
from softgate.edge.errors import InputError
from softgate.edge.faults import DELAY, Fault


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"


def _are_names(value: object) -> bool:
    return (
        isinstance(value, list | tuple)
        and all(isinstance(each, str) for each in value)
        and len(set(value)) == len(value)
    )


def flaw_of(twin: Twin) -> str | None:
    """What is wrong with its attributes, and the remedy."""
    rate_hz = getattr(twin, "rate_hz", None)
    if not isinstance(rate_hz, int | float) or not rate_hz > 0:
        return "it has no `rate_hz`. Set that to the control rate"
    for name in ("commands", "sensors"):
        if not _are_names(getattr(twin, name, None)):
            return f"its `{name}` is not a list of distinct names. Give them as the logs have them"
    if not isinstance(twin.parameters, Mapping) or not all(
        isinstance(each, Parameter) for each in twin.parameters.values()
    ):
        return 'its `parameters` should be like {"stiffness": Parameter(low=1, high=5)}. Correct them'
    if not isinstance(twin.faults, list | tuple) or not all(isinstance(each, Fault) for each in twin.faults):
        return 'its `faults` should be like [Fault("stiffness", "wrist")]. Correct them'
    for fault in twin.faults:
        if fault.kind not in KINDS:
            return f"it shows {fault}, and the kinds under wear.limits are {_listed(KINDS)}. Use one of those"
        if twin.faults.count(fault) > 1:
            return f"its `faults` lists {fault} twice. Remove one"
        if fault.kind == DELAY and fault.part is not None:
            return f"it shows {fault}, but a delay is of the whole robot. Give None as its part"
    if not twin.steps and type(twin).rollout is Twin.rollout:
        return "it has neither `rollout` nor `start`. Write one of them"
    return None


def _mismatch(twin: Twin, logs: Corpus) -> str | None:
    if not np.isclose(twin.rate_hz, logs.rate_hz, rtol=1e-3):
        return (
            f"it runs at {twin.rate_hz:g} Hz, and the control rate is {logs.rate_hz:g} Hz. "
            "Make one of its ticks last one control period"
        )
    if unknown := [name for name in twin.commands if name not in logs.commands]:
        return f"it takes {_listed(unknown)}, and the logs' commands are {_listed(logs.commands)}. Use their names"
    if missing := [name for name in logs.sensors if name not in twin.sensors]:
        return (
            f"it does not give {_listed(missing)}, only {_listed(twin.sensors)}. "
            "Add what is missing, or leave it out of ingest.sensors"
        )
    return None


class Matched(Twin):
    """`inner`, taking and giving the columns of `logs`. `where` is how params.yaml names it."""

    def __init__(self, inner: Twin, parts: Mapping[str, str], logs: Corpus, where: str) -> None:
        if mismatch := _mismatch(inner, logs):
            raise InputError(f"params.yaml: {where}, but {mismatch}.")
        self.inner, self.rate_hz, self.commands, self.sensors = (
            inner,
            logs.rate_hz,
            logs.commands,
            logs.sensors,
        )
        self.parameters, self.faults, self.parts = inner.parameters, tuple(inner.faults), dict(parts)
        self._inputs = [logs.commands.index(name) for name in inner.commands]
        self._outputs = [list(inner.sensors).index(name) for name in logs.sensors]

    def rollout(self, theta: Floats, commands: Floats, wear: Floats, rng: np.random.Generator) -> Floats:
        readings = self.inner.rollout(theta.copy(), commands[:, self._inputs], wear.copy(), rng)
        if np.shape(readings) != (wanted := (len(theta), len(commands), len(self.inner.sensors))):
            raise ValueError(
                f"it returned the shape {np.shape(readings)}, not (robots, ticks, sensors) = {wanted}"
            )
        return np.asarray(readings, np.float64)[..., self._outputs]

    def start(self, theta: Floats, rng: np.random.Generator) -> Robots:
        return _MatchedRobots(self.inner.start(theta.copy(), rng), self._inputs, self._outputs)

    @property
    def steps(self) -> bool:
        return self.inner.steps


class _MatchedRobots:
    def __init__(self, inner: Robots, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        self._inner, self._inputs, self._outputs = inner, inputs, outputs

    def read(self) -> Floats:
        return self._inner.read()[:, self._outputs]

    def step(self, commands: Floats, wear: Floats) -> None:
        self._inner.step(commands[:, self._inputs], wear)
