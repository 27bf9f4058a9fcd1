"""Changing a running gate's bundle between two cycles, after a shadow deployment of the new one."""

import math
import weakref

from softgate.edge.decision import Decision
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Change, Follower, Gate, Values

_NOTABLE = 0.5  # of the evidence that raises the alarm
_LEVELLED_S = 60.0
_AGREED_S = 0.5
_SHORTFALL = 0.1  # of the mean weight; or a gate that seldom trusts could pass in a lucky moment
_ROLLBACK_PATIENCE_S = 5.0

SHADOW, WEAR, DOUBT = "shadow", "wear_rising", "less_trusted"


def longest_window(bundle: Bundle) -> int:
    """The ticks that a new gate needs to fill its history, after which its late start no longer matters."""
    linear, limits = bundle.model.linear, bundle.thresholds
    return math.ceil(
        max(
            len(linear.error),  # the horizon, over which the open-loop forecast runs
            linear.lags.sum(),  # the chain of filters
            linear.hold.max(),
            (linear.interval / limits.trust.pace).max(),  # the mean behind surprise
            limits.wear.block,
            (limits.easing.hold_s + limits.easing.rise_s) * bundle.rate_hz,
        )
    )


class ShadowDeployment:
    """An incoming gate that runs beside the old one, and the rules for when it may take over. Times are in cycles."""

    def __init__(self, gate: Gate, rollback: bool = False) -> None:
        self.gate, self.rollback = gate, rollback
        self.changes: list[Change] = []
        self.prepared = 0
        """How many of the running gate's followers those changes are for."""
        self.retired: object = None
        """What it has replaced, kept for the agent's thread to free."""
        self._window = longest_window(gate.engine.bundle)
        self.begin(None)

    def begin(self, tare: object) -> None:
        self.tare = tare
        """The running gate's tare when the shadow deployment began."""
        self.waiting: str | None = SHADOW
        """Why it may not take over yet."""
        self._cycles = self._agreed = self._peaked = 0
        self._peak = self._shortfall = 0.0

    def compare(self, running: Decision, incoming: Decision, evidence: float) -> None:
        """Take both gates' decisions on one input, and the running one's evidence of wear as a share of its limit."""
        self._cycles += 1
        self._agreed = self._agreed + 1 if incoming.weight >= running.weight and incoming.weight > 0 else 0
        pace = 1 / min(self._cycles, self._window)
        self._shortfall += pace * (running.weight - incoming.weight - self._shortfall)
        if evidence < _NOTABLE:
            self._peak = 0.0
        elif evidence > self._peak:
            self._peak, self._peaked = evidence, self._cycles
        rate_hz = self.gate.rate_hz
        # A swap resets the evidence, and so would delay an alarm that is on its way.
        rising = self._peak and not running.alarm and self._cycles - self._peaked < _LEVELLED_S * rate_hz
        overdue = self.rollback and self._cycles >= self._window + _ROLLBACK_PATIENCE_S * rate_hz
        if self._cycles < self._window:
            self.waiting = SHADOW
        elif rising and not self.rollback:
            self.waiting = WEAR
        elif (self._agreed < _AGREED_S * rate_hz or self._shortfall > _SHORTFALL) and not overdue:
            self.waiting = DOUBT
        else:
            self.waiting = None


class SwappableGate(Gate):
    """A gate whose bundle can change. Only one thread writes each of `offered` and `installed`, so there is no lock."""

    def __init__(self, bundle: Bundle, budget_ms: float | None = None, recalibrate: bool = True) -> None:
        self.followers: list[weakref.ref[Follower]] = []
        self.offered: ShadowDeployment | None = None
        """Set by the agent's thread."""
        self.installed: ShadowDeployment | None = None
        """Set by the control thread."""
        super().__init__(bundle, budget_ms, recalibrate)

    def prepare_followers(self, shadow: ShadowDeployment) -> None:
        """Called by the agent's thread. A controller that is created later holds up the swap until the next call."""
        while shadow.prepared < len(self.followers):
            if (follower := self.followers[shadow.prepared]()) is not None:
                shadow.changes.append(follower.prepare(shadow.gate))
            shadow.prepared += 1

    def step(
        self,
        sensors: Values,
        last_command: Values | None = None,
        elapsed_ms: float = 0.0,
        skipped: int = 0,
        *,
        context: Values | None = None,
    ) -> Decision:
        shadow = self._in_shadow()
        if shadow and shadow.tare is not self.engine.tare:
            self._begin(shadow)
        elif shadow and not shadow.waiting and shadow.prepared == len(self.followers):
            self._install(shadow)
            shadow = None
        decision = Gate.step(self, sensors, last_command, elapsed_ms, skipped, context=context)
        if shadow:
            incoming = shadow.gate.step(sensors, last_command, elapsed_ms, skipped, context=context)
            shadow.compare(decision, incoming, self.engine.machine.monitor.progress.level[0])
        return decision

    def reset(self) -> None:
        super().reset()
        if shadow := self._in_shadow():
            shadow.gate.reset()

    def acknowledge(self) -> None:
        super().acknowledge()
        if shadow := self._in_shadow():
            shadow.gate.acknowledge()

    def _in_shadow(self) -> ShadowDeployment | None:
        shadow = self.offered
        return None if shadow is self.installed else shadow

    def _begin(self, shadow: ShadowDeployment) -> None:
        """Start the shadow deployment. Each tare restarts it, since what it saw before came from another mounting."""
        gate = shadow.gate
        gate.acknowledge()
        gate.take_over(self, alarm=False)
        gate.engine.machine.steering.lateness[:] = self.engine.machine.steering.lateness
        shadow.begin(self.engine.tare)

    def _install(self, shadow: ShadowDeployment) -> None:
        old, new = self.engine, shadow.gate.engine
        shadow.gate.take_over(self)
        new.episode, new.machine.clock[0] = old.episode, old.machine.clock[0]
        shadow.retired = old, self.installed
        vars(self).update(vars(shadow.gate))
        for change in shadow.changes:
            change()
        self.installed = shadow
