"""A gate whose bundle can change between two cycles."""

import weakref

from softgate.edge.bundle import Bundle
from softgate.edge.decision import Decision
from softgate.edge.delivery.arrival import Arrival
from softgate.edge.gate import Gate, Values
from softgate.edge.succession import Follower


class Relay(Gate):
    """Each of `offered` and `installed` is written by one thread only, so the control loop takes no lock."""

    def __init__(self, bundle: Bundle, budget_ms: float | None = None, recalibrate: bool = True) -> None:
        self.followers: list[weakref.ref[Follower]] = []
        self.offered: Arrival | None = None
        """Set by the agent's thread."""
        self.installed: Arrival | None = None
        """Set by the control thread."""
        super().__init__(bundle, budget_ms, recalibrate)

    def prepare_followers(self, arrival: Arrival) -> None:
        """For the agent's thread. A controller that is made during the shadow holds the swap up until the next call."""
        while arrival.prepared < len(self.followers):
            if (follower := self.followers[arrival.prepared]()) is not None:
                arrival.changes.append(follower.prepare(arrival.gate))
            arrival.prepared += 1

    def step(
        self,
        sensors: Values,
        last_command: Values | None = None,
        elapsed_ms: float = 0.0,
        skipped: int = 0,
        *,
        context: Values | None = None,
    ) -> Decision:
        arrival = self._in_shadow()
        if arrival and arrival.tare is not self.engine.tare:
            self._begin(arrival)
        elif arrival and not arrival.waiting and arrival.prepared == len(self.followers):
            self._install(arrival)
            arrival = None
        decision = Gate.step(self, sensors, last_command, elapsed_ms, skipped, context=context)
        if arrival:
            incoming = arrival.gate.step(sensors, last_command, elapsed_ms, skipped, context=context)
            arrival.compare(decision, incoming, self.engine.machine.monitor.progress.level[0])
        return decision

    def reset(self) -> None:
        super().reset()
        if arrival := self._in_shadow():
            arrival.gate.reset()

    def acknowledge(self) -> None:
        super().acknowledge()
        if arrival := self._in_shadow():
            arrival.gate.acknowledge()

    def _in_shadow(self) -> Arrival | None:
        arrival = self.offered
        return None if arrival is self.installed else arrival

    def _begin(self, arrival: Arrival) -> None:
        """Again after each tare, since what the shadow saw before it was of another mounting."""
        gate = arrival.gate
        gate.acknowledge()
        gate.take_over(self, alarm=False)
        gate.engine.machine.steering.lateness[:] = self.engine.machine.steering.lateness
        arrival.begin(self.engine.tare)

    def _install(self, arrival: Arrival) -> None:
        old, new = self.engine, arrival.gate.engine
        arrival.gate.take_over(self)
        new.episode, new.machine.clock[0] = old.episode, old.machine.clock[0]
        arrival.retired = old, self.installed
        vars(self).update(vars(arrival.gate))
        for change in arrival.changes:
            change()
        self.installed = arrival
