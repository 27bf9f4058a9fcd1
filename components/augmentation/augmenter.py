"""Adding wear to a healthy episode."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.from_logs import part_wear, sooner
from softgate.components.augmentation.from_twin import TwinWear
from softgate.components.augmentation.parts import Part, find_parts
from softgate.components.augmentation.runs import Truth
from softgate.components.augmentation.sensing import Sensing
from softgate.components.augmentation.settings import AugmentSettings, Limits, WearSettings
from softgate.components.logs.episodes import Corpus, Episode, filled, thinned
from softgate.edge.faults import DELAY, LEAK, OCCLUSION, STIFFNESS, Fault

_SAMPLE_TICKS, _PIECE_TICKS = 100_000, 5000
_DELAY_S, _DELAY_TICKS = 0.05, 3.0


@dataclass(frozen=True)
class Augmenter:
    parts: tuple[Part, ...]
    limits: Limits
    rate_hz: float
    sensing: Sensing
    twin: TwinWear | None
    context: int = 0
    """How many of the last columns of an episode's commands are context."""

    @property
    def faults(self) -> tuple[Fault, ...]:
        """Only a pneumatic part can leak or clog. Tendons pull on one body, which can stiffen as a whole."""
        kinds = {True: (LEAK, STIFFNESS, OCCLUSION), False: (STIFFNESS,)}
        faults = [Fault(kind, part.name) for part in self.parts for kind in kinds[part.pneumatic]]
        if sum(not part.pneumatic for part in self.parts) > 1:
            faults.append(Fault(STIFFNESS, None))
        return (*faults, Fault(DELAY, None)) if faults else ()

    @property
    def truth(self) -> Truth:
        return "augmentation" if self.twin is None else "twin"

    def truth_of(self, fault: Fault) -> Truth:
        return "augmentation" if fault.kind == DELAY else self.truth

    def wear(
        self, episode: Episode, fault: Fault, severity: NDArray[np.floating], rng: np.random.Generator
    ) -> Episode:
        """`severity` (ticks,) acts between each row and the next. Severity 0 takes the same path as any other."""
        sensors, commands = np.zeros(episode.sensors.shape), np.zeros(episode.commands.shape)
        severity = severity.astype(np.float64)
        if fault.kind == DELAY:
            ticks = max(_DELAY_S * self.rate_hz, _DELAY_TICKS)
            if self.limits.delay_s is not None:
                ticks = self.limits.delay_s * self.rate_hz
            steered = slice(episode.commands.shape[1] - self.context)
            commands[:, steered] = sooner(episode.commands[:, steered], severity * ticks)
        else:
            limit = getattr(self.limits, fault.kind)
            for part in (each for each in self.parts if fault.part in (each.name, None)):
                if self.twin is not None:
                    sensors += self.twin.shift(episode, part.command, fault.kind, severity, limit, rng)
                else:
                    more = part_wear(episode, part, fault.kind, severity, limit, self.sensing.sentinels)
                    sensors, commands = sensors + more[0], commands + more[1]
        changed = np.maximum.accumulate(commands != 0, axis=0)
        return Episode(
            episode.source,
            self.sensing.shifted(episode.sensors, sensors, rng),
            np.where(changed, filled(episode.commands) + commands, episode.commands),
            made_up=bool(changed.any()),
        )


def make_augmenter(
    training: Corpus,
    wear: WearSettings,
    settings: AugmentSettings,
    fitted: Sequence[Mapping[str, float]] = (),
) -> Augmenter:
    """It learns the channels' roles from `training`, and can then wear any episode of the same robot."""
    sample = replace(training, episodes=tuple(thinned(training.episodes, _SAMPLE_TICKS, _PIECE_TICKS)))
    twin = TwinWear(training, fitted) if settings.twin else None
    parts = find_parts(sample, wear)
    return Augmenter(parts, wear.limits, training.rate_hz, Sensing.of(sample), twin, len(training.context))
