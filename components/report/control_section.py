"""What `control.html` shows: the threshold search, the learned supervisor and the closed loop."""

from dataclasses import dataclass

from softgate.components.benchmark.closed_loop.card import ClosedLoopCard
from softgate.components.report import control_plots
from softgate.components.supervisor.learning.contest import Contest
from softgate.components.supervisor.search.trade_off import Option, TradeOff

_MOST_OPTIONS = 10


@dataclass(frozen=True)
class ControlSection:
    """Each is None where its step was switched off or not applicable."""

    search: TradeOff | None = None
    contest: Contest | None = None
    loop: ClosedLoopCard | None = None

    def images(self) -> dict[str, str]:
        images = {"pareto": control_plots.pareto(self.search)} if self.search else {}
        return images | ({"conditions": control_plots.by_condition(self.loop)} if self.loop else {})

    def options(self) -> list[Option]:
        """A few from along the front, the quickest first; within the limits if any is."""
        front = self.search.front if self.search else []
        ordered = sorted(
            [each for each in front if each.within] or front, key=lambda each: each.figures.delay_s
        )
        count = min(len(ordered), _MOST_OPTIONS)
        return [ordered[index * (len(ordered) - 1) // max(count - 1, 1)] for index in range(count)]
