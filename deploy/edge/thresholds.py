"""The fitted limits of a gate, as `thresholds.json` holds them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from softgate.edge import policy
from softgate.edge.chart_limits import ChartLimits
from softgate.edge.easing import Easing
from softgate.edge.model import Arrays, check_shapes
from softgate.edge.naming import Claims
from softgate.edge.policy import Policy
from softgate.edge.sensor_faults import SensorLimits
from softgate.edge.skill import SkillLimits
from softgate.edge.suspicion import FaultLimits
from softgate.edge.trust import TrustLimits
from softgate.edge.wear import SIGNS, WearLimits

_USUAL_EASING = Easing()


def _tables(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.array(value, np.float64) for name, value in stored.items() if isinstance(value, list)}


def policy_from(stored: Mapping[str, Any]) -> Policy:
    return Policy(every=int(stored["every"]), **_tables(stored))


@dataclass(frozen=True)
class Thresholds:
    trust: TrustLimits
    wear: WearLimits
    faults: FaultLimits
    sensors: SensorLimits
    charts: ChartLimits
    """Its tables are too large for `thresholds.json`, and are stored with the weights."""
    cells: tuple[str, ...]
    """Each operating point of the charts, in words."""
    claims: Mapping[str, Claims]
    """By kind of wear."""
    false_alarms_per_hour: float
    """The budget that the alarm aims for. What has been shown is in the certificate."""
    withdrawn: tuple[str, ...] = ()
    """The capabilities that the bundle does not claim."""
    easing: Easing = _USUAL_EASING
    policy: Policy | None = None
    """The learned supervisor, if it has won its place."""
    skill: SkillLimits | None = None
    """A bundle of format 1 has none."""

    def moved(self, hedge: float, fallback: float, easing: Easing) -> "Thresholds":
        return replace(self, trust=self.trust._replace(hedge=hedge, fallback=fallback), easing=easing)

    def check(self, sensors: int, commands: int, faults: int) -> None:
        self.charts.check(sensors, commands, faults)
        if len(self.cells) != len(self.charts.charts.visit) or self.wear.block < 1:
            raise ValueError("the charts' cells or blocks do not fit")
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
            margin=(2, faults),
            severity=(len(self.faults.severity), faults),
            **dict.fromkeys(("run_margin", "limit", "most"), (faults,)),
        )
        check_shapes(self.sensors, **dict.fromkeys(SensorLimits._fields, (sensors,)))
        if not 0 <= self.trust.hedge < self.trust.fallback:
            raise ValueError("the hedge threshold must lie below the fallback threshold")
        if not (0 < self.easing.release <= 1 and self.easing.hold_s >= 0 and self.easing.rise_s >= 0):
            raise ValueError(f"{self.easing} is out of range")
        if self.skill:
            check_shapes(self.skill, miss=(sensors,), unmoved=(sensors,))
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
        limits: dict[str, Any] = {
            section: {
                name: np.asarray(value).tolist() for name, value in getattr(self, section)._asdict().items()
            }
            for section in ("trust", "wear", "faults", "sensors", "easing", "policy", "skill")
            if getattr(self, section) is not None
        }
        claims = {kind: each._asdict() for kind, each in self.claims.items()}
        limits |= {"cells": list(self.cells), "withdrawn": list(self.withdrawn)}
        return limits | {"claims": claims, "false_alarms_per_hour": self.false_alarms_per_hour}

    @classmethod
    def assemble(cls, stored: Mapping[str, Any], arrays: Arrays) -> "Thresholds":
        """The inverse of `to_json` and `charts.arrays`."""
        trust, wear, learnt = stored["trust"], _tables(stored["wear"]), stored.get("policy")
        skill = stored.get("skill")
        for name in ("allowance", "limit"):  # JSON keeps no shape of an empty table
            wear[name] = wear[name].reshape(-1, *wear["centre"].shape)
        return cls(
            TrustLimits(hedge=float(trust["hedge"]), fallback=float(trust["fallback"]), **_tables(trust)),
            WearLimits(block=int(stored["wear"]["block"]), **wear),
            FaultLimits(**_tables(stored["faults"])),
            SensorLimits(**_tables(stored["sensors"])),
            ChartLimits.assemble(arrays),
            tuple(map(str, stored["cells"])),
            {kind: Claims(**each) for kind, each in stored["claims"].items()},
            float(stored["false_alarms_per_hour"]),
            tuple(map(str, stored["withdrawn"])),
            Easing(**{name: float(value) for name, value in stored["easing"].items()}),
            policy_from(learnt) if learnt else None,
            SkillLimits(relative=float(skill["relative"]), **_tables(skill)) if skill else None,
        )
