"""The ways of sharing the robot between two controllers that are compared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from softgate.edge.bundle import Bundle
from softgate.edge.policy import Policy

TRUST, CONSERVATIVE, BINARY, THREE_WAY, LEARNED = (
    "always trust",
    "always PD",
    "binary gate",
    "three-way gate",
    "learned",
)
PD_GAINS = {"kp": 0.6, "kd_s": 0.0, "lead_s": 0.22}
"""Tuned on `tasks.TUNING`."""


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

    def weight(self, given: float) -> float:
        return self.fixed if self.fixed is not None else float(given > 0) if self.binary else given


def contenders(bundle: Bundle, learned: Policy | None) -> dict[str, Contender]:
    """All share the controllers and the bumpless transfer, so they differ only in the weight."""

    def ruled_by(policy: Policy | None) -> Bundle:
        return replace(bundle, thresholds=replace(bundle.thresholds, policy=policy))

    entered = {
        TRUST: Contender(bundle, fixed=1.0),
        CONSERVATIVE: Contender(bundle, fixed=0.0),
        BINARY: Contender(ruled_by(None), binary=True),
        THREE_WAY: Contender(ruled_by(None)),
    }
    return entered | ({LEARNED: Contender(ruled_by(learned))} if learned else {})
