"""A gate with the logs that it is scored on, which it meets as it would on the robot."""

from collections.abc import Sequence
from functools import cached_property

from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.benchmark.tares import tare_for
from softgate.components.compare.logs import Logs, ticks_of
from softgate.components.logs.episodes import Episode
from softgate.components.logs.split.rows import origin_of
from softgate.edge.model.tare import Tare
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate


def horizon_s(bundle: Bundle) -> float:
    return (len(bundle.model.linear.error) - 1) / bundle.rate_hz


class Contestant:
    """It is tared on each mounting but the one that its poses are measured from, so each gate keeps its own zero."""

    def __init__(self, bundle: Bundle, logs: Logs, unsealed: Sequence[Episode]) -> None:
        """`unsealed` are the healthy episodes that a tare may use, whether or not they are among the `logs`."""
        self.bundle, self.logs, self._unsealed = bundle, logs, unsealed
        self.untared: list[str] = []
        """The logs that needed a tare, and allowed none."""
        zero = bundle.model.zero
        self._home = {each.mounting for each in unsealed if zero and origin_of(each).digest.startswith(zero)}
        self._tares: dict[str, Tare | None] = {}

    @cached_property
    def gate(self) -> Gate:
        """Without the temperature, which would hide a poor model."""
        return Gate(self.bundle, recalibrate=False)

    def meet(self, episode: Episode, lead: Sequence[Episode] = ()) -> None:
        """Tare the gate for the episode's mounting, on its healthy logs or else on the healthy `lead`."""
        model, mounting = self.bundle.model, episode.mounting
        tare = None
        if model.poses and mounting not in self._home:
            if mounting not in self._tares:
                self._tares[mounting] = tare_for(model, [e for e in self._unsealed if e.mounting == mounting])
            tare = self._tares[mounting] or tare_for(model, lead)
            if tare is None and episode.source not in self.untared:
                self.untared.append(episode.source)
        self.gate.engine.set_tare(tare or Tare.none(model))

    def meet_worn(self, run: WornRun) -> None:
        """A tare on worn rows would take the wear for a re-mounting."""
        self.meet(run.episodes[0], ticks_of(run.episodes, 0, run.onset))
