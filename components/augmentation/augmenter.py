"""Adding wear to a healthy episode."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.from_logs import part_wear, sooner
from softgate.components.augmentation.from_twin import TwinWear
from softgate.components.augmentation.parts import Part, find_parts, sample_of
from softgate.components.augmentation.sensor_response import SensorResponse
from softgate.components.augmentation.settings import AugmentSettings, Limits, WearSettings
from softgate.components.augmentation.worn_runs import Truth
from softgate.components.logs.episodes import Corpus, Episode, filled
from softgate.components.wear_kinds import KINDS
from softgate.edge.faults import DELAY, LEAK, OCCLUSION, STIFFNESS, Fault

_TWIN_KINDS = (LEAK, STIFFNESS, OCCLUSION)
_DELAY_S, _DELAY_TICKS = 0.05, 3.0
_RESOLUTION = 1e-6  # of a command's largest value


@dataclass(frozen=True)
class Augmenter:
    """Adds any of `faults` to healthy episodes: by the twin where it models that kind, and else from the logs."""

    parts: tuple[Part, ...]
    limits: Limits
    rate_hz: float
    sensing: SensorResponse
    twin: TwinWear | None
    context: int = 0
    """How many of the last columns of an episode's commands are context."""

    @property
    def faults(self) -> tuple[Fault, ...]:
        """Every kind of wear in every part. Tendons pull on one body, which can also stiffen as a whole."""
        faults = [Fault(kind, part.name) for part in self.parts for kind in part.kinds]
        if sum(not part.pneumatic for part in self.parts) > 1:
            faults.append(Fault(STIFFNESS, None))
        return (*faults, Fault(DELAY, None)) if faults else ()

    @property
    def truth(self) -> Truth:
        return "augmentation" if self.twin is None else "twin"

    def truth_of(self, fault: Fault) -> Truth:
        return self.truth if fault.kind in _TWIN_KINDS else "augmentation"

    def wear(
        self, episode: Episode, fault: Fault, severity: NDArray[np.floating], rng: np.random.Generator
    ) -> Episode:
        """A worn copy. `severity` (ticks,) acts between each row and the next; 0 is not treated specially."""
        sensors, commands = np.zeros(episode.sensors.shape), np.zeros(episode.commands.shape)
        severity = severity.astype(np.float64)
        if fault.kind == DELAY:
            ticks = max(_DELAY_S * self.rate_hz, _DELAY_TICKS)
            if self.limits.delay_s is not None:
                ticks = self.limits.delay_s * self.rate_hz
            steered = slice(episode.commands.shape[1] - self.context)
            commands[:, steered] = sooner(episode.commands[:, steered], severity * ticks)
        else:
            limit = getattr(self.limits, fault.kind + KINDS[fault.kind].limit.suffix)
            for part in (each for each in self.parts if fault.part in (each.name, None)):
                if self.twin is not None and fault.kind in _TWIN_KINDS:
                    sensors += self.twin.shift(episode, part.command, fault.kind, severity, limit, rng)
                else:
                    more = part_wear(episode, part, fault.kind, severity, limit, self.sensing.sentinels)
                    sensors, commands = sensors + more[0], commands + more[1]
        return Episode(
            episode.source,
            self.sensing.shifted(episode.sensors, sensors, rng),
            _sent(episode.commands, commands),
            made_up=bool(commands.any()),
        )


def _sent(logged: NDArray[np.float64], added: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sum of the two. A blank means that the last command holds, so it stays blank while the sum is constant."""
    known = filled(logged)
    steps = np.rint(added / (_RESOLUTION * np.abs(known).max(axis=0).clip(min=_RESOLUTION)))
    return np.where(np.diff(steps, axis=0, prepend=0) != 0, known, logged) + added


def make_augmenter(
    training: Corpus,
    wear: WearSettings,
    settings: AugmentSettings,
    fitted: Sequence[Mapping[str, float]] = (),
) -> Augmenter:
    """Learn the channels' roles from `training`. `fitted` are draws from a recalibration's posterior."""
    sample = sample_of(training)
    twin = TwinWear(training, fitted) if settings.twin else None
    parts = find_parts(sample, wear)
    return Augmenter(
        parts, wear.limits, training.rate_hz, SensorResponse.of(sample), twin, len(training.context)
    )
