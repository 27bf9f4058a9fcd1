"""The ways of sharing the robot between two controllers that are compared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from softgate.components.benchmark.closed_loop.card import BINARY, CONSERVATIVE, LEARNED, THREE_WAY, TRUST
from softgate.components.twin.tasks import CONDITIONS
from softgate.edge.bundle import Bundle
from softgate.edge.easing import Easing
from softgate.edge.policy import Policy

ABRUPT = "abrupt switch"
PD_GAINS = {"kp": 0.6, "kd_s": 0.02, "lead_s": 0.22}
BINARY_THRESHOLD, BINARY_EASING = 19.1, Easing(release=0.95, hold_s=0.2)
"""All tuned on `tasks.TUNING`, by `benchmarks/gate_tuning.py`."""


@dataclass(frozen=True)
class Contender:
    bundle: Bundle
    fixed: float | None = None
    """A weight that takes the place of the gate's."""
    binary: bool = False
    """Whether all that is not fallback counts as trust."""
    hedge: Mapping[str, float] = field(default_factory=dict)
    pd: Mapping[str, float] = field(default_factory=PD_GAINS.copy)
    """These two are keyword arguments of `Hedge` and `PD`."""
    conditions: tuple[str, ...] = CONDITIONS
    """The episodes in which it takes part."""

    def weight(self, given: float) -> float:
        return self.fixed if self.fixed is not None else float(given > 0) if self.binary else given


def ruled_by(bundle: Bundle, policy: Policy | None) -> Contender:
    """The three-way gate under its thresholds, or under a policy."""
    return Contender(replace(bundle, thresholds=replace(bundle.thresholds, policy=policy)))


def binary(bundle: Bundle, threshold: float, easing: Easing) -> Contender:
    """It falls back when surprise passes the threshold, and comes back under `easing.release` times that."""
    thresholds = bundle.thresholds.moved(threshold / 2, threshold, easing)
    return Contender(replace(bundle, thresholds=replace(thresholds, policy=None)), binary=True)


def contenders(bundle: Bundle, learned: Policy | None) -> dict[str, Contender]:
    """All but the abrupt switch share the controllers and the bumpless transfer, and differ only in the weight."""
    switch = binary(bundle, BINARY_THRESHOLD, BINARY_EASING)
    entered = {
        TRUST: Contender(bundle, fixed=1.0),
        CONSERVATIVE: Contender(bundle, fixed=0.0),
        BINARY: switch,
        THREE_WAY: ruled_by(bundle, None),
        ABRUPT: replace(switch, hedge={"transfer_s": 0.0}, conditions=("throttled",)),
    }
    return entered | ({LEARNED: ruled_by(bundle, learned)} if learned else {})
