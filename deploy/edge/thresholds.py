"""The fitted limits of a gate, as `thresholds.json` holds them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from softgate.edge import policy
from softgate.edge.easing import Easing
from softgate.edge.model import check_shapes
from softgate.edge.naming import Claims
from softgate.edge.policy import Policy
from softgate.edge.sensor_faults import SensorLimits
from softgate.edge.suspicion import FaultLimits
from softgate.edge.trust import TrustLimits
from softgate.edge.wear import SIGNS, WearLimits

_USUAL_EASING = Easing()


def _tables(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.array(value, np.float64) for name, value in stored.items() if isinstance(value, list)}


@dataclass(frozen=True)
class Thresholds:
    trust: TrustLimits
    wear: WearLimits
    faults: FaultLimits
    sensors: SensorLimits
    claims: Mapping[str, Claims]
    """By kind of wear."""
    false_alarms_per_hour: float
    """The budget that the alarm aims for. What has been shown is in the certificate."""
    easing: Easing = _USUAL_EASING
    policy: Policy | None = None
    """The learned supervisor, if it has won its place."""

    def moved(self, hedge: float, fallback: float, easing: Easing) -> "Thresholds":
        return replace(self, trust=self.trust._replace(hedge=hedge, fallback=fallback), easing=easing)

    def check(self, sensors: int, faults: int) -> None:
        signs = (len(SIGNS), sensors)
        tests = (len(self.wear.limit), *signs)
        check_shapes(self.trust, pace=(sensors,))
        check_shapes(
            self.wear, speed_gain=(sensors,), centre=signs, scale=signs, allowance=tests, limit=tests
        )
        check_shapes(
            self.faults,
            precision=(sensors, sensors),
            centre=(faults + 1,),
            noise=(2, faults + 1),
            scatter=(faults,),
            margin=(faults,),
            severity=(len(self.faults.severity), faults),
            limit=(faults,),
        )
        check_shapes(
            self.sensors, silence=(sensors,), jump_size=(sensors,), usual_jumps=(sensors,), jumps=(sensors,)
        )
        if not 0 <= self.trust.hedge < self.trust.fallback:
            raise ValueError("the hedge threshold must lie below the fallback threshold")
        if not (0 < self.easing.release <= 1 and self.easing.hold_s >= 0 and self.easing.rise_s >= 0):
            raise ValueError(f"{self.easing} is out of range")
        if self.policy:
            hidden, choices = len(self.policy.hidden_bias), len(policy.CHOICES)
            check_shapes(
                self.policy,
                hidden_weights=(hidden, policy.SIGNS + 1),
                hidden_bias=(hidden,),
                out_weights=(choices, hidden),
                out_bias=(choices,),
            )

    def to_json(self) -> dict[str, Any]:
        limits = {
            section: {
                name: np.asarray(value).tolist() for name, value in getattr(self, section)._asdict().items()
            }
            for section in ("trust", "wear", "faults", "sensors", "easing", "policy")
            if getattr(self, section) is not None
        }
        claims = {kind: each._asdict() for kind, each in self.claims.items()}
        return limits | {"claims": claims, "false_alarms_per_hour": self.false_alarms_per_hour}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Thresholds":
        trust, wear, learnt = stored["trust"], stored["wear"], stored.get("policy")
        return cls(
            TrustLimits(hedge=float(trust["hedge"]), fallback=float(trust["fallback"]), **_tables(trust)),
            WearLimits(block=int(wear["block"]), **_tables(wear)),
            FaultLimits(**_tables(stored["faults"])),
            SensorLimits(**_tables(stored["sensors"])),
            {kind: Claims(**each) for kind, each in stored["claims"].items()},
            float(stored["false_alarms_per_hour"]),
            Easing(**{name: float(value) for name, value in stored["easing"].items()}),
            Policy(every=int(learnt["every"]), **_tables(learnt)) if learnt else None,
        )
