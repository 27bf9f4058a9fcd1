"""Adding wear to a healthy episode."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.from_logs import part_wear, sooner
from softgate.components.augmentation.from_twin import TwinWear
from softgate.components.augmentation.parts import Part, filled, find_parts
from softgate.components.augmentation.runs import Truth
from softgate.components.augmentation.sensing import Sensing
from softgate.components.augmentation.settings import AugmentSettings, Limits, WearSettings
from softgate.components.logs.episodes import Corpus, Episode
from softgate.edge.faults import DELAY, LEAK, OCCLUSION, STIFFNESS, Fault

_SAMPLE_TICKS, _SAMPLE_PIECES = 100_000, 20
_DELAY_S, _DELAY_TICKS = 0.05, 3.0


@dataclass(frozen=True)
class Augmenter:
    parts: tuple[Part, ...]
    limits: Limits
    rate_hz: float
    sensing: Sensing
    twin: TwinWear | None

    @property
    def faults(self) -> tuple[Fault, ...]:
        """Only a pneumatic part can leak or clog. A robot without commands has no faults."""
        kinds = {True: (LEAK, STIFFNESS, OCCLUSION), False: (STIFFNESS,)}
        of_parts = tuple(Fault(kind, part.name) for part in self.parts for kind in kinds[part.pneumatic])
        return (*of_parts, Fault(DELAY, None)) if of_parts else ()

    @property
    def truth(self) -> Truth:
        return "augmentation" if self.twin is None else "twin"

    def truth_of(self, fault: Fault) -> Truth:
        return "augmentation" if fault.kind == DELAY else self.truth

    def wear(
        self, episode: Episode, fault: Fault, severity: NDArray[np.float64], rng: np.random.Generator
    ) -> Episode:
        """`severity` (ticks,) acts between each row and the next. Severity 0 takes the same path as any other."""
        sensors, commands = np.zeros(episode.sensors.shape), np.zeros(episode.commands.shape)
        if fault.kind == DELAY:
            ticks = max(_DELAY_S * self.rate_hz, _DELAY_TICKS)
            if self.limits.delay_s is not None:
                ticks = self.limits.delay_s * self.rate_hz
            commands = sooner(episode.commands, severity * ticks)
        else:
            part, limit = (
                {each.name: each for each in self.parts}[str(fault.part)],
                getattr(self.limits, fault.kind),
            )
            if self.twin is not None:
                sensors = self.twin.shift(episode, part.command, fault.kind, severity, limit, rng)
            else:
                sensors, commands = part_wear(
                    episode, part, fault.kind, severity, limit, self.sensing.sentinels
                )
        changed = np.maximum.accumulate(commands != 0, axis=0)
        return Episode(
            episode.source,
            self.sensing.shifted(episode.sensors, sensors, rng),
            np.where(changed, filled(episode.commands) + commands, episode.commands),
        )


def _sample(corpus: Corpus) -> Corpus:
    """Evenly spaced pieces, enough to tell what the channels are."""
    if corpus.ticks <= _SAMPLE_TICKS:
        return corpus
    length = _SAMPLE_TICKS // _SAMPLE_PIECES
    starts = [(each, start) for each in corpus.episodes for start in range(0, len(each), length)]
    chosen = starts[:: max(corpus.ticks // _SAMPLE_TICKS, 1)]
    return replace(corpus, episodes=tuple(each.cut(start, start + length) for each, start in chosen))


def make_augmenter(training: Corpus, wear: WearSettings, settings: AugmentSettings) -> Augmenter:
    """It learns the channels' roles from `training`, and can then wear any episode of the same robot."""
    sample, twin = _sample(training), TwinWear(training) if settings.twin else None
    return Augmenter(find_parts(sample, wear), wear.limits, training.rate_hz, Sensing.of(sample), twin)
