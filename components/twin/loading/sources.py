"""The twin that `params.yaml` names: its files, and loading it in any process."""

import hashlib
import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from softgate.components.logs.episodes import Corpus
from softgate.components.twin import mjcf
from softgate.components.twin.guard import guarded
from softgate.components.twin.interface import Floats, Parameter, Robots, Twin
from softgate.components.twin.loading.matched import Matched, flaw_of
from softgate.components.twin.loading.settings import BUILT_IN, StandInWear, TwinSettings
from softgate.components.twin.loading.user_code import files_of_twin, forget_user_modules, load_function
from softgate.edge.errors import InputError
from softgate.edge.faults import STIFFNESS, Fault

_KEY = "twin.simulator"


def files_of(settings: TwinSettings, root: Path) -> list[Path]:
    """The user's files and folders that the twin is made from, as far as they exist."""
    found = files_of_twin(settings.simulator, root) if settings.simulator else []
    found += mjcf.files(settings.mjcf, root) if settings.mjcf else []
    found += [root / name for name in settings.files]
    return [path for path in dict.fromkeys(found) if path.exists()]


def digest_of(settings: TwinSettings, root: Path) -> str:
    """Of all that decides how the twin responds."""
    if settings.name == BUILT_IN:
        return hashlib.sha256().hexdigest()
    own = settings.model_dump(
        mode="json", exclude={"settling_s", "budget_s", "timeout_s"}, exclude_defaults=True
    )
    digest = hashlib.sha256(json.dumps(own).encode())
    for place in files_of(settings, root):
        for path in sorted(place.rglob("*")) if place.is_dir() else [place]:
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(path.read_bytes())
    return digest.hexdigest()


def _where(settings: TwinSettings) -> str:
    return f"{'twin.mjcf.file' if settings.mjcf else _KEY} is {settings.name}"


def _built(settings: TwinSettings, root: Path, rate_hz: float) -> Twin:
    where = f"params.yaml: {_where(settings)}"
    if absent := [name for name in settings.files if not (root / name).exists()]:
        raise InputError(
            f"params.yaml: twin.files lists {absent[0]}, which does not exist. Correct or remove it."
        )
    if settings.mjcf:
        return mjcf.MjcfTwin(settings.mjcf, root, rate_hz)
    assert settings.simulator is not None
    make = load_function(settings.simulator, root, _KEY, "class or function")
    try:
        twin = make(**settings.arguments)
    except Exception as error:  # the user's code may fail in any way
        raise InputError(
            f"{where}, but calling it with twin.arguments fails ({type(error).__name__}: {error}). "
            "It must be a subclass of Twin, or a function that returns one."
        ) from error
    if not isinstance(twin, Twin):
        raise InputError(
            f"{where}, but that gives a {type(twin).__name__}. "
            "Make it a subclass of softgate.components.twin.interface.Twin."
        )
    return twin


class _Own(Twin):
    """A user's twin. It is pickled by its settings, and a worker builds it again from the same files."""

    def __init__(self, settings: TwinSettings, root: Path, rate_hz: float, occasion: str) -> None:
        self._origin = settings.model_dump_json(), root.absolute(), rate_hz, occasion
        self._twin = twin = _built(settings, root, rate_hz)
        if flaw := flaw_of(twin):
            raise InputError(f"params.yaml: {_where(settings)}, but {flaw}.")
        self.rate_hz, self.commands, self.sensors = twin.rate_hz, twin.commands, twin.sensors
        self.parameters, self.faults, self.parts = twin.parameters, twin.faults, twin.parts

    def rollout(self, theta: Floats, commands: Floats, wear: Floats, rng: np.random.Generator) -> Floats:
        return self._twin.rollout(theta, commands, wear, rng)

    def start(self, theta: Floats, rng: np.random.Generator) -> Robots:
        return self._twin.start(theta, rng)

    @property
    def steps(self) -> bool:
        return self._twin.steps

    def __reduce__(self) -> tuple[Any, ...]:
        return _built_afresh, self._origin


@lru_cache(maxsize=1)
def _built_afresh(settings: str, root: Path, rate_hz: float, occasion: str) -> _Own:
    forget_user_modules()
    return _Own(TwinSettings.model_validate_json(settings), root, rate_hz, occasion)


def load_twin(settings: TwinSettings, logs: Corpus, root: Path, key: str = _KEY, guard: bool = True) -> Twin:
    """The twin, with the commands and sensors of `logs`. It can be pickled.

    A user's twin runs in a process of its own, unless `guard` is false because the caller has such processes.
    """
    if settings.name == BUILT_IN:
        from softgate.components.twin.tentacle import Tentacle  # it loads Numba

        return Tentacle(logs, key)
    own = _Own(settings, root, logs.rate_hz, uuid.uuid4().hex)
    return Matched(guarded(own, settings.timeout_s) if guard else own, own.parts, logs, _where(settings))


def built_in_parameters() -> Mapping[str, Parameter]:
    from softgate.components.twin.tentacle import PARAMETERS

    return PARAMETERS


def warm_up(settings: TwinSettings) -> None:
    """Compile the twin's kernels, if it has any of Softgate's."""
    if settings.name == BUILT_IN:
        from softgate.components.twin.demo import demo_episode

        demo_episode(0, 0.1)


def load_stand_in(
    faults: Sequence[StandInWear], limits: Mapping[str, float], logs: Corpus, seed: int
) -> Callable[[Floats], Floats]:
    """The demo's robot, worn as given: from commands (ticks, commands) to readings (ticks, sensors)."""
    from softgate.components.twin.tentacle import Tentacle, stand_in_wear

    twin = Tentacle(logs, "recalibrate.robot")
    if wrong := [each.kind for each in faults if each.severity < 0 and each.kind != STIFFNESS]:
        raise InputError(
            f"params.yaml: recalibrate.stand_in_wear has a negative {wrong[0]}. Only stiffness can be."
        )
    wear = stand_in_wear((Fault(each.kind, each.part), each.severity, limits[each.kind]) for each in faults)
    return partial(twin.stand_in, wear=wear, seed=seed)
